import type { Octokit } from '@octokit/rest';
import type * as z from 'zod';

import { isLasting } from '../failure.ts';
import type { Requests } from '../requests.ts';
import type { Installation, RepoName } from './installation.ts';
import { userSchema } from './payloads.ts';

export type Send = (
  rest: Octokit['rest'],
  repo: RepoName & { per_page?: number; page?: number },
) => Promise<{ data: unknown }>;

/** One job's way to the repository. */
export interface Session {
  readonly requests: Requests;
  /** Absent under a token. */
  readonly installation: Installation | undefined;
  /** Makes one request, with the token of the moment. */
  readonly send: (request: Send) => Promise<unknown>;
}

export function call<T>(session: Session, doing: string, schema: z.ZodType<T>, request: Send): Promise<T> {
  return session.requests.call(doing, schema, () => session.send(request));
}

/** The login that Fermata's posts have. A workflow's token belongs to an App, and GitHub does not tell it to which. */
export async function readOwnLogin(session: Session): Promise<string | undefined> {
  if (session.installation) return (await session.installation.grant()).author;
  try {
    return (
      await call(session, "read the token's owner", userSchema, (rest) => rest.users.getAuthenticated())
    ).login;
  } catch (error) {
    if (isLasting(error) && error.status === 403) return undefined;
    throw error;
  }
}
