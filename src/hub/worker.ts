import type { Hub, Invocation } from './hub.ts';
import type { Job } from './jobs.ts';
import { runNotifyJob } from './notify/notify-job.ts';
import { runPassJob } from './pass-job.ts';
import { runPlanJob } from './plan/plan-job.ts';
import { runRecheckJob } from './plan/recheck-job.ts';
import { runReportJob } from './report/report-job.ts';
import { runRound } from './round-job.ts';

/** Runs one job. It throws only if running it again might help. */
export async function handleJob(job: Job, hub: Hub, invocation: Invocation): Promise<void> {
  const logged = { ...invocation, log: invocation.log.child({ delivery: job.delivery, job: job.type }) };
  switch (job.type) {
    case 'push':
    case 'sweep':
    case 'advance':
      return runRound(job, hub, logged);
    case 'pass':
      return runPassJob(job, hub, logged);
    case 'plan':
      return runPlanJob(job, hub, logged);
    case 'recheck':
      return runRecheckJob(job, hub, logged);
    case 'report':
      return runReportJob(job, hub, logged);
    case 'notify':
      return runNotifyJob(job, hub, logged);
  }
}
