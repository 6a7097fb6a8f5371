import { count } from '../collections.ts';
import { explain } from '../errors.ts';
import { describeProblem, reportProblems } from '../fleet/problem.ts';
import { hasStages } from '../fleet/stages.ts';
import { detailOfStage, stateOfStage } from '../report/stage-text.ts';
import { setWake } from './alarm-clock.ts';
import { fleetRecord, headsWith, type FleetRecord } from './fleet-record.ts';
import type { Hub, Invocation } from './hub.ts';
import { envelope, type JobOf } from './jobs.ts';
import { publication } from './pull/publication.ts';
import { Publisher } from './pull/publisher.ts';
import { requestNotices, requestReport } from './request-report.ts';
import { surveyAll, type Round, type Survey } from './round.ts';
import { rolloutRecord } from './stages/rollout-record.ts';
import { surveyStages } from './stages/staged-survey.ts';
import { tidyStore } from './tidy-store.ts';

type RoundJob = JobOf<'push' | 'sweep' | 'advance'>;

/** A push, a sweep or a rollout's advance: reads the branch's head, and asks for a pass on each cluster that needs one. */
export async function runRound(job: RoundJob, hub: Hub, invocation: Invocation): Promise<void> {
  const record = fleetRecord(hub.store);
  const last = await record.read();
  const sweep = job.type === 'sweep';
  const reports = hub.forge !== undefined;
  const overtakenBy = (head: string): string | undefined =>
    job.type === 'push' && job.after !== head ? job.after : undefined;
  if (last && last.at > job.queued && (last.sweep || !sweep)) {
    invocation.log.debug('a later round has covered it');
    const overtaken = overtakenBy(last.commit);
    if (reports && overtaken) await requestReport(hub.queue, invocation.log, job.delivery, overtaken);
    return;
  }

  const at = Date.now();
  // A push onto the last head is nearly always the new one, so it is fetched while the server is asked.
  if (job.type === 'push' && job.after && last && job.before === last.commit)
    hub.repository.at(job.after).catch(() => undefined);
  const { commit, reading } = await hub.head().catch(async (error: unknown) => {
    if (last && !invocation.signal.aborted) {
      const fetchFailure = { since: last.fetchFailure?.since ?? at, reason: explain(error).slice(0, 2000) };
      await record.update(() => ({ ...last, fetchFailure }));
      if (last.notifications) await requestNotices(hub.queue, invocation.log, job.delivery);
    }
    throw error;
  });
  const log = invocation.log.child({ commit });
  let round: FleetRecord;
  if (reading.valid) {
    const base = last?.handled ?? (job.type === 'push' ? job.before : undefined);
    // An advance that finds a new head stands in for its webhook, which may be late or lost.
    const kind = job.type === 'advance' && last?.commit !== commit ? 'push' : job.type;
    const { clusters, refusals, stages } = await survey(
      { kind, at, fleet: reading.fleet, commit, base, last },
      hub,
      {
        ...invocation,
        log,
      },
    );
    const { notifications } = reading.fleet.spec;
    const passes = clusters.filter(({ due, pull }) => due && !pull);
    await hub.queue.send(
      passes.map(({ name }) => ({
        ...envelope(job.delivery),
        type: 'pass',
        cluster: name,
        sweep,
        head: sweep ? undefined : commit,
        hops: 0,
        idleHops: 0,
      })),
    );
    log[kind === 'advance' && passes.length === 0 ? 'debug' : 'info'](
      `asked for a pass on ${passes.length} of ${count(clusters.length, 'cluster')}`,
    );
    round = {
      version: 1,
      commit,
      at,
      sweep,
      handled: commit,
      name: reading.fleet.name,
      clusters,
      stages,
      notifications: notifications.length > 0 ? notifications : undefined,
      problems: reportProblems([], refusals),
    };
  } else {
    const clusters = (last?.clusters ?? []).map((cluster) => ({ ...cluster, due: false }));
    round = {
      ...last,
      version: 1,
      commit,
      at,
      sweep,
      clusters,
      problems: reportProblems(reading.problems, []),
    };
    if (last?.stages) await setWake(hub.store, 'advance', undefined);
    log.error("the branch's head is invalid, so nothing is written");
  }
  for (const problem of round.problems) log.error({ clusters: problem.clusters }, describeProblem(problem));
  const subject = (await hub.repository.links(commit))?.subject ?? '';
  const heads = headsWith(last?.heads ?? [], { commit, subject, pushed: job.queued });
  // Only now: a job that dies before this point is run again in full.
  await record.update(() => ({ ...round, reports, heads, fetchFailure: undefined }));
  if (round.notifications ?? last?.notifications) await requestNotices(hub.queue, log, job.delivery);
  if (reports) await requestReport(hub.queue, log, job.delivery, overtakenBy(commit));
  if (sweep && reading.valid) await tidyStore(hub.store, round.clusters);
}

async function survey(round: Omit<Round, 'publisher'>, hub: Hub, invocation: Invocation): Promise<Survey> {
  const { kind, fleet, last } = round;
  const { log } = invocation;
  const origin = await hub.repository.whereabouts();
  const publisher = new Publisher(hub.store, { origin, last, verify: kind === 'sweep', log });
  const surveyed: Survey = await (hasStages(fleet) ? surveyStages : surveyAll)(
    { ...round, publisher },
    hub,
    invocation,
  );
  if (last?.stages && !surveyed.stages)
    await Promise.all([rolloutRecord(hub.store).delete(), setWake(hub.store, 'advance', undefined)]);
  for (const stage of surveyed.stages ?? []) {
    const old = last?.stages?.find(({ name }) => name === stage.name);
    if (old?.state === stage.state && old.commit === stage.commit) continue;
    const news = [`stage ${stage.name} is ${stateOfStage(stage)}`, detailOfStage(stage)]
      .filter(Boolean)
      .join(': ');
    log[stage.state === 'halted' ? 'warn' : 'info']({ stage: stage.name, stageCommit: stage.commit }, news);
  }

  const pulling = new Set(surveyed.clusters.flatMap(({ name, pull }) => (pull ? [name] : [])));
  // A cluster that has left the fleet or pull mode loses its token.
  for (const { name, pull } of last?.clusters ?? [])
    if (pull && !pulling.has(name)) await publication(hub.store, name).delete();
  return surveyed;
}
