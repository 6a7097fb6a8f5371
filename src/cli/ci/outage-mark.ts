import type { Receiver } from '../../fleet/notifications.ts';
import type { StatusPlace } from '../../forges/forge.ts';
import { scoped } from '../../forges/names.ts';
import { putStatus } from '../../forges/statuses.ts';
import { sha256 } from '../../json.ts';
import type { CiJob } from './job.ts';
import { commitsBefore } from './rollout-reports.ts';

// While no cluster answers, none can remember that this has been told. A status on the branch's head does.

const TOLD = 'Told that no cluster can be reached:';
const OVER = 'The clusters can be reached again';

/** A status has too little room for receivers' names. */
const tagOf = ({ name }: Receiver): string => sha256(name).slice(0, 5);

function placeOf(commit: string, { watched }: CiJob): StatusPlace {
  return { commit, name: scoped('fermata/notified', watched), ref: watched.branch };
}

/** Those of the receivers that have been told. */
export async function toldOfOutage(
  head: string,
  job: CiJob,
  receivers: readonly Receiver[],
): Promise<Receiver[]> {
  const mark = await job.ask(async (api) => {
    for (const { commit } of [{ commit: head }, ...(await commitsBefore(head, job, api))]) {
      const status = await api.readStatus(placeOf(commit, job));
      if (status) return status;
    }
    return undefined;
  });
  const tags = mark?.description.startsWith(TOLD) ? mark.description.split(' ') : [];
  return receivers.filter((receiver) => tags.includes(tagOf(receiver)));
}

/** With nobody told, it marks the outage's end. */
export function markOutage(head: string, job: CiJob, told: readonly Receiver[]): Promise<void> {
  const status = {
    state: 'success',
    description: told.length > 0 ? [TOLD, ...told.map(tagOf)].join(' ') : OVER,
  } as const;
  return job.post((api) => putStatus(api, placeOf(head, job), status));
}
