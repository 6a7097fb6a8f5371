import { sortedSet } from '../collections.ts';
import { definitionOf, type DesiredItem, type DesiredSet } from '../fleet/desired-set.ts';
import {
  appliedOf,
  droppedInGeneration,
  entryOf,
  isUnsettled,
  shortUid,
  type ConfigEntry,
  type Entry,
  type Ledger,
  type ReleaseEntry,
} from './ledger.ts';
import { isBehindMark, relisted, type Lister } from './relist.ts';
import { saferOf } from './trace.ts';

export interface Change {
  readonly set: DesiredSet;
  readonly commit: string | undefined;
  readonly lister: Lister;
  readonly now: string;
}

/**
 * The ledger with a desired set taken in: new entries added, affected releases suspended, and what has left
 * git marked for removal. It is saved before anything else is written.
 */
export function takeIn(previous: Ledger, { set, commit, lister, now }: Change): Ledger {
  const ledger = structuredClone(previous);
  if (set.digest !== ledger.digest) ledger.generation++;
  Object.assign(ledger, { cluster: set.cluster, commit, digest: set.digest });
  // Format 1 kept them whole.
  for (const object of Object.values(ledger.objects)) object.uid &&= shortUid(object.uid);

  const common = (item: DesiredItem, old: Entry | undefined): Omit<ConfigEntry, 'path' | 'state'> => {
    const definition = definitionOf(item, set);
    const { wait, timeout } = item.policy;
    // An older commit may tighten what a removal will go by, and never loosen it.
    const { onRemove, allowDelete } =
      old && isBehindMark(lister, old.listed) ? saferOf(old, item.policy) : item.policy;
    const isKnown = old?.definition === definition && !old.removal;
    return {
      profile: item.profile,
      definition,
      changedIn: isKnown ? old.changedIn : ledger.generation,
      behindSince: isKnown ? old.behindSince : behindSince(previous, item.id),
      needs: sortedSet([...(old?.needs ?? []), ...item.needs]),
      removal: undefined,
      listed: relisted(lister, item.id, old?.listed),
      onRemove,
      allowDelete,
      wait,
      timeout,
      result: isKnown ? old.result : { state: 'pending' },
    };
  };

  for (const config of set.configs) {
    const old = ledger.configs[config.id];
    ledger.configs[config.id] = {
      state: { type: 'unapplied' },
      ...old,
      ...common(config, old),
      path: config.path,
    };
  }
  for (const release of set.releases) {
    const old = ledger.releases[release.id];
    const entry: ReleaseEntry = {
      state: { type: 'new' },
      engine: set.engine,
      ...old,
      ...common(release, old),
    };
    const changing = release.config.flatMap((id) => ledger.configs[id] ?? []).filter(isUnsettled);
    const isNews = [entry, ...changing].some(({ changedIn }) => changedIn > previous.generation);
    if (release.policy.suspend) {
      if (entry.suspension?.by !== 'git') entry.suspension = { by: 'git', since: now };
    } else if (isNews || (changing.length > 0 && entry.suspension?.by !== 'pass')) {
      entry.result = { state: 'suspended', reason: 'its configuration is converging' };
      entry.suspension = { by: 'pass', since: now };
    } else if (entry.suspension?.by === 'git') entry.suspension = undefined;
    ledger.releases[release.id] = entry;
  }
  markRemovals(ledger, previous, set);
  return ledger;
}

/** Since when an entry has been dropping objects, if the cluster has not caught up with that yet. */
function behindSince(previous: Ledger, id: string): number | undefined {
  const old = entryOf(previous, id);
  if (!old) return undefined;
  const isBehind =
    appliedOf(old) !== old.definition ||
    old.removal !== undefined ||
    Object.values(previous.objects).some(({ entry, dropped }) => entry === id && dropped);
  return isBehind ? droppedInGeneration(old) : undefined;
}

function markRemovals(ledger: Ledger, previous: Ledger, set: DesiredSet): void {
  const wanted = new Set([...set.releases, ...set.configs].map((item) => item.id));
  const newAmong = (items: readonly DesiredItem[]): string[] =>
    items.map(({ id }) => id).filter((id) => !entryOf(previous, id));
  const [newReleases, newConfigs] = [newAmong(set.releases), newAmong(set.configs)];

  for (const [id, entry] of [...Object.entries(ledger.releases), ...Object.entries(ledger.configs)]) {
    if (wanted.has(id)) continue;
    const newcomers = 'engine' in entry ? newReleases : newConfigs;
    const { since, awaits } = entry.removal ?? { since: ledger.generation, awaits: newcomers };
    const waiting = awaits.filter((other) => appliedOf(entryOf(ledger, other)) === undefined);
    // A replacement that left git before it ever ran may itself have been replaced.
    const successors = waiting.some((other) => !wanted.has(other)) ? newcomers : [];
    const stillWanted = sortedSet([...waiting, ...successors]).filter((other) => wanted.has(other));
    if (!entry.removal) {
      entry.result = { state: 'pending', reason: 'it has left git' };
      entry.behindSince = behindSince(previous, id);
    }
    entry.removal = { since, awaits: stillWanted };
  }
}
