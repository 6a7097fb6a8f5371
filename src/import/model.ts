import type { KubeObject } from '../fleet/objects.ts';
import type { Place } from '../fleet/problem.ts';
import type { Selector } from '../fleet/selector.ts';
import type { JsonObject } from '../json.ts';

// What every reader gives, and the writer takes. Any text in it may hold references: see `references.ts`.

export const TOOLS = ['flux', 'helmfile', 'argocd', 'sveltos'] as const;
export type Tool = (typeof TOOLS)[number];

export interface Model {
  readonly clusters: readonly Cluster[];
  readonly units: readonly Unit[];
}

export interface Cluster {
  readonly name: string;
  /** Its kubeconfig context, if that is known and is not its name. */
  readonly context?: string | undefined;
  readonly labels?: Readonly<Record<string, string>>;
  readonly vars?: JsonObject;
}

/** What the old tool applies as one: a Kustomization, an Application, a profile or a helmfile. */
export interface Unit {
  readonly name: string;
  /** Those on which it is just like this. Empty if only `selector` says. */
  readonly clusters: readonly string[];
  /** Where the old tool selects clusters by label, the profile does too. */
  readonly selector?: Selector | undefined;
  readonly priority?: number | undefined;
  /** The units that come first, by their `id`. */
  readonly dependsOn: readonly string[];
  /** By default, its name. */
  readonly id?: string;
  readonly releases: readonly Release[];
  readonly config: readonly Config[];
}

/** Bytes to copy, by their paths in the old repository. */
export type Copies = ReadonlyMap<string, Uint8Array>;

/** Where a value was written, so that its comments and its order can be kept. */
export interface Style {
  readonly text: string;
  /** Of the document, and the path to the value in it. */
  readonly line: number;
  readonly path: readonly string[];
}

export type Chart =
  | { readonly type: 'remote'; readonly fields: JsonObject; readonly login?: Login | undefined }
  /** `files` has its `file://` dependencies too. */
  | { readonly type: 'local'; readonly path: string; readonly files: Copies };

/** The old tool logs in to a source, or talks to it without TLS. */
export interface Login {
  readonly url: string;
  readonly secret?: string | undefined;
  readonly plainHttp?: boolean | undefined;
}

export interface Release {
  readonly name: string;
  readonly namespace: string;
  readonly place: Place;
  readonly chart: Chart;
  /** They merge in this order: `values`, `encrypted`, the `valuesFrom` among `fields`, and `overrides`. */
  readonly values: JsonObject;
  readonly styles?: readonly Style[];
  /** The paths of the files that `values` came from. A chart's copy does without them. */
  readonly valuesFiles?: ReadonlySet<string>;
  readonly encrypted?: Copies;
  readonly overrides?: JsonObject;
  /** As `namespace/name`. */
  readonly dependsOn: readonly string[];
  /** Any other fields of a release, as a Profile has them. */
  readonly fields: JsonObject;
}

export type Config = {
  readonly place: Place;
  /** Any other fields of a config entry, as a Profile has them. */
  readonly fields: JsonObject;
  /** Releases, as `namespace/name`. */
  readonly after?: readonly string[];
} & (
  | { readonly type: 'object'; readonly object: KubeObject; readonly style?: Style | undefined }
  /** A kustomization or an encrypted file, which is copied. */
  | { readonly type: 'copy'; readonly path: string; readonly files: Copies }
  | { readonly type: 'remote'; readonly source: JsonObject; readonly login?: Login | undefined }
);

export function idOfRelease({ namespace, name }: Pick<Release, 'namespace' | 'name'>): string {
  return `${namespace}/${name}`;
}
