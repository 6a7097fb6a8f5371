import { causesAmong, type PassResult } from '../../decide/outcome.ts';
import { MISSED_REPORTS, staleness, type ClusterRecord } from '../cluster-record.ts';
import type { FleetRecord, ListedCluster } from '../fleet-record.ts';
import { needsUpgrade } from '../fleet-status.ts';

/** How far one cluster has come with the branch's head. */
export type Progress =
  | { readonly type: 'applied' | 'frozen' | 'waiting' | 'invalid' | 'silent' }
  /** With no items, the pass failed as a whole. */
  | { readonly type: 'failed'; readonly items: readonly string[] };

export interface Standing {
  readonly name: string;
  readonly progress: Progress;
  readonly isStale: boolean;
  readonly record: ClusterRecord | undefined;
}

export interface Circumstances {
  readonly fleet: Pick<FleetRecord, 'commit' | 'sweep'>;
  readonly sweepInterval: number;
  readonly now: number;
  /** Since when each agent that has never reported has been expected. */
  readonly expected: ReadonlyMap<string, number>;
}

export function standingOf(
  listed: ListedCluster,
  record: ClusterRecord | undefined,
  { fleet, sweepInterval, now, expected }: Circumstances,
): Standing {
  const { name, pull } = listed;
  // A new agent has as long for its first report as any other has for its next.
  const isSilent =
    record?.ended === undefined
      ? now - (expected.get(name) ?? now) > MISSED_REPORTS * sweepInterval
      : staleness(record, sweepInterval, now) !== undefined;
  const isStale = pull && isSilent;
  const progress: Progress = needsUpgrade(listed, record)
    ? { type: 'failed', items: ['an outdated agent'] }
    : progressOf(listed, record, fleet);
  return {
    name,
    record,
    isStale,
    progress: isStale && progress.type === 'waiting' ? { type: 'silent' } : progress,
  };
}

function progressOf(
  { digest, pull, due, commit: own }: ListedCluster,
  record: ClusterRecord | undefined,
  { commit, sweep }: Circumstances['fleet'],
): Progress {
  if (digest === undefined) return { type: 'invalid' };
  const result = record?.result;
  // The push compared it with the commit before, and found nothing to do.
  if (!result) return { type: due || pull ? 'waiting' : 'applied' };
  const isDone = result.status === 'converged' || result.status === 'skipped';
  const isSameSet = result.digest === digest;
  // An earlier commit's result counts if it was for the same desired set, and no pass has been asked for since.
  const counts = pull
    ? isSameSet
    : result.commit === (own ?? commit) || (isSameSet && isDone && (sweep || !due));
  return counts ? progressAfter(result) : { type: 'waiting' };
}

/** After a pass towards the commit that the cluster should have. */
export function progressAfter({ status, items }: PassResult): Progress {
  if (status === 'continue') return { type: 'waiting' };
  if (status === 'converged') return { type: 'applied' };
  if (status === 'skipped') return { type: 'frozen' };
  return { type: 'failed', items: status === 'error' ? [] : causesAmong(items).map(({ id }) => id) };
}
