import type { Index } from '../../agent/protocol.ts';
import type { Standing } from '../../decide/rollout/types.ts';
import { beginSet, failSet, reopenSet, type SetLog } from '../../decide/set-log.ts';
import { contentsOf } from '../../fleet/desired-set.ts';
import { MISSED_REPORTS, staleness, takesIndex, type ClusterRecord } from '../cluster-record.ts';
import type { Assignment } from './rollout-record.ts';

// What the hub knows of a cluster: what it last reported, and where it has been sent since.

export interface Records {
  readonly record: ClusterRecord | undefined;
  readonly assignment: Assignment | undefined;
  readonly now: number;
}

/** Whether the pass that was last asked for has yet to end. */
export function isAwaited({ record, assignment }: Omit<Records, 'now'>): boolean {
  const asked = assignment?.asked;
  return asked !== undefined && ((record?.passed ?? 0) < asked || record?.result?.status === 'continue');
}

/** With `isRetried`, a cluster whose last pass failed is about to get another. */
export function pushStanding({ record, assignment, now }: Records, isRetried: boolean): Standing {
  const awaited = isAwaited({ record, assignment });
  const { commit, contents, isAhead } = assignment ?? {};
  if (record?.isUnreached && !isRetried && !awaited)
    return { type: 'unreachable', reason: record.result?.reason ?? 'its pass failed' };
  if (!record?.sets || record.isUnreached) return { type: 'unknown' };
  if (commit === undefined) return { type: 'known', sets: record.sets };
  if (!awaited || contents === undefined) {
    const [current, ...earlier] = record.sets;
    const isThere =
      current && current.contents === assignment?.same && assignment.from.includes(current.commit);
    return { type: 'known', sets: isThere ? [{ ...current, commit, isAhead }, ...earlier] : record.sets };
  }
  // Sent back to the set that it last reported, it may be anywhere between.
  return { type: 'known', sets: reopenSet(beginSet(record.sets, { commit, contents, isAhead }, now)) };
}

/** `index` is what the hub has published for it. */
export function pullStanding(
  { record, assignment, now }: Records,
  index: Index | undefined,
  sweepInterval: number,
): Standing {
  const isNew = record?.ended === undefined;
  const isOverdue = now - (assignment?.expected ?? now) > MISSED_REPORTS * sweepInterval;
  const stale = staleness(record, sweepInterval, now);
  const silence = !isNew || isOverdue ? stale : undefined;
  const failure = record?.isUnreached ? (record.result?.reason ?? 'its pass failed') : undefined;
  if (!index) {
    if ((silence ?? failure) !== undefined) return { type: 'unreachable', reason: silence ?? failure };
    return record?.sets
      ? { type: 'known', sets: record.sets }
      : { type: 'unknown', reason: 'its agent has not reported yet' };
  }
  const sent = { commit: index.commit, contents: contentsOf(index.set), isAhead: index.staging?.isAhead };
  const sets: SetLog = beginSet(record?.sets ?? [], sent, now);
  if (silence !== undefined) return { type: 'unreachable', reason: silence, sets };
  // The index may be the cause, so these count as its failure, which the next commit may mend.
  if (!takesIndex(record, index.version))
    return { type: 'known', sets: failSet(sets, 'its agent needs an upgrade') };
  const isOfIndex = record?.result?.digest === index.set.digest;
  return { type: 'known', sets: failure !== undefined && isOfIndex ? failSet(sets, failure) : sets };
}
