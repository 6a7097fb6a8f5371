import { remember } from '../collections.ts';
import { DependencyGraph } from '../fleet/dependency-graph.ts';
import type { DesiredConfig, DesiredRelease, DesiredSet } from '../fleet/desired-set.ts';
import { droppedInGeneration, entryOf, isUnsettled, type Entry, type Ledger } from './ledger.ts';
import { isUnderway } from './states.ts';

export type Step =
  | { readonly type: 'config'; readonly config: DesiredConfig }
  | { readonly type: 'release'; readonly release: DesiredRelease }
  | { readonly type: 'uninstall' }
  /** Deletes what a config entry no longer lists, or all of an entry that has left git. */
  | { readonly type: 'prune' }
  /** Settles the leftovers of releases. */
  | { readonly type: 'cleanup' };

export interface GraphNode {
  readonly key: string;
  /** The release or config entry that it is about. */
  readonly id: string;
  readonly step: Step;
  /** These must succeed first. */
  readonly needs: readonly string[];
  /** These must end first, however they end. */
  readonly after: readonly string[];
}

export const CLEANUP = 'cleanup';
const removalOf = (id: string): string => `remove ${id}`;

/** The whole of a pass as one acyclic graph. `ledger` has taken in `set`. */
export function buildGraph(set: DesiredSet, ledger: Ledger): GraphNode[] {
  const edges = new DependencyGraph();
  const items = [...set.configs, ...set.releases];
  for (const { id, needs } of items) for (const other of needs) edges.add(id, other, undefined);

  const dropping = new Set(
    Object.values(ledger.objects).flatMap((object) => (object.dropped ? [object.entry] : [])),
  );
  const removals = [
    ...Object.entries(ledger.releases).filter(([, entry]) => entry.removal),
    ...Object.entries(ledger.configs).filter(
      ([id, entry]) => entry.removal ?? (isUnsettled(entry) || dropping.has(id)),
    ),
  ];
  const removing = new Set(removals.map(([id]) => id));

  // A replaced release goes as late as it can: when its successor lacks nothing else.
  const successions = set.releases.flatMap(({ id, needs, policy }) =>
    policy.replaces.filter((replaced) => removing.has(replaced)).map((replaced) => ({ id, needs, replaced })),
  );
  const early = new Set(successions.map(({ replaced }) => replaced));
  for (const { id, replaced } of successions) edges.prefer(id, removalOf(replaced), undefined);
  for (const { needs, replaced } of successions)
    for (const other of needs) edges.prefer(removalOf(replaced), other, undefined);
  // Removal reverses the recorded order. Old and new dependencies together can form a cycle, hence `prefer`.
  for (const [id, entry] of removals) {
    if (!entry.removal) edges.add(removalOf(id), id, undefined);
    for (const used of entry.needs) {
      if (removing.has(used) && (early.has(id) || !early.has(used)))
        edges.prefer(removalOf(used), removalOf(id), undefined);
    }
  }

  const node = (key: string, id: string, step: Step, after: readonly string[] = []): GraphNode => ({
    key,
    id,
    step,
    needs: edges.needsOf(key),
    after,
  });
  const behindWait = new Map<string, boolean>();
  const applying = items.map((item) => item.id);
  const isBehindWait = (id: string): boolean =>
    remember(behindWait, id, () => {
      const state = ledger.releases[id]?.state;
      return (state !== undefined && isUnderway(state)) || edges.needsOf(id).some(isBehindWait);
    });
  // Removals come last. But a wait that an earlier commit began, and that has nothing to do with one, holds none.
  const before = (id: string, entry: Entry): string[] =>
    applying.filter((other) => {
      const { changedIn = Infinity, needs = [] } = entryOf(ledger, other) ?? {};
      return changedIn >= droppedInGeneration(entry) || needs.includes(id) || !isBehindWait(other);
    });
  return [
    ...set.configs.map((config) => node(config.id, config.id, { type: 'config', config })),
    ...set.releases.map((release) => node(release.id, release.id, { type: 'release', release })),
    ...removals.map(([id, entry]) =>
      node(
        removalOf(id),
        id,
        { type: 'engine' in entry ? 'uninstall' : 'prune' },
        early.has(id) ? [] : before(id, entry),
      ),
    ),
    node(CLEANUP, CLEANUP, { type: 'cleanup' }, [...applying, ...[...removing].map(removalOf)]),
  ];
}
