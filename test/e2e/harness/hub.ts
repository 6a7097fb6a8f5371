import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { eventually } from '../../testbed/eventually.ts';
import { startGitServer, type GitServer, type PublishedRepo } from '../../testbed/git-server.ts';
import type { GitRepo } from '../../testbed/git-repo.ts';
import { deliver, pushPayload, ZERO_SHA } from '../../testbed/webhook.ts';
import { startFermata, type Env, type Running } from './command.ts';

export const WEBHOOK_SECRET = 'a webhook secret';

export interface TestHub {
  url: string;
  process: Running;
  git: GitServer;
  remote: PublishedRepo;
  dataDir: string;
  /** Pushes the branch, and gives the payload of its webhook without delivering it. */
  pushQuietly(options?: { force?: boolean }): Promise<any>;
  deliver(
    payload: object,
    options?: { event?: string; secret?: string; form?: boolean },
  ): ReturnType<typeof deliver>;
  /** Pushes, delivers the webhook, and waits until the hub has done all that follows. */
  push(options?: { force?: boolean }): Promise<void>;
  idle(): Promise<void>;
  logs(): any[];
  /** Kills it, and starts it again on the same port. `meanwhile` may change its data. */
  restart(meanwhile?: () => Promise<unknown>): Promise<void>;
}

/** A git server with the repository's branch on it, and `fermata serve` after its start-up sweep. */
export async function startHub(repo: GitRepo, directory: string, env: Env): Promise<TestHub> {
  const git = await startGitServer(join(directory, 'git'));
  onTestFinished(() => git.close());
  const remote = await git.publish(repo, 'acme/fleet');
  let pushed = ZERO_SHA;
  const pushQuietly: TestHub['pushQuietly'] = async (options) => {
    await remote.push('main', options);
    const [before, after] = [pushed, (pushed = await repo.head())];
    return pushPayload({ repo: 'acme/fleet', cloneUrl: remote.url, ref: 'refs/heads/main', before, after });
  };
  await pushQuietly();

  const dataDir = join(directory, 'hub');
  const settings = { FERMATA_REPO_URL: remote.url, FERMATA_WEBHOOK_SECRET: WEBHOOK_SECRET, ...env };
  const serve = async (port: string) => {
    const process = startFermata(['serve', '--port', port, '--data-dir', dataDir], settings);
    const url = await eventually(() => {
      expect(process.output()).toContain('Listening on ');
      return /Listening on (\S+)/.exec(process.output())?.[1] ?? '';
    });
    return { process, url };
  };
  const { process, url } = await serve('0');

  const hub: TestHub = {
    url,
    process,
    git,
    remote,
    dataDir,
    pushQuietly,
    deliver: (payload, options) =>
      deliver(`${url}/webhook`, { event: 'push', secret: WEBHOOK_SECRET, payload, ...options }),
    async push(options) {
      expect((await hub.deliver(await pushQuietly(options))).status).toBe(202);
      await hub.idle();
    },
    async idle() {
      const isIdle = async () => (await (await fetch(`${url}/healthz`)).text()).includes('idle');
      await eventually(isIdle, { timeout: 120_000 });
    },
    async restart(meanwhile) {
      hub.process.kill();
      await hub.process.done;
      await meanwhile?.();
      hub.process = (await serve(new URL(url).port)).process;
      await hub.idle();
    },
    logs: () => (hub.process.output().match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line)),
  };
  await hub.idle();
  return hub;
}
