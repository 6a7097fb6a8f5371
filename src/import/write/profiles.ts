import { groupBy, remember, sortedBy, sortedSet } from '../../collections.ts';
import { DependencyGraph } from '../../fleet/dependency-graph.ts';
import { selects, type Selector } from '../../fleet/selector.ts';
import { toJson } from '../../json.ts';
import { idOfRelease, type Cluster, type Config, type Release, type Unit } from '../model.ts';
import { firstOf, type Item } from './items.ts';
import { unique } from './variables.ts';

/** Each Cluster has its own name under this label, since a selector can only ask for labels. */
export const NAME_LABEL = 'cluster';

/** The items that one unit has on the same clusters. */
export interface Profile {
  readonly name: string;
  readonly clusters: readonly string[];
  readonly selector: Selector;
  readonly priority: number | undefined;
  readonly releases: Item<Release>[];
  readonly config: Item<Config>[];
}

export interface Order {
  readonly dependsOn: readonly string[];
  /** By cluster: the releases that come first there, and whose profile is not on all of this one's clusters. */
  readonly releases: ReadonlyMap<string, readonly string[]>;
}

export function profilesOf(
  releases: readonly Item<Release>[],
  config: readonly Item<Config>[],
  clusters: readonly Cluster[],
): Profile[] {
  const nameOf = (item: Item<unknown>): string => {
    const [name = '', ...others] = new Set([...item.values()].map(({ unit }) => unit.name));
    // Applications such as `prod-shop` and `staging-shop` are one profile, `shop`.
    const words = name.split('-').filter((word) => others.every((other) => other.split('-').includes(word)));
    return words.join('-') || name;
  };
  const keyOf = (item: Item<unknown>): string => toJson([nameOf(item), sortedSet(item.keys())]);
  const [ownReleases, ownConfig] = [groupBy(releases, keyOf), groupBy(config, keyOf)];
  const groups = [...groupBy([...releases, ...config], keyOf)].sort(
    ([, [left]], [, [right]]) => right.size - left.size,
  );
  const taken = new Set<string>();
  const profiles = groups.map(([key, [item]]): Profile => {
    const { unit } = firstOf<{ unit: Unit }>(item);
    const names = sortedSet(item.keys());
    const selector = selectorFor(names, clusters, unit.selector);
    const base = asName(nameOf(item));
    const suffix =
      Object.values(selector.matchLabels ?? {}).join('-') || (names.length < 3 ? names.join('-') : '');
    const name = unique(taken.has(base.toLowerCase()) && suffix ? asName(`${base}-${suffix}`) : base, taken);
    return {
      name,
      clusters: names,
      selector,
      priority: unit.priority || undefined,
      releases: ownReleases.get(key) ?? [],
      config: ownConfig.get(key) ?? [],
    };
  });
  return sortedBy(profiles, ({ name }) => name);
}

/** A name that is valid for a Cluster or Profile, and safe for a file. */
export function asName(text: string): string {
  return (
    text
      .replace(/\ue0f0.*?\ue0f1/g, '')
      .replace(/[^-\w.]+/g, '-')
      .slice(-58)
      .replace(/^[^a-z0-9]+|[^a-z0-9]+$/gi, '') || 'main'
  );
}

/** The old tool's own selector if it picks just these clusters, or else the simplest that does. */
function selectorFor(
  names: readonly string[],
  clusters: readonly Cluster[],
  own: Selector | undefined,
): Selector {
  if (names.includes('')) return own ?? {};
  const labels = Object.entries(clusters.find(({ name }) => name === names[0])?.labels ?? {});
  const candidates: Selector[] = [
    ...(own ? [own] : []),
    {},
    ...labels.map(([key, value]) => ({ matchLabels: { [key]: value } })),
  ];
  const picks = (selector: Selector): boolean =>
    clusters.every(({ name, labels: theirs = {} }) => selects(selector, theirs) === names.includes(name));
  return candidates.find(picks) ?? { matchExpressions: [{ key: NAME_LABEL, operator: 'In', values: names }] };
}

/** What comes before each profile. A profile can depend only on one that all its clusters have. */
export function orderOf(profiles: readonly Profile[], units: readonly Unit[]): Map<Profile, Order> {
  const holders = new Map<Unit, Set<Profile>>();
  const unitsOf = (profile: Profile, cluster: string): Set<Unit> =>
    new Set([...profile.releases, ...profile.config].flatMap((item) => item.get(cluster)?.unit ?? []));
  for (const profile of profiles)
    for (const cluster of profile.clusters)
      for (const unit of unitsOf(profile, cluster)) remember(holders, unit, () => new Set()).add(profile);
  const byId = groupBy(units, (unit) => unit.id ?? unit.name);
  // A unit with nothing in it passes its own dependencies on.
  const before = (unit: Unit, cluster: string, seen: Set<Unit>): Profile[] =>
    unit.dependsOn
      .flatMap((id) => byId.get(id) ?? [])
      .flatMap((other) => {
        if (seen.has(other) || !(cluster === '' || other.clusters.includes(cluster))) return [];
        seen.add(other);
        return [...(holders.get(other) ?? before(other, cluster, seen))];
      });

  const graph = new DependencyGraph();
  return new Map(
    profiles.map((profile): [Profile, Order] => {
      const releases = new Map<string, string[]>();
      for (const cluster of profile.clusters) {
        const own = [...unitsOf(profile, cluster)];
        const siblings = own
          .flatMap((unit) => [...(holders.get(unit) ?? [])])
          .filter((other) => other.releases.length === 0 && profile.releases.length > 0);
        for (const other of new Set([
          ...own.flatMap((unit) => before(unit, cluster, new Set([unit]))),
          ...siblings,
        ])) {
          if (other === profile || !(cluster === '' || other.clusters.includes(cluster))) continue;
          if (cluster === '' || profile.clusters.every((one) => other.clusters.includes(one)))
            graph.prefer(profile.name, other.name, undefined);
          else
            remember(releases, cluster, () => []).push(
              ...other.releases
                .flatMap((item) => item.get(cluster) ?? [])
                .map(({ thing }) => idOfRelease(thing)),
            );
        }
      }
      return [profile, { dependsOn: graph.needsOf(profile.name), releases }];
    }),
  );
}
