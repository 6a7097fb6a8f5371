import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';

import * as z from 'zod';

import { variable, type Environment } from '../../environment.ts';
import { FermataError, messageOf } from '../../errors.ts';
import { commitHash, ignored, otherBranch, readPush } from '../events.ts';
import type { Watched } from '../names.ts';
import type { Runner, Task } from '../runner.ts';
import { readMergeGroup } from './webhook.ts';

const side = z.object({ repo: z.object({ id: z.int().optional() }).nullish() });
const pullPayload = z.object({
  number: z.int().positive(),
  pull_request: z.object({
    state: z.string().optional(),
    head: side.extend({ sha: commitHash }),
    base: side.extend({ ref: z.string() }),
  }),
});

const READERS = new Map<string, (payload: unknown, watched: Watched) => Task>([
  ['push', readPush],
  ['pull_request', pullTask],
  ['pull_request_target', pullTask],
  ['merge_group', mergeGroupTask],
]);

/** GitHub Actions. Gitea's and Forgejo's set the same variables, and one more. */
export function actionsRunner(env: Environment): Runner | undefined {
  const get = (name: string): string | undefined => variable(env, name);
  const event = get('GITHUB_EVENT_NAME');
  if (event === undefined) return undefined;
  const isGitea = (get('GITEA_ACTIONS') ?? get('FORGEJO_ACTIONS')) !== undefined;
  const [server, repoName] = [get('GITHUB_SERVER_URL')?.replace(/\/$/, ''), get('GITHUB_REPOSITORY')];
  const run = get(isGitea ? 'GITHUB_RUN_NUMBER' : 'GITHUB_RUN_ID');
  return {
    forge: isGitea ? 'gitea' : 'github',
    repoName,
    serverUrl: server,
    apiUrl: get('GITHUB_API_URL'),
    token: get('GITHUB_TOKEN') ?? (isGitea ? get('GITEA_TOKEN') : undefined),
    jobId: run && `${run}-${get('GITHUB_RUN_ATTEMPT') ?? '1'}`,
    jobUrl: server && repoName && run && `${server}/${repoName}/actions/runs/${run}`,
    summaryFile: get('GITHUB_STEP_SUMMARY'),
    preamble: `::stop-commands::${randomUUID()}`,
    async readTask(watched) {
      if (event === 'schedule' || event === 'workflow_dispatch') {
        const isOnBranch = get('GITHUB_REF') === `refs/heads/${watched.branch}`;
        return {
          type: 'sweep',
          after: isOnBranch ? commitHash.safeParse(get('GITHUB_SHA')).data : undefined,
        };
      }
      const read = READERS.get(event);
      if (!read) return ignored(`Fermata does not act on the event ${event}`);
      try {
        return read(JSON.parse(await readFile(get('GITHUB_EVENT_PATH') ?? '', 'utf8')), watched);
      } catch (cause) {
        const why = cause instanceof z.ZodError ? z.prettifyError(cause) : messageOf(cause);
        throw new FermataError('usage', `GITHUB_EVENT_PATH does not hold a ${event} event: ${why}`, {
          hint: 'The runner writes that file. In a container, mount it.',
          cause,
        });
      }
    },
  };
}

/** Whatever its action: the workflow has chosen those that start a job. */
function pullTask(payload: unknown, watched: Watched): Task {
  const { number, pull_request: pull } = pullPayload.parse(payload);
  if (pull.state === 'closed') return ignored('the request is closed');
  if (pull.base.ref !== watched.branch) return otherBranch(watched);
  const isFork = pull.head.repo?.id !== pull.base.repo?.id;
  return { type: 'plan', subject: number, commit: pull.head.sha, isFork };
}

function mergeGroupTask(payload: unknown, watched: Watched): Task {
  const group = readMergeGroup(payload, watched);
  return group.type === 'plan' ? { ...group, commit: group.subject, isFork: false } : group;
}
