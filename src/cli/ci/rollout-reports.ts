import type { ForgeApi, Status } from '../../forges/forge.ts';
import { markerOf } from '../../forges/names.ts';
import { putIssue, type Issue } from '../../forges/posts.ts';
import { putStatus } from '../../forges/statuses.ts';
import { descentOf } from '../../git/ancestry.ts';
import { NO_PASS_YET } from '../../hub/cluster-record.ts';
import { withPass } from '../../hub/record-pass.ts';
import { overtakenBy, publishStatuses, rolloutPlace } from '../../hub/report/publish.ts';
import { NOTHING_REPORTED } from '../../hub/report/report-record.ts';
import { ROLLING_OUT } from '../../hub/report/rollout-status.ts';
import { progressAfter, type Standing } from '../../hub/report/standing.ts';
import type { FleetPasses } from '../passes.ts';
import type { CiJob } from './job.ts';

// The hub's statuses and issue, with the forge itself as the only memory.

/** How many commits before the head are looked at for a status that still waits. */
const FURTHEST_BACK = 30;

export function standingsAfter({ results, problems }: FleetPasses, sweep: boolean): Standing[] {
  const refused = new Set(problems.flatMap(({ clusters }) => clusters));
  return results.map((result) => ({
    name: result.cluster,
    progress: refused.has(result.cluster) ? { type: 'invalid' } : progressAfter(result),
    isStale: false,
    record: withPass(NO_PASS_YET, { result, sweep, began: Date.now() }, Date.now()),
  }));
}

/** Unless the commit has a status already. */
export function postPending(job: CiJob, commit: string): Promise<void> {
  const status = { ...ROLLING_OUT, url: job.runner.jobUrl };
  return job.post((api) => putStatus(api, rolloutPlace(commit, job.watched), status, () => false));
}

export interface RolloutResult {
  readonly commit: string;
  readonly status: Status;
  readonly isStaged: boolean;
  /** Commits that this job was started for or began on, and that are no longer the head. */
  readonly overtaken: readonly string[];
  /** The head before the push. */
  readonly before: string | undefined;
}

export async function postResult(job: CiJob, result: RolloutResult): Promise<void> {
  const { commit, status, isStaged, overtaken } = result;
  const waiting: string[] = [];
  // Apart from the post below, so that a failure here does not cost the head its result.
  await job.post(async (api) => {
    await settleDropped(result, job, api);
    if (status.state !== 'pending') waiting.push(...(await pendingBefore(commit, job, api)));
  });
  const head = { commit, isDecided: false };
  const record = { ...NOTHING_REPORTED, head, overtaken: [...new Set([...waiting, ...overtaken])] };
  const save = (): Promise<void> => Promise.resolve();
  await job.post((api) =>
    publishStatuses(
      record,
      { ...status, url: job.runner.jobUrl },
      { api, watched: job.watched, save },
      isStaged,
    ),
  );
}

/** After a force push, no later job would come across the commit that it dropped. */
async function settleDropped(
  { commit, before, status }: RolloutResult,
  job: CiJob,
  api: ForgeApi,
): Promise<void> {
  if (before === undefined || (await descentOf(job.repository.links, commit, before)) !== 'no') return;
  const place = rolloutPlace(before, job.watched);
  if ((await api.readStatus(place))?.state === 'pending')
    await putStatus(api, place, overtakenBy(commit, status));
}

/** What earlier jobs left pending, through a soak or by being cancelled, oldest first. */
async function pendingBefore(head: string, job: CiJob, api: ForgeApi): Promise<string[]> {
  const earlier = await commitsBefore(head, job, api);
  return earlier.flatMap(({ commit, status }) => (status?.state === 'pending' ? commit : [])).reverse();
}

/** With their rollouts' statuses, newest first, back to the last that have a result. */
export async function commitsBefore(
  head: string,
  { repository, watched }: CiJob,
  api: ForgeApi,
): Promise<{ commit: string; status: Status | undefined }[]> {
  const [found, earlier] = [new Set([head]), [] as { commit: string; status: Status | undefined }[]];
  for (const commit of found) {
    if (earlier.length >= FURTHEST_BACK) break;
    const status = commit === head ? undefined : await api.readStatus(rolloutPlace(commit, watched));
    if (commit !== head) earlier.push({ commit, status });
    if (status && status.state !== 'pending') continue;
    for (const parent of (await repository.links(commit))?.parents ?? []) found.add(parent);
  }
  return earlier;
}

export function postIssue(job: CiJob, issue: Issue): Promise<void> {
  return job.post((api) => putIssue(api, markerOf('drift', job.watched), issue));
}
