import * as z from 'zod';

import { digestOf, type JsonObject } from '../json.ts';
import {
  connection,
  engine,
  flux,
  policy,
  registry,
  releasePolicy,
  valuesFrom,
  type Patch,
} from './documents.ts';
import type { KubeObject } from './objects.ts';
import type { Scope } from './substitution.ts';

// A desired set is an index: it is small, and names bulky content by digest. A pass loads the content of
// only what changed, whether it reads git or a hub.

const remoteChart = z.object({
  type: z.literal('remote'),
  repo: z.string(),
  name: z.string(),
  version: z.string(),
});

const localChart = z.object({
  type: z.literal('local'),
  path: z.string(),
  name: z.string(),
  version: z.string(),
  /** Of its files and its dependencies. */
  digest: z.string(),
  /** Where its dependencies are downloaded from. */
  repos: z.array(z.string()),
});

const item = {
  id: z.string(),
  profile: z.string(),
  /** The digest of its content. */
  content: z.string(),
  /** Encrypted files are substituted during the pass, so they may use any of the cluster's variables. */
  encrypted: z.boolean(),
  /** The releases and config entries that come first. */
  needs: z.array(z.string()),
};

const desiredRelease = z.object({
  ...item,
  namespace: z.string(),
  name: z.string(),
  chart: z.discriminatedUnion('type', [remoteChart, localChart]),
  valuesFrom: z.array(valuesFrom),
  /** The config entries among `needs` whose change suspends the release. */
  config: z.array(z.string()),
  policy: z.object(releasePolicy),
});

const desiredConfig = z.object({
  ...item,
  path: z.string(),
  namespace: z.string().optional(),
  policy: z.object(policy),
});

export const desiredSetSchema = z.object({
  fleet: z.string(),
  cluster: z.string(),
  previousName: z.string().optional(),
  engine,
  connection,
  suspend: z.boolean(),
  /** Of the cluster's name, labels and variables. Present if anything is encrypted. */
  scope: z.string().optional(),
  releases: z.array(desiredRelease),
  configs: z.array(desiredConfig),
  /**
   * Of all the above. The settings below are left out, so that changing them sends no pass to a converged
   * cluster, where they could change nothing.
   */
  digest: z.string(),
  registries: z.array(registry),
  flux: flux.optional(),
  maxUninstalls: z.number(),
  /** Absent at their defaults, so that an agent which does not know them can still take the set. */
  maxPrunes: z.number().optional(),
  maxFleetUninstalls: z.number().optional(),
  approvedUninstalls: z.array(z.string()),
});

export type DesiredSet = z.output<typeof desiredSetSchema>;
export type DesiredRelease = z.output<typeof desiredRelease>;
export type DesiredConfig = z.output<typeof desiredConfig>;
export type DesiredItem = DesiredRelease | DesiredConfig;
export type RemoteChart = z.output<typeof remoteChart>;
export type LocalChart = z.output<typeof localChart>;
export type ChartRef = RemoteChart | LocalChart;
export type Policy = DesiredConfig['policy'];

export interface EncryptedFile {
  readonly path: string;
  readonly text: string;
}

export interface ReleaseContent {
  readonly files: readonly ({ readonly values: JsonObject } | { readonly encrypted: EncryptedFile })[];
  readonly values: JsonObject;
  readonly patches: readonly Patch[];
}

export interface EncryptedManifests extends EncryptedFile {
  readonly namespace?: string | undefined;
  /** The objects to take from it. Absent when their names are encrypted too, and then all are taken. */
  readonly keys?: readonly string[] | undefined;
}

export interface ConfigContent {
  readonly objects: readonly KubeObject[];
  readonly encrypted: readonly EncryptedManifests[];
}

/** A chart of the repository: a folder with what its dependencies need, or an archive. */
export type ChartContent =
  | { readonly archive: Uint8Array }
  | {
      readonly files: ReadonlyMap<string, Uint8Array>;
      readonly local: readonly ChartContent[];
      readonly remote: readonly RemoteChart[];
    };

export interface ContentSource {
  release(release: DesiredRelease): Promise<ReleaseContent>;
  config(config: DesiredConfig): Promise<ConfigContent>;
  chart(chart: LocalChart): Promise<ChartContent>;
  scope(): Promise<Scope>;
}

/** All that git says about one cluster. */
export interface Desired {
  readonly set: DesiredSet;
  readonly content: ContentSource;
}

/** A release's id is `namespace/name`, which cannot hold a colon. */
export function isConfigId(id: string): boolean {
  return id.startsWith('config:');
}

export function configId(path: string, namespace: string | undefined): string {
  return `config:${path}${namespace === undefined ? '' : `@${namespace}`}`;
}

export function splitReleaseId(id: string): { namespace: string; name: string } {
  const [namespace = '', name = ''] = id.split('/');
  return { namespace, name };
}

export function isRelease(item: DesiredItem): item is DesiredRelease {
  return 'chart' in item;
}

export function chartLabel({ name, version }: ChartRef): string {
  return `${name} ${version}`.trim();
}

/** Where a chart, or its dependencies, are downloaded from. */
export function reposOf(chart: ChartRef): readonly string[] {
  return chart.type === 'remote' ? [chart.repo] : chart.repos;
}

/** What makes a chart the same chart. A local one may move to another folder. */
export function chartIdentity(chart: ChartRef): string {
  return chart.type === 'local' ? chart.digest : `${chart.repo}/${chart.name}@${chart.version}`;
}

/** Changes when anything in git changes that could change the item's objects. It ignores profile and policy. */
export function definitionOf(item: DesiredItem, set: DesiredSet): string {
  const scope = item.encrypted ? set.scope : undefined;
  return digestOf([
    item.content,
    scope,
    isRelease(item) ? [set.engine, chartIdentity(item.chart), item.valuesFrom] : null,
  ]);
}

/**
 * What stages compare: a digest of all that a set would run, and how. It leaves out what waits for no stage, such as
 * `suspend`, and which profile a thing comes from.
 */
export function contentsOf({ engine, scope, releases, configs }: DesiredSet): string {
  return digestOf([
    engine,
    scope,
    releases.map(({ id, content, chart, valuesFrom, needs, policy }) => [
      [id, content, chartIdentity(chart), ...needs].join(' '),
      valuesFrom,
      { ...policy, suspend: undefined },
    ]),
    configs.map(({ profile, ...config }) => config),
  ]);
}
