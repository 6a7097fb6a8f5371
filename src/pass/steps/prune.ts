import { judgeDeletion, rulesOfLeftover, type Candidate } from '../../decide/deletion.ts';
import { CLEANUP } from '../../decide/graph.ts';
import { howToApprove, type Removal } from '../../decide/guards.ts';
import {
  appliedOf,
  droppedInGeneration,
  forget,
  isOwned,
  isUnsettled,
  type ConfigEntry,
} from '../../decide/ledger.ts';
import type { Outcome } from '../../decide/outcome.ts';
import { decidePrune } from '../../decide/prune.ts';
import { transition } from '../../decide/states.ts';
import { withDependents } from '../../observe/candidates.ts';
import { keysOfRelease } from '../../observe/observer.ts';
import { observeOwner } from '../../observe/owners.ts';
import type { Pass } from '../context.ts';
import type { Obstacle } from '../walk-graph.ts';
import { heldBy } from './outcomes.ts';
import { asRemembered } from './subject.ts';

const cause = { type: 'dropped' } as const;
const STILL_LISTED: Removal = { type: 'hold', reason: 'another config entry lists it' };

/** Deletes what a config entry no longer lists. Nothing if there is nothing to say. */
export async function pruneConfig(
  pass: Pass,
  id: string,
  entry: ConfigEntry,
  obstacle: Obstacle | undefined,
): Promise<Outcome | undefined> {
  const { ledger, observer, effects } = pass;
  if (!entry.removal && isUnsettled(entry)) return undefined;
  const keys = Object.keys(ledger.objects).filter(
    (key) => ledger.objects[key]?.entry === id && (entry.removal ?? ledger.objects[key].dropped),
  );
  const removalOf = (key: string): Removal => pass.atStart.removals.get(key) ?? STILL_LISTED;
  const isGuarded = keys.map(removalOf).some((removal) => removal.type === 'remove' && !removal.approved);
  const inTheWay = obstacle ?? reasonToWait(pass, id, entry, isGuarded);
  // Where the guards hold every object, their reasons say more than what else is in the way.
  if (inTheWay && keys.some((key) => removalOf(key).type !== 'hold')) return heldBy(inTheWay, 'not pruned: ');

  const observe = async (key: string): Promise<Candidate | undefined> => {
    const object = await observer.kube.get(key);
    if (!object || ledger.objects[key]?.entry !== id) return undefined;
    const owner = await observeOwner(observer, object, { id, hadIt: false });
    const taker = await pass.wants.takerOf(key, id, droppedInGeneration(entry));
    return { object, owner, taker, adopted: ledger.objects[key].adopted };
  };
  const found = await Promise.all(keys.map(async (key) => ({ key, candidate: await observe(key) })));
  const rules = {
    policy: asRemembered(id, entry).policy,
    aliasesOf: (await observer.kube.discovery.catalog()).aliasesOf,
  };
  // A claim that stays keeps its namespace, even if both leave git together.
  const stays = ({ candidate }: (typeof found)[number]): boolean =>
    candidate?.object.kind === 'PersistentVolumeClaim' &&
    judgeDeletion(candidate, cause, rules).type !== 'delete';
  const leaving = { keys: new Set(found.filter((one) => !stays(one)).map(({ key }) => key)) };
  const dropped = await Promise.all(
    found.map(async ({ key, candidate }) => ({
      key,
      rules,
      removal: removalOf(key),
      candidate: candidate && (await withDependents(observer, candidate, { cause, rules, leaving })),
    })),
  );
  // What it depends on, such as an operator, must outlive its objects' finalizers.
  const { operations, notes, holds } = decidePrune(
    dropped,
    ledger.fleet,
    entry.wait || entry.needs.length > 0,
  );
  const action = operations.some(({ type }) => type === 'delete') ? 'prune' : undefined;

  // If the entry comes back to git half-way, all of it must be applied again.
  if (entry.removal && keys.length > 0) transition(entry, { type: 'doubted' });
  if (operations.length > 0) {
    if (action) effects.announce(id, 'pruning');
    await effects.saveLedger();
    await effects.perform({ id, timeout: entry.timeout }, operations);
  }
  for (const key of keys)
    if (!holds.has(key) && ledger.objects[key]?.entry === id) forget(ledger.objects, key);

  if (holds.size > 0) return { state: 'held', action, notes, reason: listed('not pruned', holds) };
  if (entry.removal) {
    forget(ledger.configs, id);
    const isEmptied =
      keys.length === 0 ? ['it had no object left: any that it had have passed to other entries'] : [];
    return { state: 'removed', action: action ?? 'forget', notes: [...notes, ...isEmptied] };
  }
  entry.needs = pass.set.configs.find((config) => config.id === id)?.needs ?? entry.needs;
  return keys.length > 0 ? { state: 'ready', action, notes } : undefined;
}

function reasonToWait(
  { ledger, set }: Pass,
  id: string,
  { removal, path }: ConfigEntry,
  isGuarded: boolean,
): Obstacle | undefined {
  const [user] =
    Object.entries(ledger.releases).find(
      ([, release]) =>
        isOwned(release) &&
        release.needs.includes(id) &&
        !release.removal &&
        release.applied !== release.definition,
    ) ?? [];
  if (user !== undefined)
    return { reason: `${user} may still use it, and has not been upgraded`, deferred: false };
  // An entry that came in the same change may hold what replaces this one's objects.
  const awaited = isGuarded
    ? removal?.awaits.find((other) => appliedOf(ledger.configs[other]) === undefined)
    : undefined;
  if (awaited === undefined) return undefined;
  return {
    reason: `${awaited} may be its replacement, and has not been applied. ${howToApprove(path, set)}`,
    deferred: false,
  };
}

/** Deletes the leftovers that no release has or wants by now, and forgets those that are settled. */
export async function settleLeftovers(
  pass: Pass,
  obstacle: Obstacle | undefined,
): Promise<Outcome | undefined> {
  const { ledger, observer } = pass;
  const { leftovers } = ledger;
  if (Object.keys(leftovers).length === 0) return undefined;
  if (obstacle) return heldBy(obstacle);

  const dropped = [];
  for (const [key, leftover] of Object.entries(leftovers)) {
    // A release that has not got to its new revision may still run on the object, or be about to take it.
    const release = ledger.releases[leftover.release];
    const isOnItsWay = release !== undefined && (release.removal !== undefined || isUnsettled(release));
    if (isOnItsWay && (leftover.unlisted || 'progress' in release.state)) continue;
    const object = await observer.kube.get(key);
    const isGone =
      !object || object.metadata.uid !== leftover.uid || object.metadata.deletionTimestamp !== undefined;
    const isListed = !isGone && (await keysOfRelease(observer, leftover.release)).includes(key);
    if (isGone || isListed || (await observeOwner(observer, object)).type !== 'nobody') {
      if (isGone || !isOnItsWay) forget(leftovers, key);
      continue;
    }
    if (await pass.wants.takerOf(key, leftover.release, leftover.droppedIn)) continue;
    const rules = rulesOfLeftover(leftover, (await observer.kube.discovery.catalog()).aliasesOf);
    const known = { object, owner: { type: 'self', marked: true }, annotatedKeep: leftover.isKept } as const;
    dropped.push({
      key,
      rules,
      removal: { type: 'remove', approved: true } as const,
      candidate: await withDependents(observer, known, { cause, rules, leaving: { keys: new Set() } }),
    });
  }
  const { operations, holds, ...prune } = decidePrune(dropped, ledger.fleet, false);
  const said = new Set(pass.results.items.flatMap((item) => item.notes ?? []));
  const notes = prune.notes.filter((note) => !said.has(note));
  await pass.effects.perform({ id: CLEANUP, timeout: '' }, operations);
  for (const { key } of dropped) if (!holds.has(key)) forget(leftovers, key);

  const action = operations.length > 0 ? 'prune' : undefined;
  if (holds.size > 0) return { state: 'held', action, notes, reason: listed('not deleted', holds) };
  return action && { state: 'removed', action, notes };
}

function listed(prefix: string, holds: ReadonlyMap<string, string>): string {
  return [...new Set(holds.values())].map((reason) => `${prefix}: ${reason}`).join('\n');
}
