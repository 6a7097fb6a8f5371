import * as z from 'zod';

import { causesAmong, isTrouble, type ItemResult } from './outcome.ts';

// A cluster's log of the desired sets that it has had, newest first, each once. It is kept in the ledger, and is
// all that a rollout knows of the cluster. Times are in milliseconds, by the API server's clock.

const loggedSet = z.object({
  /** See `contentsOf`. */
  contents: z.string().max(100),
  /** The last commit that the cluster had it from. */
  commit: z.string().regex(/^\w{1,64}$/),
  /** When it got that commit. */
  began: z.number().optional(),
  /** As it is now, or as it was when the cluster left the set. */
  state: z.enum(['changing', 'converged', 'failed']),
  reason: z.string().max(1000).optional(),
  /** Since when it has been converged and healthy. */
  since: z.number().optional(),
  /** The longest that it has been seen to stay so. Absent if it never converged. */
  soaked: z.number().optional(),
  left: z.number().optional(),
  /** The releases that are suspended or overridden. */
  setAside: z.array(z.string().max(200)).readonly().optional(),
  /** The cluster got it out of turn, by a revert or `--skip-stages`. */
  isAhead: z.boolean().optional(),
});
export const setLogSchema = z.array(loggedSet).max(100).readonly();
export type LoggedSet = z.output<typeof loggedSet>;
export type SetLog = readonly LoggedSet[];

/** What a pass is told of its cluster's stage. */
export const stagingSchema = z.object({ soak: z.number().optional(), isAhead: z.boolean().optional() });
export type Staging = z.output<typeof stagingSchema>;

const SETS_KEPT = 30;
const REVERT_SETS = 3;
const REVERT_WITHIN = 7 * 24 * 3_600_000;
const LONGEST_REASON = 200;

/** The log once a pass has taken in a set. */
export function beginSet(
  log: SetLog,
  { contents, commit, isAhead }: Pick<LoggedSet, 'contents' | 'commit' | 'isAhead'>,
  now: number,
): SetLog {
  const [current, ...earlier] = log;
  if (current?.contents === contents)
    return [current.commit === commit ? current : { ...current, commit, began: now, isAhead }, ...earlier];

  const known = earlier.find((set) => set.contents === contents);
  // A soak with releases set aside says nothing of them.
  const soaked = known?.setAside && known.soaked !== undefined ? 0 : known?.soaked;
  const left = (current ? [{ ...current, since: undefined, left: now }, ...earlier] : []).filter(
    (set) => set.contents !== contents,
  );
  // However many commits fail, there is a way back.
  const converged = lastConverged(left);
  const kept = left.filter((set, index) => index < SETS_KEPT || converged.includes(set));
  return [{ contents, commit, began: now, state: 'changing', soaked, isAhead }, ...kept];
}

/** The log once a pass has its results. */
export function endSet(log: SetLog, items: readonly ItemResult[], now: number): SetLog {
  const [begun, ...earlier] = log;
  if (!begun) return log;
  const hasResumed = items.some(
    ({ id, action }) => (action === 'install' || action === 'upgrade') && begun.setAside?.includes(id),
  );
  const current = hasResumed ? { ...begun, since: undefined, soaked: 0 } : begun;

  const [cause] = causesAmong(items.filter(({ state }) => state !== 'pending'));
  if (cause) {
    const verb = cause.state === 'failed' || cause.state === 'stalled' ? 'has' : 'is';
    return failSet([current, ...earlier], `${cause.id} ${verb} ${cause.state}`);
  }
  if (items.some(isTrouble)) return reopenSet([current, ...earlier]);

  const setAside = items.flatMap(({ id, state }) =>
    state === 'suspended' || state === 'overridden' ? id : [],
  );
  const { since = now, soaked = 0 } = current;
  const converged = { state: 'converged', reason: undefined, since, soaked } as const;
  return [{ ...current, ...converged, setAside: setAside.length > 0 ? setAside : undefined }, ...earlier];
}

/** The log while there is work on the current set. A failure stands while it is tried again. */
export function reopenSet(log: SetLog): SetLog {
  const [current, ...earlier] = log;
  return current?.state === 'converged' ? [{ ...current, state: 'changing' }, ...earlier] : log;
}

export function isSoaking([current]: SetLog, soak = 0): boolean {
  return current?.state === 'converged' && (current.soaked ?? 0) < soak;
}

/** When the cluster's health is to be looked at for the last time. */
export function soakEnd(log: SetLog, soak = 0): number | undefined {
  const since = log[0]?.since;
  return since !== undefined && isSoaking(log, soak) ? since + soak : undefined;
}

/** The log once a soaking cluster's health has been looked at. */
export function noteHealth(log: SetLog, unhealthy: string | undefined, now: number): SetLog {
  const [current, ...earlier] = log;
  if (!current || unhealthy !== undefined) return failSet(log, unhealthy ?? '');
  const { since = now, soaked = 0 } = current;
  return [{ ...current, soaked: Math.max(soaked, now - since) }, ...earlier];
}

export function failSet([current, ...earlier]: SetLog, reason: string): SetLog {
  const failure = { state: 'failed', reason: reason.slice(0, LONGEST_REASON), since: undefined } as const;
  return current ? [{ ...current, ...failure }, ...earlier] : [];
}

/** The sets to which going back is a revert. */
export function revertTargets([, ...earlier]: SetLog, now: number): LoggedSet[] {
  return lastConverged(earlier).filter(({ left = 0 }) => now - left <= REVERT_WITHIN);
}

/** As far as a revert reaches. */
export function lastConverged(sets: SetLog): LoggedSet[] {
  return sets.filter(({ soaked }) => soaked !== undefined).slice(0, REVERT_SETS);
}

/** The log by another clock, which is `offset` ahead of the one that it was written by. */
export function shifted(log: SetLog, offset: number): SetLog {
  const shift = (time: number | undefined): number | undefined => time && time + offset;
  return log.map((set) => ({
    ...set,
    began: shift(set.began),
    since: shift(set.since),
    left: shift(set.left),
  }));
}
