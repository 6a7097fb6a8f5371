import type { ForgeApi, IssueState, Post, PostedIssue } from './forge.ts';
import { findIn } from './requests.ts';

// The one comment of a pull request, and the one issue of a fleet. Both are found by marker and author.

/** Anyone can copy the marker, and a person's token also writes that person's replies, which may quote it. */
function findOwn<T extends Post>(posts: AsyncIterable<T>, marker: string): Promise<T | undefined> {
  return findIn(posts, ({ isOwn, body }) => isOwn && body.startsWith(marker));
}

export interface Comment {
  readonly pull: number;
  readonly marker: string;
  readonly text: string;
  /** Whether it is worth a new comment. One that exists is brought up to date either way. */
  readonly isNews: boolean;
  /** Asked just before the write. */
  readonly isCurrent: () => Promise<boolean>;
}

/** Gives the comment's address, if there is one. */
export async function putComment(
  api: ForgeApi,
  { pull, marker, text, isNews, isCurrent }: Comment,
): Promise<{ url?: string | undefined } | 'outdated'> {
  const body = `${marker}\n${text}`;
  const find = (): Promise<Post | undefined> => findOwn(api.listComments(pull), marker);
  let comment = await find();
  if (!(await isCurrent())) return 'outdated';
  if (!comment && isNews) comment = await api.requests.create(() => api.createComment(pull, body), find);
  else if (comment && comment.body !== body) await api.editComment(pull, comment.id, body);
  return { url: comment?.url };
}

export interface Issue {
  readonly title: string;
  readonly text: string;
  /** `open` makes or reopens it. `keep` and `close` only touch one that is open. */
  readonly action: 'open' | 'keep' | 'close';
}

/** Says whether there is an open issue now. */
export async function putIssue(
  api: ForgeApi,
  marker: string,
  { title, text, action }: Issue,
): Promise<boolean> {
  const body = `${marker}\n${text}`;
  const find = (state: IssueState = 'open'): Promise<PostedIssue | undefined> =>
    findOwn(api.listIssues(state), marker);
  const open = await find();
  const issue = open ?? (action === 'open' ? await find('closed') : undefined);
  if (!issue) {
    if (action === 'open') await api.requests.create(() => api.createIssue(title, body), find);
    return action === 'open';
  }
  // Fermata changes the text when it closes the issue. So a closed one with this very text was closed by a person.
  if (action !== 'close' && issue.body === body && issue.title === title) return open !== undefined;
  await api.editIssue(issue.id, { title, body, state: action === 'close' ? 'closed' : 'open' });
  return action !== 'close';
}
