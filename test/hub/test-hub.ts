import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import { onTestFinished } from 'vitest';
import { openForge } from '../../src/forges/open-forge.ts';
import { createHub, type Invocation } from '../../src/hub/hub.ts';
import { JOB_FORMAT, type Job } from '../../src/hub/jobs.ts';
import { handleWebhook } from '../../src/hub/webhook.ts';
import { handleJob } from '../../src/hub/worker.ts';
import { folderSecrets } from '../../src/secrets/folder-secrets.ts';
import { SECRET } from '../forges/bed.ts';
import { example, signedRequest } from '../forges/github/examples.ts';
import { INSTALLATION_TOKEN, TOKEN, type FakePull } from '../forges/github/fake-github.ts';
import { interceptGitHub, QUICK } from '../forges/github/intercept.ts';
import { scratchFolder, watchedHelm } from '../preview/planning.ts';
import { createRepo, type Files } from '../testbed/git-repo.ts';
import { startGitServer } from '../testbed/git-server.ts';
import { MemoryStore } from './memory-store.ts';

export interface HubOptions {
  login?: 'token' | 'app' | 'none';
  env?: Record<string, string>;
}

/**
 * A hub in this process, whose jobs run when the test says so. Its repository is private, on a real git server
 * whose host also has GitHub's API, as an Enterprise Server does.
 */
export async function createTestHub(files: Files, { login = 'token', env: more }: HubOptions = {}) {
  const directory = scratchFolder();
  const password = { token: TOKEN, app: INSTALLATION_TOKEN, none: undefined }[login];
  const git = await startGitServer(join(directory, 'git'), {
    auth: password ? { username: 'x-access-token', password } : undefined,
  });
  onTestFinished(() => git.close());
  const repo = await createRepo(join(directory, 'repo'));
  const remote = await git.publish(repo, 'acme/fleet');
  await repo.commit(files);
  await remote.push();

  const github = interceptGitHub(`${git.url}/api/v3`);
  const helm = await watchedHelm(directory);
  const credentials = login === 'app' ? github.installApp() : { FERMATA_GITHUB_TOKEN: password };
  const env = { ...helm.env, ...credentials, FERMATA_REPO_URL: remote.url, ...more };
  const [store, jobs, logs] = [new MemoryStore(), [] as Job[], [] as string[]];
  const queue = {
    send: async (sent: readonly Job[]) => void jobs.push(...sent.map((job) => JOB_FORMAT.schema.parse(job))),
  };
  const log = pino({ base: null }, { write: (line) => void logs.push(JSON.parse(line).msg) });
  const made = await createHub({
    env,
    queue,
    store,
    secrets: folderSecrets(env),
    cacheDir: join(directory, 'cache'),
  });
  const hub = {
    ...made,
    forge: openForge(env, made.settings, QUICK),
  };

  const run = (job: Job, invocation: Partial<Invocation> = {}) =>
    handleJob(job, hub, { log, signal: new AbortController().signal, ...invocation });
  /** Runs jobs in order until none is left. Passes are dropped: a test records their results itself. */
  async function work() {
    // Work covers only the jobs that were queued in an earlier millisecond.
    await sleep(2);
    for (let job = jobs.shift(); job; job = jobs.shift()) if (job.type !== 'pass') await run(job);
  }
  const deliver = (event: string, payload: object) =>
    handleWebhook(signedRequest(event, JSON.stringify(payload)), {
      settings: hub.settings,
      secret: SECRET,
      queue,
      log,
    });

  /** Commits to main, pushes, and delivers the webhook. */
  async function push(changes: Files = {}) {
    const before = await repo.head();
    const after = await repo.commit(changes);
    await remote.push();
    await deliver('push', { ...example('push'), ref: 'refs/heads/main', deleted: false, before, after });
    return after;
  }

  /** Commits on top of `from` as pull request 1, and delivers the webhook. */
  async function propose(
    changes: Files,
    { from = 'main', ...pull }: Partial<FakePull> & { from?: string } = {},
  ) {
    await repo.git('checkout', '--quiet', '--detach', from);
    const head = await repo.commit(changes);
    await remote.push('HEAD:refs/pull/1/head', { force: true });
    await repo.git('checkout', '--quiet', 'main');
    const action = github.pulls.has(1) ? 'synchronize' : 'opened';
    github.pulls.set(1, { head, ...pull });
    await deliver('pull_request', { ...example('pull_request', action), number: 1 });
    return head;
  }

  return {
    directory,
    git,
    repo,
    remote,
    github,
    helm,
    hub,
    store,
    queue,
    jobs,
    log,
    logs,
    run,
    work,
    deliver,
    push,
    propose,
  };
}
