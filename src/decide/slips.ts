import type { Removal } from './guards.ts';
import { entryOf, type Ledger } from './ledger.ts';

// A slip is a mistake in git, such as a mistyped label. The guards hold the removal of what the cluster has. But the slip
// also hides what earlier commits added and the cluster has yet to get, which may be the new owner of dropped objects.

/** A release or config entry whose removal, or that of its objects, is held as a possible slip. */
export interface HeldSlip {
  readonly id: string;
  /** The generation in which the cluster learnt of it. */
  readonly since: number;
  readonly droppedIn: string | undefined;
  /** Whether other commits came before it that the cluster never saw. */
  readonly followsUnseen: boolean;
}

export function heldSlips(ledger: Ledger, removals: ReadonlyMap<string, Removal>): HeldSlip[] {
  const slips = [...removals].flatMap(([key, removal]) => {
    const id = ledger.objects[key]?.entry ?? key;
    const entry = entryOf(ledger, id);
    if (!entry || removal.type !== 'hold' || !removal.mayBeSlip) return [];
    const { trace, mark } = (ledger.objects[key] ?? entry).listed ?? {};
    const [since, droppedIn] = [entry.removal?.since ?? entry.changedIn, trace?.droppedIn];
    return [
      [
        `${id} ${droppedIn ?? ''}`,
        { id, since, droppedIn, followsUnseen: trace?.last?.commit !== mark?.commit },
      ] as const,
    ];
  });
  return [...new Map(slips).values()];
}

/** A slip that came after an object was dropped in generation `since`, by the commit `droppedIn` if that is known. */
export function slipAfter(
  slips: readonly HeldSlip[],
  since: number,
  droppedIn: string | undefined,
): HeldSlip | undefined {
  return slips.find(
    (slip) =>
      (droppedIn === undefined || droppedIn !== slip.droppedIn) &&
      (since < slip.since || (since === slip.since && slip.followsUnseen)),
  );
}
