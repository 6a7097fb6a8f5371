import pLimit from 'p-limit';

import { describeDrift } from '../decide/drift-report.ts';
import type { ItemResult } from '../decide/outcome.ts';
import type { StageStatus, Standing } from '../decide/rollout/types.ts';
import { describeProblem } from '../fleet/problem.ts';
import type { ClusterStatus } from '../pass/status.ts';
import { inSeconds, lastSeen, staleness, takesIndex, type ClusterRecord } from './cluster-record.ts';
import type { FleetSnapshot } from './fleet-reader.ts';
import { problemOf, type FleetRecord, type ListedCluster } from './fleet-record.ts';
import type { Store } from './ports.ts';
import { publication } from './pull/publication.ts';
import { pullStanding, pushStanding } from './stages/known-standing.ts';

export interface FleetStatus {
  readonly version: 1;
  readonly fleet: string;
  readonly clusters: readonly (ClusterStatus &
    Pick<ListedCluster, 'labels'> & { readonly pull?: boolean; readonly standing?: Standing | undefined })[];
  readonly stages?: readonly StageStatus[] | undefined;
  readonly warnings?: readonly string[] | undefined;
}

/** The cluster's index has something that its agent, by its last report, does not know. */
export function needsUpgrade({ needsAgent }: ListedCluster, record: ClusterRecord | undefined): boolean {
  return !takesIndex(record, needsAgent === undefined ? 1 : 2);
}

/** The same for a cluster that the hub sweeps: one whole sweep has gone by without a look at it. */
function missedSweep(
  record: ClusterRecord | undefined,
  sweepInterval: number,
  now: number,
): string | undefined {
  const seen = record && record.result?.status !== 'skipped' ? lastSeen(record) : undefined;
  if (seen === undefined || now - seen <= 2 * sweepInterval) return undefined;
  return `stale: it has missed a sweep, and was last seen ${inSeconds(now - seen)} ago`;
}

/** The fleet as its last passes left it. A pull cluster has only what its agent confirmed. */
export function clusterStatuses(
  { fleet, records }: FleetSnapshot,
  sweepInterval: number,
  now: number,
): FleetStatus['clusters'] {
  return (fleet?.clusters ?? []).map((listed) => {
    const { name, labels, stage, pull } = listed;
    const record = records.get(name);
    const stale = (pull ? staleness : missedSweep)(record, sweepInterval, now);
    return { ...statusOf(listed, record, fleet, stale), labels, pull, stage };
  });
}

/** What keeps the hub from following the branch, and no cluster shows. */
export function repositoryWarnings(fleet: FleetRecord | undefined): string[] {
  if (!fleet) return ['The hub has not read the repository yet. If this stays, its log says why.'];
  const { fetchFailure, clusters, problems } = fleet;
  const unshown = clusters.length === 0 ? problems.slice(0, 1) : [];
  return [
    ...(fetchFailure ? [`The hub cannot read the branch, so no push rolls out: ${fetchFailure.reason}`] : []),
    ...unshown.map((problem) => `The repository is invalid: ${describeProblem(problem)}`),
  ];
}

/** The fleet's status, with what a command needs to go by the stages. */
export async function fleetStatus(
  store: Store,
  snapshot: FleetSnapshot,
  sweepInterval: number,
  now: number,
): Promise<FleetStatus> {
  const { fleet, records } = snapshot;
  const standingOf = async ({ name, pull }: ListedCluster): Promise<Standing> => {
    const known = { record: records.get(name), assignment: undefined, now };
    return pull
      ? pullStanding(known, (await publication(store, name).read())?.index, sweepInterval)
      : pushStanding(known, false);
  };
  const standings = await pLimit(32).map(fleet?.clusters ?? [], (listed) =>
    listed.stage === undefined ? undefined : standingOf(listed),
  );
  const clusters = clusterStatuses(snapshot, sweepInterval, now).map((status, index) => ({
    ...status,
    standing: standings[index],
  }));
  const warnings = repositoryWarnings(fleet);
  return {
    version: 1,
    fleet: fleet?.name ?? '',
    clusters,
    stages: fleet?.stages,
    ...(warnings.length > 0 && { warnings }),
  };
}

function statusOf(
  listed: ListedCluster,
  record: ClusterRecord | undefined,
  fleet: FleetRecord | undefined,
  stale: string | undefined,
): ClusterStatus {
  const result = record?.result;
  const problem = problemOf(fleet?.problems ?? [], listed.name);
  const invalid =
    problem && `commit ${fleet?.commit.slice(0, 7) ?? ''} is not applied: ${describeProblem(problem)}`;
  const isBehind =
    result?.digest !== listed.digest || record?.running === true || result?.status === 'continue';
  const waiting = listed.pull ? 'its agent has not confirmed the newest change' : 'a pass is due, or running';
  const standing = (item: ItemResult): ItemResult => {
    const {
      id,
      profile,
      chart,
      runningChart = chart,
      failedChart,
      revision,
      state,
      reason,
      suspension,
    } = item;
    const drift = record?.drift[id];
    return {
      id,
      profile,
      chart: runningChart || undefined,
      failedChart,
      revision,
      state,
      reason,
      suspension,
      drift,
      ...(drift && state === 'ready' && { state: 'drifted', reason: drift.map(describeDrift).join('; ') }),
    };
  };
  const seen = record && lastSeen(record);
  const failure = (result?.status === 'error' ? result.reason : undefined) ?? invalid;
  const upgrade = needsUpgrade(listed, record)
    ? `its agent needs an upgrade, and keeps its last index until then: ${listed.needsAgent ?? ''}`
    : undefined;
  return {
    cluster: listed.name,
    commit: result?.commit,
    digest: result?.digest,
    error: [stale, failure ?? upgrade].filter(Boolean).join('; ') || undefined,
    lastSeen: seen === undefined ? undefined : new Date(seen).toISOString(),
    stale: (stale !== undefined && record?.ended !== undefined) || undefined,
    note: isBehind ? waiting : result?.status === 'skipped' ? result.reason : undefined,
    items: (result?.items ?? []).filter((item) => item.state !== 'removed').map(standing),
  };
}
