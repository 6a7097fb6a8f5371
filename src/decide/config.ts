import { isConfigId } from '../fleet/desired-set.ts';
import { kindOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { digestOf } from '../json.ts';
import { describeStay, judgeDeletion, type Deletion, type DeletionRules } from './deletion.ts';
import { withoutEarlyVerdicts } from './findings.ts';
import type { Removal } from './guards.ts';
import type { Ledger } from './ledger.ts';
import type { DroppedObject, Subject, WantedObject } from './observations.ts';
import { deleteInStages, inStages, type Operation } from './operations.ts';
import { decideWrites, type Writes } from './writes.ts';

/** Running one of these again would do its work again. */
export function runsOnce(object: KubeObject): boolean {
  return ['Job.batch', 'Pod'].includes(kindOf(object));
}

/** Applying a config entry, stage by stage, and the wait that follows. */
export function decideConfig(
  subject: Subject,
  observed: readonly WantedObject[],
  inventory: Ledger['objects'],
  isEarly: boolean,
): Writes & { readonly wait: readonly Operation[] } {
  // A Job that ran and was cleared away does not run again just because a neighbour changed.
  const hasRun = ({ key, live, object }: WantedObject): boolean =>
    !live && runsOnce(object) && inventory[key]?.ran === digestOf(object);
  const wanted = withoutEarlyVerdicts(observed, [], isEarly).filter((one) => !hasRun(one));
  const writes = decideWrites(
    subject,
    inStages(wanted, ({ object }) => object),
    'changes',
  );
  const objects = wanted.map(({ live, object }) => live ?? object);
  return { ...writes, wait: subject.policy.wait ? [{ type: 'wait', objects }] : [] };
}

export interface Prune {
  readonly operations: readonly Operation[];
  readonly notes: readonly string[];
  /** Why an object cannot be dealt with yet, by key. The ledger can forget all the others. */
  readonly holds: ReadonlyMap<string, string>;
}

/** What becomes of the objects that a config entry dropped, or of the leftovers of releases. */
export function decidePrune(
  dropped: readonly (DroppedObject & { readonly rules: DeletionRules })[],
  removal: Removal,
  wait: boolean,
): Prune {
  const deletions: Deletion[] = [];
  const notes: string[] = [];
  const losses: string[] = [];
  const holds = new Map<string, string>();
  for (const { key, candidate, rules } of dropped) {
    const ruling = candidate && judgeDeletion(candidate, { type: 'dropped' }, rules);
    const name = nameOf(key);
    if (!ruling) continue;
    if (ruling.type === 'foreign' || ruling.type === 'unowned') notes.push(...describeStay(key, ruling));
    else if (ruling.type === 'wanted') {
      const { id, certain } = ruling.taker;
      const doubt = `cannot be ${isConfigId(id) ? 'read' : 'rendered'}, and may want`;
      holds.set(key, `${id} ${certain ? 'is to take over' : doubt} ${name}`);
    } else if (removal.type === 'refuse') holds.set(key, removal.reason);
    else if (removal.type === 'forget') notes.push(`keeps ${name}: the entry has onRemove: keep`);
    else if (ruling.type === 'used') holds.set(key, `${ruling.by} still uses ${name}`);
    else notes.push(...describeStay(key, ruling));
    if (ruling.type !== 'delete' || removal.type !== 'remove') continue;
    deletions.push(ruling.deletion);
    losses.push(
      `deletes ${name}`,
      ...(candidate.claimsInside ?? []).map((claim) => `deletes ${claim}, with its namespace`),
    );
  }
  notes.push(...losses);
  return { operations: deleteInStages(deletions, wait), notes, holds };
}
