import type { Api } from '../../github/api.ts';
import { GitHubError } from '../../github/failure.ts';
import { markerOf, rolloutCheckName, type Watched } from '../../github/names.ts';
import { putIssue, type Issue } from '../../github/posts.ts';
import { putStatus, type Status } from '../../github/statuses.ts';
import { digestOf } from '../../json.ts';
import type { ReportRecord } from './report-record.ts';

export interface Outlet {
  readonly api: Api;
  readonly watched: Watched;
  /** Records what GitHub has. That is unknown during a write, which may be cut short. */
  readonly save: (change: Partial<ReportRecord>) => Promise<void>;
}

/** Pushes may come faster than rollouts end for any length of time, so only this many wait. */
const MOST_OVERTAKEN = 10;
/** A soak or a promotion can take days. GitHub takes 80 statuses a minute. */
const MOST_OVERTAKEN_IN_STAGES = 75;

/** The head's status, and the same result for the commits that it overtook. */
export async function publishStatuses(
  { head, overtaken }: ReportRecord,
  status: Status,
  { api, watched, save }: Outlet,
  isStaged: boolean,
): Promise<void> {
  if (!head) return;
  const context = rolloutCheckName(watched);
  const isPending = status.state === 'pending';
  const posted = digestOf(status);
  // A commit that has had a result is never pending again, not even if the store is lost. But a halt may lift,
  // and then the stages that follow can take days.
  const mayPend = (state: string): boolean => state === 'pending' || (isStaged && state === 'failure');
  if (posted !== head.posted && !(isPending && head.isDecided && !isStaged)) {
    await save({ head: { ...head, posted: undefined } });
    await putStatus(api, head.commit, context, status, (state) => !isPending || mayPend(state));
    await save({ head: { commit: head.commit, isDecided: !isPending, posted } });
  }

  const by = `Overtaken by ${head.commit.slice(0, 7)}`;
  const inherited: Status = isPending
    ? { state: 'error', description: `${by} before its rollout ended` }
    : { state: status.state, description: `${by}. ${status.description}` };
  for (const [index, commit] of overtaken.entries()) {
    if (isPending && overtaken.length - index <= (isStaged ? MOST_OVERTAKEN_IN_STAGES : MOST_OVERTAKEN))
      break;
    await putStatus(api, commit, context, inherited, (state) => state === 'pending').catch(
      (error: unknown) => {
        // After a force push, GitHub may no longer know the commit.
        if (!(error instanceof GitHubError) || !error.isLasting) throw error;
      },
    );
    await save({ overtaken: overtaken.slice(index + 1) });
  }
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
