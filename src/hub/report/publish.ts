import { isLasting } from '../../forges/failure.ts';
import type { ForgeApi, Status, StatusPlace } from '../../forges/forge.ts';
import { markerOf, rolloutCheckName, type Watched } from '../../forges/names.ts';
import { putIssue, type Issue } from '../../forges/posts.ts';
import { putStatus } from '../../forges/statuses.ts';
import { digestOf } from '../../json.ts';
import type { ReportRecord } from './report-record.ts';

export interface Outlet {
  readonly api: ForgeApi;
  readonly watched: Watched;
  /** Records what the forge has. That is unknown during a write, which may be cut short. */
  readonly save: (change: Partial<ReportRecord>) => Promise<void>;
}

/** Pushes may come faster than rollouts end for any length of time, so only this many wait. */
const MOST_OVERTAKEN = 10;
/** A soak or a promotion can take days. A forge may take only 80 statuses a minute. */
const MOST_OVERTAKEN_IN_STAGES = 75;

export function rolloutPlace(commit: string, watched: Watched): StatusPlace {
  return { commit, name: rolloutCheckName(watched), ref: watched.branch };
}

/** The head's status, and the same result for the commits that it overtook. */
export async function publishStatuses(
  { head, overtaken }: ReportRecord,
  status: Status,
  { api, watched, save }: Outlet,
  isStaged: boolean,
): Promise<void> {
  if (!head) return;
  const isPending = status.state === 'pending';
  const posted = digestOf(status);
  // A commit that has had a result is never pending again, not even if the store is lost. But a halt may lift,
  // and then the stages that follow can take days.
  const mayPend = (state: string): boolean => state === 'pending' || (isStaged && state === 'failure');
  if (posted !== head.posted && !(isPending && head.isDecided && !isStaged)) {
    await save({ head: { ...head, posted: undefined } });
    await putStatus(api, rolloutPlace(head.commit, watched), status, (state) => !isPending || mayPend(state));
    await save({ head: { commit: head.commit, isDecided: !isPending, posted } });
  }

  const inherited = overtakenBy(head.commit, status);
  for (const [index, commit] of overtaken.entries()) {
    if (isPending && overtaken.length - index <= (isStaged ? MOST_OVERTAKEN_IN_STAGES : MOST_OVERTAKEN))
      break;
    await putStatus(api, rolloutPlace(commit, watched), inherited, (state) => state === 'pending').catch(
      (error: unknown) => {
        // After a force push, the forge may no longer know the commit.
        if (!isLasting(error)) throw error;
      },
    );
    await save({ overtaken: overtaken.slice(index + 1) });
  }
}

/** For a commit that has no result of its own, given the head's status. */
export function overtakenBy(head: string, { state, description }: Status): Status {
  const by = `Overtaken by ${head.slice(0, 7)}`;
  return state === 'pending'
    ? { state: 'error', description: `${by} before its rollout ended` }
    : { state, description: `${by}. ${description}` };
}

export async function publishIssue(
  record: ReportRecord,
  issue: Issue,
  { api, watched, save }: Outlet,
): Promise<void> {
  // Once it is closed, no text matters until there is drift again.
  const digest = issue.action === 'close' ? 'closed' : digestOf(issue);
  if (digest === record.issue || (issue.action === 'keep' && record.issue === 'closed')) return;
  await save({ issue: undefined });
  const isOpen = await putIssue(api, markerOf('drift', watched), issue);
  await save({ issue: isOpen ? digest : 'closed' });
}
