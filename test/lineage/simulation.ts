import { rulesOfLeftover } from '../../src/decide/deletion.ts';
import { noteInventory } from '../../src/decide/intents.ts';
import { emptyLedger, forget, type Ledger } from '../../src/decide/ledger.ts';
import { decidePrune } from '../../src/decide/prune.ts';
import { takeIn } from '../../src/decide/take-in.ts';
import { asResolved } from '../../src/fleet/known-objects.ts';
import { loadFleet } from '../../src/fleet/load-fleet.ts';
import { usualAliases } from '../../src/fleet/object-ref.ts';
import { idOfKey, keyOf } from '../../src/fleet/objects.ts';
import { resolveCluster } from '../../src/fleet/resolve/resolve-cluster.ts';
import type { Repository } from '../../src/git/repository.ts';
import { Commits } from '../../src/lineage/commits.ts';
import { GitLineage } from '../../src/lineage/git-lineage.ts';
import { Past } from '../../src/lineage/past.ts';
import { judgeLeaving, listerFor } from '../../src/pass/removals.ts';
import { converge, historyOf, NOW } from '../decide/samples.ts';
import { memoryTree, repository, type Files } from '../fleet/harness.ts';

/** What one cluster lost in a pass, and what it held back, with the reasons. */
export interface Losses {
  uninstalled: string[];
  pruned: string[];
  letGo: string[];
  held: Record<string, string>;
}

/**
 * Commits in memory, and a ledger for each cluster. A pass runs the real code from the repository to the list of
 * deletes, and then supposes that all of them succeed.
 */
export class Simulation {
  readonly commits = new Map<string, { parents: string[]; time: number; files: Files }>();
  readonly ledgers = new Map<string, Ledger>();
  head = '';

  /** `changes` go on top of the first parent's files. */
  commit(changes: Files = {}, parents = this.head ? [this.head] : []) {
    const files = { ...(this.commits.get(parents[0])?.files ?? repository({})), ...changes };
    this.head = `c${this.commits.size + 1}`;
    this.commits.set(this.head, { parents, time: this.commits.size + 1, files });
    return this.head;
  }

  /** A clone of a commit, with nothing that came after it. */
  clone(commit: string, depth = Infinity): Repository {
    const distances = new Map([[commit, 1]]);
    for (const [one, distance] of distances)
      for (const parent of distance < depth ? (this.commits.get(one)?.parents ?? []) : [])
        if (!distances.has(parent)) distances.set(parent, distance + 1);
    const links = async (one: string) => (distances.has(one) ? this.commits.get(one) : undefined);
    return {
      links,
      at: async (one) => ({ commit: one, tree: memoryTree((await links(one))?.files ?? {}) }),
      has: async (one) => distances.has(one),
      deepen: async () => false,
      whereabouts: async () => ({ root: '' }),
      close: async () => undefined,
    };
  }

  /** One pass on every cluster for which the commit is valid. */
  async apply({ commit = this.head, depth = Infinity } = {}): Promise<Record<string, Losses>> {
    const clone = this.clone(commit, depth);
    const reading = await loadFleet((await clone.at(commit)).tree);
    if (!reading.valid) return {};
    const past = await Past.of(clone, new Commits(clone), commit, reading.fleet);
    const all: Record<string, Losses> = {};
    for (const cluster of reading.fleet.clusters) {
      const resolution = await resolveCluster(reading.fleet, cluster);
      if (!resolution.valid) continue;
      const { set, content } = resolution.desired;
      const lineage = new GitLineage(past, cluster, resolution.listing);
      const before = this.ledgers.get(cluster.name) ?? emptyLedger('acme', cluster.name);
      const lister = await listerFor(before, lineage);
      const ledger = takeIn(before, { set, commit, lister, now: 'now' });
      const inputs: any = {
        known: asResolved(set),
        keysOf: async (config: any) => (await content.config(config)).objects.map(keyOf),
      };
      const histories = new Map(Object.keys(before.releases).map((id) => [id, historyOf('deployed')]));
      const leaving = { set, ledger, histories, inputs, lineage, lister, allowUninstalls: false, now: NOW };
      const removals = await judgeLeaving(leaving);

      for (const config of set.configs) {
        const { objects } = await content.config(config);
        noteInventory(
          ledger,
          config.id,
          objects.map((object): any => ({ key: keyOf(object), object })),
          lister,
        );
      }
      converge(ledger);
      const losses: Losses = (all[cluster.name] = { uninstalled: [], pruned: [], letGo: [], held: {} });
      for (const [id, removal] of removals) {
        if (removal.type === 'hold') {
          losses.held[id] = removal.reason;
          continue;
        }
        if (removal.type === 'let-go') losses.letGo.push(id);
        else if (ledger.releases[id]) losses.uninstalled.push(id);
        else if (isDeleted(ledger, id)) losses.pruned.push(id);
        forget(ledger.releases[id] ? ledger.releases : ledger.objects, id);
      }
      for (const [id, { removal }] of Object.entries(ledger.configs))
        if (removal && !Object.values(ledger.objects).some(({ entry }) => entry === id))
          forget(ledger.configs, id);
      this.ledgers.set(cluster.name, ledger);
    }
    return all;
  }
}

function isDeleted(ledger: Ledger, key: string) {
  const { kind, namespace, name } = idOfKey(key);
  const object = { apiVersion: 'v1', kind, metadata: { namespace, name } };
  const dropped = {
    key,
    candidate: { object, owner: { type: 'self', marked: true } },
    rules: rulesOfLeftover(ledger.configs[ledger.objects[key].entry], usualAliases),
    removal: { type: 'remove', approved: false },
  } as const;
  return decidePrune([dropped], 'acme', false).operations.length > 0;
}
