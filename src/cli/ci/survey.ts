import { sortedSet } from '../../collections.ts';
import type { Fleet } from '../../fleet/load-fleet.ts';
import { describeProblem } from '../../fleet/problem.ts';
import { stagesOf } from '../../fleet/stages.ts';
import type { Repository, Side } from '../../git/repository.ts';
import { NO_PASS_YET } from '../../hub/cluster-record.ts';
import { problemOf } from '../../hub/fleet-record.ts';
import { sightingOf } from '../../hub/notify/sighting.ts';
import { withPass } from '../../hub/record-pass.ts';
import type { Survey } from '../../notify/survey.ts';
import type { FleetPasses } from '../passes.ts';
import { isPull } from '../standings.ts';

export interface EndedRollout extends FleetPasses {
  readonly head: Side;
  readonly sweep: boolean;
  /** Why no pass was run, unless that is among the problems. */
  readonly failure: string | undefined;
}

/** The fleet as one job's passes leave it. */
export async function surveyAfter(
  ended: EndedRollout,
  fleet: Fleet,
  repository: Repository,
): Promise<Survey> {
  const { head, results, problems, stages, sweep, failure } = ended;
  const now = Date.now();
  const stageOf = new Map(
    stagesOf(fleet).flatMap(({ name, clusters }) =>
      clusters.map((one) => [one, stages?.find((stage) => stage.name === name)]),
    ),
  );
  const clusters = fleet.clusters
    .filter((cluster) => !isPull(cluster))
    .map((cluster) => {
      const { name, labels } = cluster;
      const result = results.find((one) => one.cluster === name);
      const problem = problemOf(problems, name);
      const reason = problem ? describeProblem(problem) : failure;
      const refusal = reason === undefined ? undefined : { commit: head.commit, reason };
      // Each job is a look of its own, so no trouble joins one that an earlier job has told.
      const record = result
        ? withPass({ ...NO_PASS_YET, ended: now }, { result, sweep, began: now }, now)
        : NO_PASS_YET;
      return {
        ...sightingOf(
          { name, labels, pull: false, stage: stageOf.get(cluster), refusal, isAwaited: false },
          record,
        ),
        isAwaited: false,
      };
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

/** The same fleet, with no cluster answering. */
export function outageIn(survey: Survey): Survey {
  const clusters = survey.clusters.map(({ name, labels }) => {
    const record = { ...NO_PASS_YET, result: { cluster: name, status: 'error', items: [] } } as const;
    return {
      ...sightingOf(
        { name, labels, pull: false, stage: undefined, refusal: undefined, isAwaited: false },
        record,
      ),
      isOver: () => false,
    };
  });
  return { ...survey, clusters };
}
