import type { StatusPlace } from '../../forges/forge.ts';
import { scoped } from '../../forges/names.ts';
import { putStatus } from '../../forges/statuses.ts';
import type { CiJob } from './job.ts';
import { commitsBefore } from './rollout-reports.ts';

// While no cluster answers, none can remember that this has been told. A status on the branch's head does.

const TOLD = 'Told that no cluster can be reached';
const OVER = 'The clusters can be reached again';

function placeOf(commit: string, { watched }: CiJob): StatusPlace {
  return { commit, name: scoped('fermata/notified', watched), ref: watched.branch };
}

export async function isOutageTold(head: string, job: CiJob): Promise<boolean> {
  const mark = await job.ask(async (api) => {
    for (const { commit } of [{ commit: head }, ...(await commitsBefore(head, job, api))]) {
      const status = await api.readStatus(placeOf(commit, job));
      if (status) return status;
    }
    return undefined;
  });
  return mark?.description === TOLD;
}

export function markOutage(head: string, job: CiJob, isTold: boolean): Promise<void> {
  const status = { state: 'success', description: isTold ? TOLD : OVER } as const;
  return job.post((api) => putStatus(api, placeOf(head, job), status));
}
