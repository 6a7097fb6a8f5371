import { count, groupBy, someOf } from '../../collections.ts';
import type { StageStatus } from '../../decide/rollout/types.ts';
import { describeProblem } from '../../fleet/problem.ts';
import type { Status } from '../../forges/forge.ts';
import { detailOfStage, passedOf, stateOfStage } from '../../report/stage-text.ts';
import type { FleetRecord } from '../fleet-record.ts';
import type { Progress, Standing } from './standing.ts';

export const ROLLING_OUT: Status = { state: 'pending', description: 'Rolling out' };

export function refusesAll({
  problems,
}: Pick<FleetRecord, 'problems'>): FleetRecord['problems'][number] | undefined {
  return problems.find(({ clusters }) => clusters.length === 0);
}

/** One line for the whole fleet. While it is pending it changes only with a stage's state, so that it is seldom posted. */
export function rolloutStatus(
  fleet: Pick<FleetRecord, 'problems' | 'stages'>,
  standings: readonly Standing[],
): Status {
  const problem = refusesAll(fleet);
  if (problem) return { state: 'failure', description: `Not applied: ${describeProblem(problem)}` };
  const unfinished = stagesStatus(fleet.stages ?? []);
  if (unfinished) return unfinished;
  const named = (type: Progress['type']): string[] =>
    standings.flatMap(({ name, progress }) => (progress.type === type ? [name] : []));
  if (named('waiting').length > 0) return ROLLING_OUT;

  const failures = standings.flatMap(({ name, progress }) =>
    progress.type === 'failed'
      ? (progress.items.length > 0 ? progress.items : ['the pass']).map((what) => ({ what, name }))
      : [],
  );
  const some = (label: string, names: readonly string[]): string[] =>
    names.length > 0 ? [`${label} ${someOf(names, 2)}`] : [];
  const details = [
    ...[...groupBy(failures, ({ what }) => what)]
      .sort(([, a], [, b]) => b.length - a.length)
      .flatMap(([what, group]) =>
        some(
          `${what} on`,
          group.map(({ name }) => name),
        ),
      ),
    ...some('invalid for', named('invalid')),
    ...some(
      'stale:',
      standings.flatMap(({ name, isStale }) => (isStale ? [name] : [])),
    ),
    ...some('frozen:', named('frozen')),
  ];
  const [all, applied] = [count(standings.length, 'cluster'), named('applied').length];
  const failed = standings.length - applied - named('frozen').length;
  if (failed > 0)
    return { state: 'failure', description: `Failed on ${failed} of ${all}: ${details.join('; ')}` };
  const reached = applied === standings.length ? all : `${applied} of ${all}`;
  return { state: 'success', description: [`Up to date on ${reached}`, ...details].join('; ') };
}

/** Nothing once every stage has the head. It begins with the stage that the others wait for. */
function stagesStatus(stages: readonly StageStatus[]): Status | undefined {
  // An empty last stage holds nothing.
  const open = stages.filter(
    (stage) => stage.state !== 'up-to-date' && (stage.clusters > 0 || stage !== stages.at(-1)),
  );
  const first = open.find(({ state }) => state === 'halted') ?? open[0];
  if (!first) return undefined;
  const { name, commit, state } = first;
  const progress =
    state === 'rolling-out' ? [] : [`${passedOf(first)} passed`, detailOfStage(first)].filter(Boolean);
  const later = open.slice(open.indexOf(first) + 1).map((stage) => stage.name);
  const description = [
    `Stage ${name} is ${stateOfStage(first)}${commit ? ` at ${commit.slice(0, 7)}` : ''}`,
    ...progress,
    ...(later.length > 0 ? [`next: ${someOf(later, 2)}`] : []),
  ].join('; ');
  return { state: state === 'halted' ? 'failure' : 'pending', description };
}
