import { describeProblem } from '../../fleet/problem.ts';
import type { Survey } from '../../notify/survey.ts';
import { NO_PASS_YET, staleness, type ClusterRecord } from '../cluster-record.ts';
import { problemOf, subjectOf, type FleetRecord, type ListedCluster } from '../fleet-record.ts';
import { needsUpgrade } from '../fleet-status.ts';
import { standingOf } from '../report/standing.ts';
import { sightingOf, type Setting } from './sighting.ts';

/** The fleet as the store has it. */
export function surveyOf(
  fleet: FleetRecord,
  records: ReadonlyMap<string, ClusterRecord>,
  sweepInterval: number,
  now: number,
): Survey {
  const clusters = fleet.clusters.map((listed) => {
    const { name, labels, pull, due } = listed;
    const record = records.get(name) ?? NO_PASS_YET;
    const problem = problemOf(fleet.problems, name);
    const { progress } = standingOf(listed, records.get(name), {
      fleet,
      sweepInterval,
      now,
      expected: new Map(),
    });
    const isAwaited = pull
      ? progress.type === 'waiting'
      : record.running || record.result?.status === 'continue' || (due && (record.passed ?? 0) < fleet.at);
    return sightingOf(
      {
        name,
        labels,
        pull,
        stage: fleet.stages?.find((stage) => stage.name === listed.stage),
        refusal: problem && { commit: fleet.commit, reason: describeProblem(problem) },
        agent: pull ? troubleOfAgent(listed, record, sweepInterval, now) : undefined,
        isAwaited: isAwaited && !problem,
      },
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

/** An agent that has never reported is being set up. */
function troubleOfAgent(
  listed: ListedCluster,
  record: ClusterRecord,
  sweepInterval: number,
  now: number,
): Setting['agent'] {
  const { ended, nextWithin = sweepInterval } = record;
  if (ended === undefined) return undefined;
  const silence = staleness(record, sweepInterval, now);
  if (silence !== undefined)
    return { state: 'stale', reason: silence.replace('stale: ', ''), since: ended + nextWithin };
  return needsUpgrade(listed, record)
    ? {
        state: 'outdated',
        reason: `it needs an upgrade, and keeps its last index until then: ${listed.needsAgent ?? ''}`,
        since: now,
      }
    : undefined;
}
