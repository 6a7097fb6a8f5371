import { groupBy, someOf } from '../collections.ts';
import { isConfigId } from '../fleet/desired-set.ts';
import { nameOf, type KubeObject } from '../fleet/objects.ts';
import { describeStay, judgeDeletion, type Deletion, type DeletionRules } from './deletion.ts';
import type { Removal } from './guards.ts';
import type { DroppedObject } from './observations.ts';
import { deleteInTiers, type Operation } from './operations.ts';

export interface Prunable extends DroppedObject {
  readonly rules: DeletionRules;
  readonly removal: Removal;
}

export interface Prune {
  readonly operations: readonly Operation[];
  readonly notes: readonly string[];
  /** Why an object cannot be dealt with yet, by key. The ledger can forget all the others. */
  readonly holds: ReadonlyMap<string, string>;
}

/** What becomes of the objects that a config entry dropped, or of the leftovers of releases. */
export function decidePrune(dropped: readonly Prunable[], fleet: string, wait: boolean): Prune {
  const deletions: Deletion[] = [];
  const letGo: KubeObject[] = [];
  const guarded: { key: string; reason: string }[] = [];
  const notes: string[] = [];
  const losses: string[] = [];
  const holds = new Map<string, string>();
  for (const { key, candidate, rules, removal } of dropped) {
    if (!candidate) continue;
    const ruling = judgeDeletion(candidate, { type: 'dropped' }, rules);
    const name = nameOf(key);
    if (ruling.type === 'foreign' || ruling.type === 'unowned' || ruling.type === 'let-go')
      notes.push(...describeStay(key, ruling));
    else if (ruling.type === 'wanted') {
      const { id, certain, isHeldSlip } = ruling.taker;
      const doubt = isHeldSlip
        ? 'is held, and a mistake in git may be hiding the new owner of'
        : `cannot be ${isConfigId(id) ? 'read' : 'rendered'}, and may want`;
      holds.set(key, `${id} ${certain ? 'is to take over' : doubt} ${name}`);
    } else if (removal.type === 'hold') guarded.push({ key, reason: removal.reason });
    else if (removal.type === 'let-go') {
      letGo.push(candidate.object);
      notes.push(`keeps ${name}: the entry has onRemove: keep`);
    } else if (ruling.type === 'used') holds.set(key, `${ruling.by} still uses ${name}`);
    else notes.push(...describeStay(key, ruling));
    if (ruling.type !== 'delete' || removal.type !== 'remove') continue;
    deletions.push(ruling.deletion);
    losses.push(
      `deletes ${name}`,
      ...(candidate.claimsInside ?? []).map((claim) => `deletes ${claim}, with its namespace`),
      ...(candidate.owns ?? []).map((owned) => `deletes ${nameOf(owned)}, with its owner`),
    );
  }
  for (const [reason, group] of groupBy(guarded, (one) => one.reason)) {
    const names = someOf(group.map(({ key }) => nameOf(key)).sort(), 5);
    for (const { key } of group) holds.set(key, `${names}: ${reason}`);
  }
  const marking: Operation[] =
    letGo.length > 0 ? [{ type: 'mark-let-go', objects: letGo, field: 'annotations', fleet }] : [];
  return {
    operations: [...marking, ...deleteInTiers(deletions, wait)],
    notes: [...notes, ...losses],
    holds,
  };
}
