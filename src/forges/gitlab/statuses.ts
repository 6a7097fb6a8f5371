import * as z from 'zod';

import type { ForgeApi, Status, StatusPlace } from '../forge.ts';
import type { Requests } from '../requests.ts';
import { PAGE, pageOf, type Client } from './client.ts';

// On GitLab a status is a job in a pipeline of its commit, and has a job's states.

const jobSchema = z.object({
  id: z.int(),
  status: z.string(),
  description: z.string().nullish(),
  pipeline_id: z.int().optional(),
});
type Job = z.output<typeof jobSchema>;

const JOB_STATES = { pending: 'pending', success: 'success', failure: 'failed', error: 'canceled' } as const;
/** It is cancelled only so that the next can be posted. */
const REPLACED = 'Replaced by a newer status';

function stateOf({ status, description }: Job): Status['state'] {
  if (status === 'canceled' && description !== REPLACED) return 'error';
  return status === 'success' ? 'success' : status === 'failed' ? 'failure' : 'pending';
}

export function statusesOf(
  { commits }: Client,
  requests: Requests,
  project: string,
): Pick<ForgeApi, 'readStatus' | 'createStatus'> {
  /** Each pipeline of the commit may have one of that name. */
  const readNewest = async ({ commit, name }: StatusPlace): Promise<Job | undefined> => {
    const jobs = requests.list(`read the status of ${commit.slice(0, 7)}`, jobSchema, PAGE, (page) =>
      commits.allStatuses(project, commit, { name, ...pageOf(page) }),
    );
    let newest: Job | undefined;
    for await (const job of jobs) if (job.id > (newest?.id ?? 0)) newest = job;
    return newest;
  };

  return {
    async readStatus(place) {
      const job = await readNewest(place);
      return job && { state: stateOf(job), description: job.description ?? '' };
    },
    async createStatus(place, status) {
      const { commit, name, ref } = place;
      const last = await readNewest(place);
      const unfinished = last?.status === 'pending' ? last : undefined;
      // A status goes to the commit's newest pipeline. One that was left pending in an older would keep that running.
      const where = unfinished?.pipeline_id ? { pipelineId: unfinished.pipeline_id } : { ref };
      const post = ({ state, description, url: targetUrl }: Status): Promise<Job> =>
        requests.callOnce(`set the status of ${commit.slice(0, 7)}`, jobSchema, () =>
          commits.editStatus(project, commit, JOB_STATES[state], { name, description, targetUrl, ...where }),
        );
      // A pending job cannot become pending again, not even to get another description.
      if (unfinished && status.state === 'pending') await post({ state: 'error', description: REPLACED });
      await post(status);
    },
  };
}
