import { isConfigId } from '../fleet/desired-set.ts';
import { keyOf } from '../fleet/objects.ts';
import { entryOf, forget, isUnsettled, shortUid, type Ledger } from './ledger.ts';
import { isAdopted, isKept } from './marks.ts';
import type { Subject, WantedObject } from './observations.ts';
import { relisted, type Lister } from './relist.ts';
import { transition } from './states.ts';
import type { Takeover } from './writes.ts';

// What the ledger must know of objects before they are written, so that no crash leaves one unaccounted for.

/** From here on the taker answers for each object. */
export function noteTakeovers(ledger: Ledger, { id, policy }: Subject, takeovers: readonly Takeover[]): void {
  for (const { live, object, from } of takeovers) {
    const key = keyOf(live);
    if (from !== undefined) doubtGiver(ledger, from);
    forget(isConfigId(id) ? ledger.leftovers : ledger.objects, key);
    if (isConfigId(id)) continue;
    ledger.leftovers[key] = {
      release: id,
      uid: live.metadata.uid ?? '',
      droppedIn: ledger.generation,
      isKept: isKept(object),
      allowDelete: policy.allowDelete,
      unlisted: true,
      taken: true,
      adopted: isAdopted(object) || undefined,
    };
  }
}

export function noteLeftovers(ledger: Ledger, leftovers: Ledger['leftovers']): void {
  for (const [key, leftover] of Object.entries(leftovers)) {
    // Another release may have taken it while this one was deciding.
    const known = ledger.leftovers[key];
    const isTaken = known?.taken === true && known.release !== leftover.release;
    if (!isTaken && !ledger.objects[key]) ledger.leftovers[key] = leftover;
  }
}

export function noteInventory(
  ledger: Ledger,
  id: string,
  wanted: readonly WantedObject[],
  lister: Lister,
): void {
  for (const object of Object.values(ledger.objects)) if (object.entry === id) object.dropped = true;
  for (const { key, live, object } of wanted) {
    const known = ledger.objects[key];
    if (known && known.entry !== id) doubtGiver(ledger, known.entry);
    const uid = shortUid(live?.metadata.uid) ?? known?.uid;
    const listed = relisted(lister, key, known?.listed, id);
    ledger.objects[key] = {
      entry: id,
      uid,
      adopted: isAdopted(object) || undefined,
      ran: known?.ran,
      listed,
    };
  }
}

/** A giver that has not caught up is applied again even if the commit is reverted, to get its object back. */
function doubtGiver(ledger: Ledger, id: string): void {
  const giver = entryOf(ledger, id);
  if (!giver) return;
  const isOnItsWay = giver.state.type === 'deploying' && giver.state.attempt.generation >= giver.changedIn;
  if (giver.removal ?? (isUnsettled(giver) && !isOnItsWay)) transition(giver, { type: 'doubted' });
}
