import { groupBy, remember, sortedBy, sortedSet } from '../collections.ts';
import { sameJson } from '../json.ts';
import { DependencyGraph } from './dependency-graph.ts';
import type { DesiredConfig, DesiredSet } from './desired-set.ts';
import { CRD } from './kinds.ts';
import { finderOf, idOfKey, keyOf, keyOfId, nameOf, type KubeObject } from './objects.ts';
import { refuse } from './problem.ts';

// Resolving cannot see into a built entry, or a file whose names are encrypted. Once their objects are known, this
// adds what follows from those: which entry applies an object that several list, and what comes first.

/** The keys of all that each config entry lists, by its id. */
export type KeysByEntry = ReadonlyMap<string, readonly string[]>;

export interface Overlap {
  /** The keys of its objects that another entry applies. */
  readonly yields: readonly string[];
  /** The objects that entries of equal priority list too, and must agree on. */
  readonly ties: readonly { readonly key: string; readonly other: DesiredConfig }[];
}

export interface KnownObjects {
  readonly set: DesiredSet;
  readonly overlaps: ReadonlyMap<string, Overlap>;
  /** The entry that applies each object. */
  readonly providers: ReadonlyMap<string, string>;
}

export function asResolved(set: DesiredSet): KnownObjects {
  return { set, overlaps: new Map(), providers: new Map() };
}

/** Among equals, an object stays with the entry that `ownerOf` gives. */
export function withKnownObjects(
  set: DesiredSet,
  keys: KeysByEntry,
  ownerOf: (key: string) => string | undefined = () => undefined,
): KnownObjects {
  const graph = new DependencyGraph();
  for (const { id, needs } of [...set.configs, ...set.releases])
    for (const other of needs) graph.add(id, other, undefined);

  const overlaps = new Map<string, { yields: string[]; ties: Overlap['ties'][number][] }>();
  const overlapOf = (id: string): NonNullable<ReturnType<typeof overlaps.get>> =>
    remember(overlaps, id, () => ({ yields: [], ties: [] }));
  const providers = new Map<string, string>();
  for (const [name, all] of claimsOf(set, keys)) {
    const highest = Math.max(...all.map(({ config }) => config.priority ?? 0));
    const best = all.filter(({ config }) => (config.priority ?? 0) === highest);
    const winner = (best.find(({ config }) => config.id === ownerOf(name)) ?? best[0] ?? all[0]).config.id;
    providers.set(name, winner);
    if (!all.some(({ config }) => config.built)) continue;
    for (const { config, key } of all.filter((claim) => claim.config.id !== winner)) {
      overlapOf(config.id).yields.push(key);
      graph.prefer(config.id, winner, undefined);
    }
    for (const { config, key } of best)
      for (const { config: other } of best)
        if (other !== config) overlapOf(config.id).ties.push({ key, other });
  }

  const follow = (id: string, provider: string | undefined): boolean =>
    provider !== undefined && graph.prefer(id, provider, undefined);
  if (set.configs.some(({ built }) => built)) {
    const crds = groupBy(
      [...providers].filter(([key]) => key.startsWith(`${CRD}/`)),
      ([key]) => idOfKey(key).name.replace(/^[^.]*\./, ''),
    );
    for (const [id, listed] of keys) {
      const ids = listed.map(idOfKey);
      for (const namespace of new Set(ids.map((one) => one.namespace)))
        follow(id, providers.get(`Namespace//${namespace}`));
      for (const group of new Set(ids.map((one) => one.group)))
        for (const [, provider] of crds.get(group) ?? []) follow(id, provider);
    }
    for (const { id, namespace } of set.releases) follow(id, providers.get(`Namespace//${namespace}`));
  }
  const releases = set.releases.map((release) => {
    const read = release.valuesFrom.flatMap(
      ({ kind, name }) => providers.get(`${kind}/${release.namespace}/${name}`) ?? [],
    );
    const config = sortedSet([...release.config, ...read.filter((provider) => follow(release.id, provider))]);
    return { ...release, config, needs: graph.needsOf(release.id) };
  });
  const configs = set.configs.map((config) => ({ ...config, needs: graph.needsOf(config.id) }));
  for (const { yields } of overlaps.values()) yields.sort();
  return { set: { ...set, releases, configs }, overlaps, providers };
}

interface Claim {
  readonly config: DesiredConfig;
  readonly key: string;
}

/** By object. Git may have given a namespace to a custom object that a cluster knows to have none. */
function claimsOf({ configs }: DesiredSet, keys: KeysByEntry): Map<string, [Claim, ...Claim[]]> {
  const claims = configs.flatMap((config) =>
    sortedSet(keys.get(config.id) ?? []).map((key) => ({ config, key })),
  );
  const listed = new Set(claims.map(({ key }) => key));
  return groupBy(
    sortedBy(claims, ({ key }) => key),
    ({ key }) => {
      const unplaced = keyOfId({ ...idOfKey(key), namespace: '' });
      return listed.has(unplaced) ? unplaced : key;
    },
  );
}

/** The objects that an entry applies itself. `listedBy` gives all that an entry lists. */
export async function ownObjects(
  config: DesiredConfig,
  { overlaps }: KnownObjects,
  listedBy: (config: DesiredConfig) => Promise<readonly KubeObject[]>,
): Promise<KubeObject[]> {
  const { yields = [], ties = [] } = overlaps.get(config.id) ?? {};
  const finder = (objects: readonly KubeObject[]): ((key: string) => KubeObject | undefined) =>
    finderOf(objects.map((object) => [keyOf(object), object] as const));
  const objects = await listedBy(config);
  const own = ties.length > 0 ? finder(objects) : () => undefined;
  for (const [other, shared] of groupBy(ties, (tie) => tie.other)) {
    // An entry that cannot be read is not applied either, and its own step says why.
    const theirs = finder(await listedBy(other).catch(() => []));
    const disputed = shared.find(({ key }) => own(key) && theirs(key) && !sameJson(own(key), theirs(key)));
    if (!disputed) continue;
    const message = `ties with ${other.path}: both define ${nameOf(disputed.key)} at priority ${config.priority ?? 0}, differently`;
    refuse({ file: config.path }, message, 'Keep one of them, or raise the priority of its profile.');
  }
  const isYielded = finderOf(yields.map((key) => [key, true] as const));
  return objects.filter((object) => !isYielded(keyOf(object)));
}
