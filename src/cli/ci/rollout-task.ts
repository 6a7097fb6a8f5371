import { explain } from '../../errors.ts';
import type { Fleet } from '../../fleet/load-fleet.ts';
import { Refused } from '../../fleet/problem.ts';
import { hasStages } from '../../fleet/stages.ts';
import type { Status } from '../../forges/forge.ts';
import type { RolloutTask } from '../../forges/runner.ts';
import type { Side } from '../../git/repository.ts';
import { driftIssue } from '../../hub/report/drift-issue.ts';
import { rolloutStatus } from '../../hub/report/rollout-status.ts';
import { rolloutMarkdown } from '../../report/rollout-markdown.ts';
import { shortCommit } from '../../report/terminal.ts';
import { reportPasses } from '../commands/apply.ts';
import type { ExitCode, Output } from '../console.ts';
import { requireFleet } from '../fleet-options.ts';
import { followedBy, runPasses, type FleetPasses } from '../passes.ts';
import { runStagedPasses, type StageOptions } from '../staged-passes.ts';
import { isPull } from '../standings.ts';
import { awaitPush, watchHead } from './head-watch.ts';
import type { CiJob } from './job.ts';
import { notify } from './notify.ts';
import { postIssue, postPending, postResult, standingsAfter } from './rollout-reports.ts';

export interface RolloutOptions extends StageOptions {
  readonly output: Output;
}

/** How often a job starts over. Whatever is left then, the job of the last push finishes. */
const MOST_ROUNDS = 20;

/**
 * A push or a sweep. It goes to the branch's head, whichever commit the job was started for, and every cluster gets a
 * pass, since the jobs of earlier pushes may never have run.
 */
export async function runRolloutTask(
  { after, before }: RolloutTask,
  job: CiJob,
  options: RolloutOptions,
): Promise<ExitCode> {
  const { host, repository, watched } = job;
  if (after !== undefined) await awaitPush(after, job);
  const seen = new Set(after === undefined ? [] : [after]);
  let earlier: FleetPasses | undefined;
  for (let round = 1; ; round++) {
    const head = await repository.at(`refs/heads/${watched.branch}`);
    const { commit } = head;
    const overtaken = [...seen.add(commit)].filter((one) => one !== commit);
    // The rollout does not wait for the forge.
    const pending = postPending(job, commit);
    const report = async (status: Status, passes: FleetPasses, failure?: string): Promise<void> => {
      const from = overtaken.map(shortCommit).join(', ');
      if (from)
        job.note(`${watched.branch} has moved on from ${from}, so this job went to ${shortCommit(commit)}.`);
      await pending;
      await postResult(job, { commit, status, overtaken, before, isStaged: passes.stages !== undefined });
      await notify(job, { ...passes, head, failure, sweep: options.sweep === true });
      const result = host.signal.aborted ? 'Cancelled. The next job goes on from here' : status.description;
      await job.writeSummary(rolloutMarkdown(`${shortCommit(commit)}: ${result}`, passes));
    };

    const { fleet, isCutShort, ...ran } = await runRound(head, job, options).catch(async (error: unknown) => {
      const problems = error instanceof Refused ? error.problems : [];
      const status: Status = problems.some(({ clusters }) => clusters.length === 0)
        ? rolloutStatus({ problems }, [])
        : { state: 'failure', description: `Not applied: ${explain(error)}` };
      await report(status, { results: [], problems }, problems.length > 0 ? undefined : explain(error));
      throw error;
    });
    const done = new Map(earlier?.results.map((result) => [result.cluster, result]));
    const passes = { ...ran, results: ran.results.map((one) => followedBy(done.get(one.cluster), one)) };
    if (isCutShort && round < MOST_ROUNDS && !host.signal.aborted) {
      earlier = passes;
      await pending;
      continue;
    }

    const standings = standingsAfter(passes, options.sweep === true);
    if (options.sweep) await postIssue(job, driftIssue({ ...passes, name: fleet.name }, standings, watched));
    await report(rolloutStatus(passes, standings), passes);
    return reportPasses(passes, commit, options, host);
  }
}

/** Passes towards one head, which stop if the branch moves on. */
async function runRound(
  head: Side,
  job: CiJob,
  options: RolloutOptions,
): Promise<FleetPasses & { fleet: Fleet; isCutShort: boolean }> {
  const { host, repository, watched } = job;
  const fleet = await requireFleet(head);
  const pulling = new Set(fleet.clusters.filter(isPull).map(({ name }) => name));
  if (pulling.size > 0) job.note('Clusters in pull mode are left to their hub.');
  const watch = watchHead(repository, watched.branch, head.commit);
  const source = { repository, commit: head.commit, fleet, watch };
  const passes = await (hasStages(fleet) ? runStagedPasses : runPasses)(
    host,
    source,
    fleet.clusters,
    options,
  );
  const results = passes.results.filter(({ cluster }) => !pulling.has(cluster));
  const isCutShort =
    results.some(({ status }) => status === 'continue') ||
    (options.waitStages === true && (await watch.hasNewerCommit()));
  return { ...passes, results, fleet, isCutShort };
}
