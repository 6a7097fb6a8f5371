import { otherBranch } from '../../forges/events.ts';
import { CiJob, type JobOptions } from '../ci/job.ts';
import { runPlanTask } from '../ci/plan-task.ts';
import { runRolloutTask, type RolloutOptions } from '../ci/rollout-task.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';

export type CiOptions = JobOptions & RolloutOptions;

/** Does what a hub would do for the event that started this job. */
export async function ci(options: CiOptions, host: Host): Promise<ExitCode> {
  const job = await CiJob.open(options, host);
  try {
    const task = await job.runner.readTask(job.watched);
    if (task.type === 'plan') return await runPlanTask(task, job, options.output);
    if (task.type !== 'ignored')
      return await runRolloutTask(task, job, { ...options, sweep: task.type === 'sweep' });
    const isOfBranch = task.why === otherBranch(job.watched).why;
    printResult(host, options.output, { ignored: task.why }, (paint) => [
      paint('plain', `Nothing to do: ${task.why}.`),
      ...(isOfBranch ? [paint('dim', 'To follow another branch, set FERMATA_BRANCH.')] : []),
    ]);
    return EXIT.done;
  } finally {
    await job.repository.close();
  }
}
