import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { startFakeGitHub, WORKFLOW_TOKEN } from '../../forges/github/fake-github.ts';
import { createRepo } from '../../testbed/git-repo.ts';
import { startGitServer, type GitServerOptions } from '../../testbed/git-server.ts';
import { pushPayload, ZERO_SHA } from '../../testbed/webhook.ts';
import { startFermata, type Env } from '../harness/command.ts';
import * as k from '../harness/objects.ts';
import type { World } from '../harness/world.ts';

type Base = Pick<World, 'directory' | 'repo' | 'env'>;

/** One release, with a ConfigMap that holds `value`. */
export const app = (w: Pick<World, 'release'>, value: string, objects: object[] = [], more: object = {}) => ({
  releases: [w.release('app', [k.configMap('app', { value }), ...objects], more)],
});
export const valueIn = async (w: World) => (await w.get('ConfigMap', 'app'))?.data.value;

/** The world's repository on a git server, and jobs that have one commit of it and no login. */
export async function serveRepository(w: Base, options: GitServerOptions) {
  const git = await startGitServer(join(w.directory, 'git'), options);
  onTestFinished(() => git.close());
  const remote = await git.publish(w.repo, 'acme/fleet');

  async function checkOut(commit: string, depth = 1) {
    const clone = await createRepo(await mkdtemp(join(w.directory, 'job-')));
    await clone.git(
      '-c',
      'protocol.version=2',
      'fetch',
      '--quiet',
      `--depth=${depth}`,
      `file://${remote.dir}`,
      commit,
    );
    await clone.git('checkout', '--quiet', '--detach', commit);
    await clone.git('remote', 'add', 'origin', remote.url);
    return clone;
  }

  /** Commits on a branch from main, which only `ref` names on the server. */
  async function propose(ref: string, commit: () => Promise<string>) {
    await w.repo.git('checkout', '--quiet', '--detach', 'main');
    const head = await commit();
    await remote.push(`HEAD:${ref}`, { force: true });
    await w.repo.git('checkout', '--quiet', 'main');
    return head;
  }
  return { git, remote, checkOut, propose };
}

/** A private repository on GitHub, and jobs of GitHub Actions. */
export async function onActions(w: Base, token: string | null = WORKFLOW_TOKEN) {
  const served = await serveRepository(
    w,
    token ? { auth: { username: 'x-access-token', password: token } } : {},
  );
  const { github, url: apiUrl, close } = await startFakeGitHub();
  onTestFinished(close);

  const variables = {
    GITHUB_ACTIONS: 'true',
    GITHUB_REPOSITORY: 'acme/fleet',
    GITHUB_SERVER_URL: 'https://github.example',
    GITHUB_API_URL: apiUrl,
    GITHUB_RUN_ID: '42',
    GITHUB_TOKEN: token ?? undefined,
  };
  const pushEvent = (after: string, ref = 'refs/heads/main') =>
    pushPayload({ repo: 'acme/fleet', cloneUrl: served.remote.url, ref, before: ZERO_SHA, after });

  async function start(
    event: string,
    payload: object,
    commit: string,
    { env = {} as Env, flags = [] as string[], depth = 1 } = {},
  ) {
    const clone = await served.checkOut(commit, depth);
    const [eventFile, summaryFile] = [`${clone.dir}.json`, `${clone.dir}.md`];
    await writeFile(eventFile, JSON.stringify(payload));
    await writeFile(summaryFile, '');
    const all = {
      ...w.env,
      ...variables,
      GITHUB_EVENT_NAME: event,
      GITHUB_EVENT_PATH: eventFile,
      GITHUB_STEP_SUMMARY: summaryFile,
      GITHUB_SHA: commit,
      ...env,
    };
    const running = startFermata(['ci', ...flags], all, clone.dir);
    const done = running.done.then(async ({ code, stdout }) => ({
      code,
      stdout,
      output: running.output(),
      summary: await readFile(summaryFile, 'utf8'),
    }));
    return { ...running, done, clone };
  }
  type Options = Parameters<typeof start>[3];
  const run = async (...args: Parameters<typeof start>) => (await start(...args)).done;
  const startPush = (commit: string, options?: Options) => start('push', pushEvent(commit), commit, options);

  return {
    ...served,
    github,
    variables,
    pushEvent,
    run,
    startPush,
    /** Pushes main, and runs the job of that push. */
    async push(options?: Options) {
      await served.remote.push();
      return (await startPush(await w.repo.head(), options)).done;
    },
    sweep: async () => run('schedule', { schedule: '17 * * * *' }, await w.repo.head()),
    statusesOf: (commit: string) =>
      github.statuses
        .filter(({ sha }) => sha === commit)
        .map(({ state, description }) => `${state}: ${description}`),
  };
}

export function pullEvent(head: string, { fork = false, title = 'A change', branch = 'topic' } = {}) {
  const pull_request = {
    number: 1,
    state: 'open',
    title,
    head: { ref: branch, sha: head, repo: { id: fork ? 2 : 1 } },
    base: { ref: 'main', repo: { id: 1 } },
  };
  return { action: 'synchronize', number: 1, pull_request, repository: { full_name: 'acme/fleet' } };
}
