import { FermataError } from '../../errors.ts';
import { ForgeError } from '../../forges/failure.ts';
import type { PlanTask } from '../../forges/runner.ts';
import { planMerge } from '../../hub/plan/plan-merge.ts';
import { publishPlan, readProposal } from '../../hub/plan/publish-plan.ts';
import { verdictOf } from '../../hub/plan/verdict.ts';
import { planLines } from '../../report/plan-text.ts';
import { EXIT, printResult, type ExitCode, type Output } from '../console.ts';
import { toolsFor } from '../tools.ts';
import type { CiJob } from './job.ts';

/** Plans a pull request or a merge group, and posts the comment and the check. It reaches no cluster. */
export async function runPlanTask(task: PlanTask, job: CiJob, output: Output): Promise<ExitCode> {
  const { host, runner, repository, watched } = job;
  const { subject, commit } = task;
  const planned = await planMerge(
    task,
    { repository, branch: watched.branch, tools: toolsFor(host.env) },
    host,
  );
  const verdict = verdictOf(planned, commit, watched);

  const onRefusal = (error: unknown): void =>
    task.isFork && error instanceof ForgeError && error.status === 403
      ? job.note("A fork's job has a read-only token, so not all could be posted.")
      : job.noteRefusal(error);
  await job.post(async (api) => {
    const isCurrent = async (): Promise<boolean> =>
      (await readProposal(api, subject, watched))?.commit === commit;
    const check = { commit: task.checked ?? commit, delivery: runner.jobId ?? '', url: runner.jobUrl };
    if (!(await publishPlan(api, watched, { ...check, subject, verdict, isCurrent, onRefusal })))
      job.note('The request has changed since this job began, so this plan is not posted.');
  }, onRefusal);
  await job.writeSummary(verdict.summary);

  if (planned.type === 'failed') throw planned.retry ?? new FermataError('invalid-repository', planned.why);
  printResult(host, output, planned.plan, (paint) => planLines(planned.plan, paint));
  if (planned.plan.problems.length > 0) return EXIT.invalid;
  return verdict.conclusion === 'failure' ? EXIT.trouble : EXIT.done;
}
