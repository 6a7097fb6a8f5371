import * as z from 'zod';

import { commitHash } from '../events.ts';
import type { Post, PostedIssue, PullRequest } from '../forge.ts';

// GitHub's shapes, which Gitea has taken over.

const repository = z.object({ id: z.int() });

export const pullSchema = z
  .object({
    state: z.string(),
    // A fork that was deleted has no repository.
    head: z.object({ sha: commitHash, repo: repository.nullable() }),
    base: z.object({ ref: z.string(), repo: repository }),
  })
  .transform(({ state, head, base }): PullRequest => ({
    isOpen: state === 'open',
    head: head.sha,
    base: base.ref,
    isFork: head.repo?.id !== base.repo.id,
  }));

export const userSchema = z.object({ login: z.string() });

const post = z.object({ html_url: z.string(), body: z.string().nullish(), user: userSchema.nullable() });

/** Whether a login is Fermata's. */
export type IsOwn = (login: string) => boolean;

function postOf({ html_url: url, body, user }: z.output<typeof post>, isOwn: IsOwn): Omit<Post, 'id'> {
  return { url, body: body ?? '', isOwn: user !== null && isOwn(user.login) };
}

export function commentSchema(isOwn: IsOwn): z.ZodType<Post> {
  return post.extend({ id: z.int() }).transform((comment) => ({ ...postOf(comment, isOwn), id: comment.id }));
}

/** The list of issues has pull requests too, and none of those is Fermata's. */
export function issueSchema(isOwn: IsOwn): z.ZodType<PostedIssue> {
  return post
    .extend({ number: z.int(), title: z.string(), pull_request: z.unknown().optional() })
    .transform(({ number: id, title, pull_request: pull, ...issue }) => ({
      ...postOf(issue, (login) => !pull && isOwn(login)),
      id,
      title,
    }));
}

/** What a plan's check run was about, by its external id: the number of a request, or the commit of a merge group. */
export function subjectOfRun(externalId: string | null | undefined): number | string | undefined {
  const [, commit, number] = /^(?:([0-9a-f]{40})|([1-9]\d{0,9})):/.exec(externalId ?? '') ?? [];
  return number === undefined ? commit : Number(number);
}
