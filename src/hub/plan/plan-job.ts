import { explain } from '../../errors.ts';
import { isLasting } from '../../forges/failure.ts';
import type { ForgeApi } from '../../forges/forge.ts';
import { capabilitiesRecord } from '../cluster-record.ts';
import type { Hub, Invocation } from '../hub.ts';
import { envelope, type JobOf } from '../jobs.ts';
import { withTimeLimit, type TimeLimit } from '../time-limit.ts';
import { planMerge, type Planner } from './plan-merge.ts';
import { planRecord } from './plan-record.ts';
import { publishPlan, readProposal } from './publish-plan.ts';
import { verdictOf } from './verdict.ts';

const WHOLE_JOB: TimeLimit = { longest: 12 * 60_000, reserve: 2000, message: 'the plan job ran out of time' };

/** Plans a pull request or a merge group as it is now, and publishes the comment and the check. */
export async function runPlanJob(job: JobOf<'plan'>, hub: Hub, invocation: Invocation): Promise<void> {
  const { forge } = hub;
  const log = invocation.log.child({ subject: job.subject });
  if (!forge) {
    log.info('not planned, since the hub has no credentials for the forge');
    return;
  }
  try {
    await withTimeLimit(invocation, WHOLE_JOB, (signal) =>
      planAndPublish(job, hub, forge.api(signal), { ...invocation, log, signal }),
    );
  } catch (error) {
    if (!isLasting(error)) throw error;
    log.error(explain(error));
  }
}

async function planAndPublish(
  job: JobOf<'plan'>,
  hub: Hub,
  api: ForgeApi,
  invocation: Invocation,
): Promise<void> {
  const { subject, delivery } = job;
  const { settings } = hub;
  const { log } = invocation;
  const began = Date.now();
  const record = planRecord(hub.store, subject);
  const [proposal, last] = [await readProposal(api, subject, settings), await record.read()];
  if (!proposal) {
    log.info(`not planned, since it is no open request into ${settings.branch}`);
    return;
  }
  const { commit } = proposal;
  if (last?.commit === commit && last.began > job.queued) {
    log.debug('a later plan has covered it');
    return;
  }

  const planned = await planMerge(proposal, plannerOf(hub), invocation);
  const verdict = verdictOf(planned, commit, settings);
  // A job that was delivered twice can run beside its own repeat.
  const isCurrent = async (): Promise<boolean> =>
    ((await record.read())?.began ?? 0) <= began &&
    (await readProposal(api, subject, settings))?.commit === commit;
  const onRefusal = (error: unknown): void => log.error(explain(error));
  const { ref } = proposal;
  if (
    !(await publishPlan(api, settings, { subject, commit, ref, delivery, verdict, isCurrent, onRefusal }))
  ) {
    log.info({ commit }, 'the plan is out of date, and is dropped');
    // The event for the newer commit may have been lost. If it was not, one of the two jobs is skipped.
    return hub.queue.send([{ ...job, ...envelope(delivery), queued: began }]);
  }
  if (planned.type === 'failed' && planned.retry !== undefined) throw planned.retry;
  await record.update(() => ({ version: 1, commit, began }));
  log.info({ commit, conclusion: verdict.conclusion }, verdict.title);
}

function plannerOf({ repository, settings, tools, store }: Hub): Planner {
  const capabilitiesOf: Planner['capabilitiesOf'] = async (cluster) => {
    const known = await capabilitiesRecord(store, cluster).read();
    return known && { kubeVersion: known.kubeVersion, apiVersions: known.apiVersions };
  };
  return { repository, branch: settings.branch, tools, capabilitiesOf };
}
