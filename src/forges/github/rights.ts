import * as z from 'zod';

import { isLasting } from '../failure.ts';
import type { Rights } from '../forge.ts';
import { call, readOwnLogin, type Send, type Session } from './session.ts';

/** What the hub needs, as GitHub's settings page names each. */
const NEEDED = {
  contents: ['Contents', 'read'],
  pull_requests: ['Pull requests', 'write'],
  statuses: ['Commit statuses', 'write'],
  issues: ['Issues', 'write'],
  checks: ['Checks', 'write'],
} as const;

export async function readRights(session: Session): Promise<Rights> {
  const login = (await readOwnLogin(session)) ?? "an App's installation";
  const permissions = (await session.installation?.grant())?.permissions;
  if (permissions) {
    const lacking = Object.entries(NEEDED).flatMap(([key, [name, level]]) =>
      [level, 'write'].includes(permissions[key] ?? '') ? [] : [`${name} (${level})`],
    );
    return { login, lacking };
  }

  const withScopes: Send = async (rest, repo) => {
    const { data, headers } = await rest.repos.get(repo);
    return { data: { ...data, scopes: headers['x-oauth-scopes'] } };
  };
  const repository = await call(
    session,
    'read the repository',
    z.object({
      private: z.boolean(),
      scopes: z.string().optional(),
      permissions: z.object({ push: z.boolean() }).optional(),
    }),
    withScopes,
  );
  const lacking = repository.permissions?.push === false ? ['write access for its account'] : [];
  if (repository.scopes !== undefined) {
    const isEnough = (scope: string): boolean =>
      scope === 'repo' || (scope === 'public_repo' && !repository.private);
    const hasScope = repository.scopes.split(/,\s*/).some(isEnough);
    return { login, lacking: hasScope ? lacking : [...lacking, 'the scope repo'] };
  }

  const reads: [string, Send][] = [
    ['Contents', (rest, repo) => rest.repos.listCommits(repo)],
    ['Pull requests', (rest, repo) => rest.pulls.list(repo)],
    ['Commit statuses', (rest, repo) => rest.repos.listCommitStatusesForRef({ ...repo, ref: 'HEAD' })],
    ['Issues', (rest, repo) => rest.issues.listForRepo(repo)],
  ];
  for (const [name, read] of reads) {
    await call(session, `read ${name}`, z.unknown(), (rest, repo) =>
      read(rest, { ...repo, per_page: 1 }),
    ).catch((error: unknown) => {
      if (!isLasting(error)) throw error;
      if (error.status === 403) lacking.push(name);
    });
  }
  return { login, lacking, unknown: 'GitHub does not tell what a fine-grained token may write' };
}
