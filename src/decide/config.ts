import { kindOf, type KubeObject } from '../fleet/objects.ts';
import { digestOf } from '../json.ts';
import { withoutEarlyVerdicts } from './findings.ts';
import type { Ledger } from './ledger.ts';
import type { Subject, WantedObject } from './observations.ts';
import { inTiers, type Operation } from './operations.ts';
import { decideWrites, type Writes } from './writes.ts';

/** Running one of these again would do its work again. */
export function runsOnce(object: KubeObject): boolean {
  return ['Job.batch', 'Pod'].includes(kindOf(object));
}

/** Applying a config entry, tier by tier, and the wait that follows. */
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
    inTiers(wanted, ({ object }) => object),
    'changes',
  );
  const objects = wanted.map(({ live, object }) => live ?? object);
  return { ...writes, wait: subject.policy.wait ? [{ type: 'wait', objects }] : [] };
}
