import { explain, hasCode } from '../../errors.ts';
import { sameJson } from '../../json.ts';
import { fleetRecord } from '../fleet-record.ts';
import type { Hub, Invocation } from '../hub.ts';
import type { JobOf } from '../jobs.ts';
import { withTimeLimit, type TimeLimit } from '../time-limit.ts';
import { driftIssue } from './drift-issue.ts';
import { publishIssue, publishStatuses } from './publish.ts';
import { NOTHING_REPORTED, reportRecord, withHead, type ReportRecord } from './report-record.ts';
import { refusesAll, rolloutStatus } from './rollout-status.ts';
import { advance, firstWaiting, readStandings } from './survey.ts';

// A survey reads every cluster's record, and is the only thing that writes to the forge. There is one for each
// push or sweep, and one when a rollout's last cluster is done. Other news gets a few spare ones, and then one
// a minute: so no cluster can hold up the others' drift, and a thousand passes cannot cause a thousand surveys.
const SPARE_SURVEYS = 6;
const PAUSE = 60_000;

const PUBLISHING: TimeLimit = {
  longest: 120_000,
  reserve: 5000,
  message: 'the forge did not answer in time',
};

/** Brings the head's status and the drift issue up to date. What the forge does not take waits for the next survey. */
export async function runReportJob(job: JobOf<'report'>, hub: Hub, invocation: Invocation): Promise<void> {
  const { forge, store, settings } = hub;
  const { log } = invocation;
  if (!forge) return;
  const now = Date.now();
  const stored = reportRecord(store);
  let record = (await stored.read()) ?? NOTHING_REPORTED;
  if (record.surveyed > job.queued && job.overtaken === undefined) {
    log.debug('a later report has covered it');
    return;
  }
  const fleet = await fleetRecord(store).read();
  if (!fleet) return;
  const save = async (change: Partial<ReportRecord>): Promise<void> => {
    if (sameJson(record, (record = { ...record, ...change }))) return;
    await stored.update(() => record);
  };
  await save(withHead(record, fleet.commit, job.overtaken));

  const expected = new Map(record.expected);
  const circumstances = { fleet, sweepInterval: settings.sweepInterval, now, expected };
  const isNewRound = record.round !== fleet.at;
  let isDue = isNewRound || now - record.surveyed >= PAUSE;
  if (!isDue && record.cursor !== undefined) {
    const cursor = await advance(store, fleet.clusters, record.cursor, circumstances);
    if (cursor === undefined) isDue = true;
    else await save({ cursor });
  }
  if (!isDue && record.spare === 0) {
    log.debug('left for the next survey');
    return;
  }

  const standings = await readStandings(store, fleet.clusters, circumstances);
  await withTimeLimit(invocation, PUBLISHING, async (signal) => {
    const outlet = { api: forge.api(signal), watched: settings, save };
    const putOff = (error: unknown): void => {
      if (!hasCode(error, 'forge', 'out-of-time')) throw error;
      log.error({ commit: fleet.commit }, explain(error));
    };
    await publishStatuses(record, rolloutStatus(fleet, standings), outlet, fleet.stages !== undefined).catch(
      putOff,
    );
    await publishIssue(record, driftIssue(fleet, standings, settings), outlet).catch(putOff);
  });
  // Only now: a job that dies before this point is run again in full.
  await save({
    round: fleet.at,
    surveyed: now,
    spare: isNewRound ? SPARE_SURVEYS : record.spare - (isDue ? 0 : 1),
    cursor: refusesAll(fleet) ? undefined : firstWaiting(standings),
    expected: fleet.clusters.flatMap(({ name, pull }, index) =>
      pull && !standings[index]?.record ? [[name, expected.get(name) ?? now]] : [],
    ),
  });
}
