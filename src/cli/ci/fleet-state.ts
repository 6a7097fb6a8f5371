import { sortedSet } from '../../collections.ts';
import type { Cluster, Fleet } from '../../fleet/load-fleet.ts';
import { describeProblem } from '../../fleet/problem.ts';
import { stagesOf } from '../../fleet/stages.ts';
import type { Repository, Side } from '../../git/repository.ts';
import { NO_PASS_YET } from '../../hub/cluster-record.ts';
import { problemOf } from '../../hub/fleet-record.ts';
import { clusterStateOf, type ClusterFacts } from '../../hub/notify/cluster-state.ts';
import { withPass, type EndedPass } from '../../hub/record-pass.ts';
import type { ClusterState, FleetState } from '../../notify/fleet-state.ts';
import type { FleetPasses } from '../passes.ts';
import { isPull } from '../standings.ts';

export interface EndedRollout extends FleetPasses {
  readonly head: Side;
  readonly sweep: boolean;
  /** Why no pass was run, unless that is among the problems. */
  readonly failure: string | undefined;
}

/** The fleet as one job's passes leave it. */
export async function fleetStateAfter(
  ended: EndedRollout,
  fleet: Fleet,
  repository: Repository,
): Promise<FleetState> {
  const { head, results, problems, stages, sweep, failure } = ended;
  const stageOf = new Map(
    stagesOf(fleet).flatMap(({ name, clusters }) => clusters.map((one) => [one, name])),
  );
  const clusters = fleet.clusters
    .filter((cluster) => !isPull(cluster))
    .map((cluster) => {
      const result = results.find((one) => one.cluster === cluster.name);
      const problem = problemOf(problems, cluster.name);
      const facts = {
        stage: stageOf.get(cluster),
        stages,
        refusal: problem ? describeProblem(problem) : failure,
      };
      return stateAfter(cluster, head.commit, result && { result, sweep, began: Date.now() }, facts);
    });
  const commits = sortedSet([
    head.commit,
    ...[...results, ...(stages ?? [])].flatMap(({ commit }) => commit ?? []),
  ]);
  const subjects = new Map(
    await Promise.all(
      commits.map(async (commit) => [commit, (await repository.links(commit))?.subject] as const),
    ),
  );
  return {
    fleet: fleet.name,
    clusters,
    isPartial: results.length === 0,
    began: 0,
    subjectOf: (commit) => subjects.get(commit),
  };
}

/** The same fleet, as a job saw it that could reach no cluster. */
export function outageIn(state: FleetState, fleet: Fleet): FleetState {
  const clusters = fleet.clusters.filter(getsPasses).map((cluster) => {
    const result = { cluster: cluster.name, status: 'error', items: [] } as const;
    return {
      ...stateAfter(cluster, '', { result, sweep: false, began: Date.now() }),
      endOf: () => undefined,
    };
  });
  return { ...state, clusters, isPartial: true };
}

export function getsPasses(cluster: Cluster): boolean {
  return !isPull(cluster) && !cluster.spec.suspend;
}

function stateAfter(
  { name, labels }: Cluster,
  head: string,
  pass: EndedPass | undefined,
  more?: Partial<ClusterFacts>,
): ClusterState {
  const record = pass ? withPass(NO_PASS_YET, pass, Date.now()) : NO_PASS_YET;
  const state = clusterStateOf({ name, labels, head, pull: false, isAwaited: false, ...more }, record);
  // Every job looks at every cluster, so what it finds anew was not there at the last.
  return { ...state, troubles: state.troubles.map(({ endedBefore, ...trouble }) => trouble) };
}
