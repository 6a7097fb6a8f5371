import * as z from 'zod';

import { digestOf, type JsonObject } from '../json.ts';
import { connection, engine, flux, registry } from './documents.ts';
import { policy, releasePolicy, valuesFrom, type Patch } from './entries.ts';
import { gitPin } from './lock-file.ts';
import type { KubeObject } from './objects.ts';
import { addressOf, remote, type Recipe, type SealedFile } from './recipe.ts';
import type { Scope } from './substitution.ts';

// A desired set is an index: it is small, and names bulky content by digest. A pass loads the content of
// only what changed, whether it reads git or a hub.

export const remoteChart = z.object({
  type: z.literal('remote'),
  repo: z.string(),
  name: z.string(),
  version: z.string(),
  digest: z.string().optional(),
});

const gitChart = z.object({
  type: z.literal('git'),
  pin: gitPin,
  path: z.string(),
  /** Until it is fetched, the last part of its path. */
  name: z.string(),
  /** Its ref and commit. */
  version: z.string(),
  /** Of its files, once it is fetched. */
  digest: z.string().optional(),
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
  chart: z.discriminatedUnion('type', [remoteChart, localChart, gitChart]),
  /** Those of `merge`, `selector` and `optional` that its patches use. Absent if there are none. */
  patchFields: z.array(z.string()).optional(),
  valuesFrom: z.array(valuesFrom),
  /** The config entries among `needs` whose change suspends the release. */
  config: z.array(z.string()),
  policy: z.object(releasePolicy),
});

const desiredConfig = z.object({
  ...item,
  /** For another source, its address. */
  path: z.string(),
  namespace: z.string().optional(),
  /** Present if its content is a recipe: with what that fetches. */
  built: z.object({ remotes: z.array(remote) }).optional(),
  /** Its profile's, if that is not 0 and the set has a built entry, whose overlaps only a pass can settle. */
  priority: z.int().optional(),
  policy: z.object(policy),
});

export const desiredSetSchema = z.object({
  fleet: z.string(),
  cluster: z.string(),
  previousName: z.string().optional(),
  engine,
  connection,
  suspend: z.boolean(),
  /** Absent unless it is true. */
  decommission: z.boolean().optional(),
  /** Of the cluster's name, labels and variables. Present if anything may be encrypted. */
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
export type GitChart = z.output<typeof gitChart>;
export type ChartRef = RemoteChart | LocalChart | GitChart;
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
  /** Of a built entry: the files whose ciphertext is in its objects. */
  readonly sealed?: readonly SealedFile[] | undefined;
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
  /** For a built entry, in place of `config`. */
  recipe(config: DesiredConfig): Promise<Recipe>;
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

/** Where a chart, or its dependencies, are downloaded from. Of one in git, that is not known until it is fetched. */
export function reposOf(chart: ChartRef): readonly string[] {
  return chart.type === 'remote' ? [chart.repo] : chart.type === 'local' ? chart.repos : [];
}

/** The git repositories and files that a set names elsewhere. */
export function sourcesOf({ releases, configs }: DesiredSet): string[] {
  return [
    ...releases.flatMap(({ chart }) => (chart.type === 'git' ? chart.pin.git : [])),
    ...configs.flatMap(({ built }) => built?.remotes.map(addressOf) ?? []),
  ];
}

/** What makes a chart the same chart. A local one may move to another folder, and one in git to another commit. */
export function chartIdentity(chart: ChartRef): string {
  if (chart.type === 'local') return chart.digest;
  if (chart.type === 'git') return chart.digest ?? `${chart.pin.git}//${chart.path}@${chart.pin.commit}`;
  return `${chart.repo}/${chart.name}@${chart.version}${chart.digest ? `@${chart.digest}` : ''}`;
}

/** What has yet to be fetched may be encrypted too, and may use any variable. */
export function mayBeEncrypted(item: DesiredItem): boolean {
  return item.encrypted || (!isRelease(item) && Boolean(item.built?.remotes.length));
}

/** Changes when anything in git changes that could change the item's objects. It ignores profile and policy. */
export function definitionOf(item: DesiredItem, set: DesiredSet): string {
  const scope = mayBeEncrypted(item) ? set.scope : undefined;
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
export function contentsOf({ engine, scope, releases, configs, decommission }: DesiredSet): string {
  return digestOf([
    engine,
    scope,
    releases.map(({ id, content, chart, valuesFrom, needs, policy }) => [
      [id, content, chartIdentity(chart), ...needs].join(' '),
      valuesFrom,
      { ...policy, suspend: undefined },
    ]),
    configs.map(({ profile, ...config }) => config),
    ...(decommission ? ['decommission'] : []),
  ]);
}
