import type { ForgeApi, Status } from '../../forges/forge.ts';
import { markerOf } from '../../forges/names.ts';
import { putIssue, type Issue } from '../../forges/posts.ts';
import { putStatus } from '../../forges/statuses.ts';
import { NO_PASS_YET, withPass } from '../../hub/cluster-record.ts';
import { publishStatuses, rolloutPlace } from '../../hub/report/publish.ts';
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
}

export function postResult(
  job: CiJob,
  { commit, status, isStaged, overtaken }: RolloutResult,
): Promise<void> {
  return job.post(async (api) => {
    const waiting = status.state === 'pending' ? [] : await pendingBefore(commit, job, api);
    const head = { commit, isDecided: false };
    const record = { ...NOTHING_REPORTED, head, overtaken: [...new Set([...waiting, ...overtaken])] };
    const outlet = { api, watched: job.watched, save: () => Promise.resolve() };
    await publishStatuses(record, { ...status, url: job.runner.jobUrl }, outlet, isStaged);
  });
}

/** What earlier jobs left pending, through a soak or by being cancelled: back to the last result, oldest first. */
async function pendingBefore(head: string, { repository, watched }: CiJob, api: ForgeApi): Promise<string[]> {
  const parentOf = async (commit: string): Promise<string | undefined> =>
    (await repository.links(commit))?.parents[0];
  const pending: string[] = [];
  let commit = await parentOf(head);
  for (let steps = 0; commit !== undefined && steps < FURTHEST_BACK; steps++) {
    const status = await api.readStatus(rolloutPlace(commit, watched));
    if (status && status.state !== 'pending') break;
    if (status) pending.unshift(commit);
    commit = await parentOf(commit);
  }
  return pending;
}

export function postIssue(job: CiJob, issue: Issue): Promise<void> {
  return job.post((api) => putIssue(api, markerOf('drift', job.watched), issue));
}
