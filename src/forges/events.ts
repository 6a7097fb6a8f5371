import * as z from 'zod';

import type { Watched } from './names.ts';

// What a forge's webhook says, in words that are the same for all.

export const commitHash = z.string().regex(/^[0-9a-f]{40}$/);

export type ForgeEvent =
  | { readonly type: 'push'; readonly before: string | undefined; readonly after: string | undefined }
  /** The number of a pull request, or the commit of a merge group. */
  | { readonly type: 'plan'; readonly subject: number | string }
  /** An App was asked to check a commit again. */
  | { readonly type: 'recheck'; readonly commit: string; readonly appId: number; readonly pulls: number[] }
  | Ignored;

export interface Ignored {
  readonly type: 'ignored';
  readonly why: string;
}

export type Headers = Readonly<Record<string, string | undefined>>;

/** It throws a `ZodError` if the payload is not that of its event. */
export type EventReader = (payload: unknown, watched: Watched) => ForgeEvent;

export interface WebhookFormat {
  /** In lower case. */
  readonly eventHeader: string;
  /** Whether the sender knows the secret. */
  verify(headers: Headers, body: string, secret: string): Promise<boolean> | boolean;
  /** The name and the address of the repository that a payload is about. */
  readonly repository: z.ZodType<{ name?: string | undefined; url?: string | undefined }>;
  /** By the event's name. */
  readonly readers: ReadonlyMap<string, EventReader>;
}

/** The delivery's id, for the log. Gitea sends GitHub's header too. */
export function deliveryOf(headers: Headers): string | undefined {
  return (headers['x-github-delivery'] ?? headers['x-gitlab-event-uuid'])?.slice(0, 100);
}

export const ignored = (why: string): Ignored => ({ type: 'ignored', why });
export const otherBranch = ({ branch }: Watched): Ignored => ignored(`it is not about the branch ${branch}`);

const NO_COMMIT = '0'.repeat(40);
const pushEvent = z.object({
  ref: z.string(),
  before: z.string().optional(),
  after: z.string().optional(),
  deleted: z.boolean().optional(),
});

/** All three forges tell of a push with the same fields. */
export function readPush(
  payload: unknown,
  watched: Watched,
): Extract<ForgeEvent, { type: 'push' }> | Ignored {
  const push = pushEvent.parse(payload);
  if (push.ref !== `refs/heads/${watched.branch}`) return otherBranch(watched);
  if (push.deleted === true || push.after === NO_COMMIT) return ignored('the branch was deleted');
  const before = push.before === NO_COMMIT ? undefined : commitHash.safeParse(push.before).data;
  return { type: 'push', before, after: commitHash.safeParse(push.after).data };
}

/** `isChanged`: it was opened, reopened, pushed to or given another base. */
export function pullEvent(
  { number, base, isChanged }: { number: number; base: string; isChanged: boolean },
  watched: Watched,
): ForgeEvent {
  if (!isChanged) return ignored('it does not change what would be merged');
  return base === watched.branch ? { type: 'plan', subject: number } : otherBranch(watched);
}
