import * as z from 'zod';

import { Api, type Send } from './api.ts';
import { GitHubError } from './failure.ts';
import type { GitHub } from './github.ts';

/** What the hub needs, as GitHub's settings page names each. */
const NEEDED = {
  contents: ['Contents', 'read'],
  pull_requests: ['Pull requests', 'write'],
  statuses: ['Commit statuses', 'write'],
  issues: ['Issues', 'write'],
  checks: ['Checks', 'write'],
} as const;

export interface Standing {
  readonly login: string;
  readonly lacking: readonly string[];
  /** False for a fine-grained token, of which GitHub tells only by a write what it may write. */
  readonly isComplete: boolean;
}

/** Who the credentials are, and what they lack on the repository. It only reads. */
export async function readStanding(github: GitHub, signal: AbortSignal): Promise<Standing> {
  const api = new Api(github, signal);
  const [login, { permissions }] = [await api.author(), await github.grant()];
  if (permissions) {
    const lacking = Object.entries(NEEDED).flatMap(([key, [name, level]]) =>
      [level, 'write'].includes(permissions[key] ?? '') ? [] : [`${name} (${level})`],
    );
    return { login, lacking, isComplete: true };
  }

  const withScopes: Send = async (rest, common) => {
    const { data, headers } = await rest.repos.get(common);
    return { data: { ...data, scopes: headers['x-oauth-scopes'] } };
  };
  const repository = await api.call(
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
    return { login, lacking: hasScope ? lacking : [...lacking, 'the scope repo'], isComplete: true };
  }

  const reads: [string, Send][] = [
    ['Contents', (rest, common) => rest.repos.listCommits(common)],
    ['Pull requests', (rest, common) => rest.pulls.list(common)],
    ['Commit statuses', (rest, common) => rest.repos.listCommitStatusesForRef({ ...common, ref: 'HEAD' })],
    ['Issues', (rest, common) => rest.issues.listForRepo(common)],
  ];
  for (const [name, read] of reads) {
    await api
      .call(`read ${name}`, z.unknown(), (rest, common) => read(rest, { ...common, per_page: 1 }))
      .catch((error: unknown) => {
        if (!(error instanceof GitHubError) || !error.isLasting) throw error;
        if (error.status === 403) lacking.push(name);
      });
  }
  return { login, lacking, isComplete: false };
}
