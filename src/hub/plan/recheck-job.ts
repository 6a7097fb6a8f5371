import { explain } from '../../errors.ts';
import { isLasting } from '../../forges/failure.ts';
import { planCheckName } from '../../forges/names.ts';
import type { Hub, Invocation } from '../hub.ts';
import type { JobOf } from '../jobs.ts';

/**
 * "Re-run all checks" names a commit, but neither a request from a fork nor a merge group. The App's own check runs on
 * that commit say what they planned, and each of those is planned again.
 */
export async function runRecheckJob(
  job: JobOf<'recheck'>,
  hub: Hub,
  { log, signal }: Invocation,
): Promise<void> {
  const { commit, appId, pulls, ...envelope } = job;
  if (!hub.forge) return;
  const name = planCheckName(hub.settings);
  const checked = await hub.forge
    .api(signal)
    .checkRuns?.subjectsAt({ commit, name }, appId)
    .catch((error: unknown) => {
      if (!isLasting(error)) throw error;
      log.error(explain(error));
      return [];
    });
  await hub.queue.send(
    [...new Set([...pulls, ...(checked ?? [])])].map((subject) => ({ ...envelope, type: 'plan', subject })),
  );
}
