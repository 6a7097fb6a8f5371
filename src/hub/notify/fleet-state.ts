import { describeProblem } from '../../fleet/problem.ts';
import type { FleetState } from '../../notify/fleet-state.ts';
import { inSeconds, MISSED_REPORTS, NO_PASS_YET, type ClusterRecord } from '../cluster-record.ts';
import { problemOf, subjectOf, type FleetRecord, type ListedCluster } from '../fleet-record.ts';
import { needsUpgrade } from '../fleet-status.ts';
import { clusterStateOf, type ClusterFacts } from './cluster-state.ts';

/** How long after a push an agent is awaited that has never reported. It may not be installed yet. */
const FIRST_REPORT = 2 * 60_000;

/** A git server that is away for a moment is no news. */
const FETCH_FAILING = 60_000;

/** The fleet as the store has it. */
export function fleetStateOf(
  fleet: FleetRecord,
  records: ReadonlyMap<string, ClusterRecord>,
  sweepInterval: number,
  now: number,
): FleetState {
  const { commit: head, stages, fetchFailure } = fleet;
  const fetchError =
    fetchFailure && now - fetchFailure.since >= FETCH_FAILING ? fetchFailure.reason : undefined;
  const recordOf = ({ name }: ListedCluster): ClusterRecord => records.get(name) ?? NO_PASS_YET;
  const reportsMissed = ({ ended = now, nextWithin = sweepInterval }: ClusterRecord): number =>
    (now - ended) / nextWithin;
  // Agents report out of step. So those that one cause has silenced are told of with the first that goes stale.
  const hasNewlyStale = fleet.clusters.some(
    (one) => one.pull && Math.floor(reportsMissed(recordOf(one))) === MISSED_REPORTS,
  );

  const agentOf = (listed: ListedCluster, record: ClusterRecord): ClusterFacts['agent'] => {
    if (reportsMissed(record) > MISSED_REPORTS - Number(hasNewlyStale))
      return { state: 'stale', reason: `it has been silent for ${inSeconds(now - (record.ended ?? now))}` };
    if (needsUpgrade(listed, record))
      return {
        state: 'outdated',
        reason: `it needs an upgrade, and keeps its last index until then: ${listed.needsAgent ?? ''}`,
      };
    return reportsMissed(record) > MISSED_REPORTS - 1 ? 'late' : undefined;
  };
  const awaitsPass = (
    { pull, due, digest, stage }: ListedCluster,
    { running, result, passed = 0 }: ClusterRecord,
  ): boolean => {
    if (running || result?.status === 'continue') return true;
    if (stages?.some(({ name, state }) => name === stage && state === 'rolling-out')) return true;
    if (!pull) return due && passed < fleet.at;
    return result ? result.digest !== digest : now - (fleet.heads?.[0]?.pushed ?? 0) < FIRST_REPORT;
  };

  const clusters = fleet.clusters.map((listed) => {
    const [record, problem] = [recordOf(listed), problemOf(fleet.problems, listed.name)];
    const agent = listed.pull ? agentOf(listed, record) : undefined;
    const isAwaited = !problem && !fetchFailure && !agent && awaitsPass(listed, record);
    return clusterStateOf(
      { ...listed, head, stages, fetchError, agent, isAwaited, refusal: problem && describeProblem(problem) },
      record,
    );
  });
  return {
    fleet: fleet.name ?? '',
    clusters,
    isPartial: false,
    began: fleet.at,
    subjectOf: (commit) => subjectOf(fleet, commit),
  };
}
