import { randomBytes } from 'node:crypto';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { startFakeGitHub } from '../forges/github/fake-github.ts';
import { eventually } from '../testbed/eventually.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { startGitServer } from '../testbed/git-server.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { createSandbox } from '../testbed/sandbox.ts';
import { startTestbed } from '../testbed/testbed.ts';
import { ensureTools } from '../testbed/tools.ts';
import { deliver, pushPayload, ZERO_SHA } from '../testbed/webhook.ts';

const SECRET = 'demo';
const REPO = 'acme/fleet';

export type Stage = Awaited<ReturnType<typeof setStage>>;

/** Two control planes, a git server with a copy of the example fleet, a stand-in for GitHub, and the hub. */
export async function setStage(dist: string) {
  const sandbox = createSandbox();
  const { directory } = sandbox;
  const [testbed, tools, git, github] = await Promise.all([
    startTestbed(),
    ensureTools(['helm', 'kubectl']),
    startGitServer(join(directory, 'git')),
    startFakeGitHub(),
  ]);
  const [staging, production] = await Promise.all(['staging', 'production'].map(testbed.startCluster));

  await cp('examples/fleet', join(directory, 'fleet'), { recursive: true });
  const repo = await createRepo(join(directory, 'fleet'));
  const remote = await git.publish(repo, REPO);
  await repo.git('remote', 'add', 'origin', remote.url);
  // The branch starts with no clusters, so that the first install comes from a push too.
  await repo.git('add', 'fermata.yaml');
  await repo.git('commit', '--quiet', '--message', 'Start the fleet');
  await remote.push();

  const program = resolve(dist, 'fermata.js');
  const env = {
    KUBECONFIG: join(directory, 'kubeconfig'),
    FERMATA_HELM: tools.helm,
    FERMATA_CACHE_DIR: join(directory, 'cache'),
    FERMATA_WEBHOOK_SECRET: SECRET,
    FERMATA_STATUS_TOKEN: randomBytes(12).toString('hex'),
  };
  await writeFile(env.KUBECONFIG, kubeconfigOf({ staging, production }));
  let hub = '';
  await sandbox.start({
    name: 'hub',
    program: process.execPath,
    args: [program, 'serve', '--port', '0'],
    env: { ...env, ...github.env, FERMATA_REPO_URL: remote.url },
    ready: (output) => (hub = /Listening on (\S+)/.exec(output)?.[1] ?? '') !== '',
  });

  const idle = () =>
    eventually(async () => (await (await fetch(`${hub}/healthz`)).text()).includes('idle'), {
      timeout: 600_000,
    });
  const send = async (event: string, payload: object) => {
    const { status, body } = await deliver(`${hub}/webhook`, { event, payload, secret: SECRET });
    if (status !== 202) throw new Error(`The hub answered ${status}: ${body}`);
    await idle();
  };
  let [announced, logged] = [ZERO_SHA, 0];
  await idle();

  return {
    directory,
    testbed,
    staging,
    production,
    repo,
    remote,
    hub,
    env,
    program,
    tools,
    send,
    github: github.github,

    /** Delivers the webhook for what was pushed since the last call, as GitHub would. Gives the new head. */
    async announce() {
      const after = await repo.git('--git-dir', remote.dir, 'rev-parse', 'main');
      if (after === announced) return undefined;
      const payload = pushPayload({
        repo: REPO,
        cloneUrl: remote.url,
        ref: 'refs/heads/main',
        before: announced,
        after,
      });
      announced = after;
      await send('push', payload);
      return after;
    },
    /** Leaves an agent running for the cluster `edge`. */
    keepAgent: (KUBECONFIG: string, FERMATA_AGENT_TOKEN: string) =>
      sandbox.start({
        name: 'agent',
        program: process.execPath,
        args: [program, 'agent', '--hub', hub, '--cluster', 'edge', '--interval', '2s'],
        env: { ...env, KUBECONFIG, FERMATA_AGENT_TOKEN },
        ready: (output) => output.includes('pass ended'),
      }),
    /** What the hub has logged since the last call. */
    async news(): Promise<any[]> {
      const lines = (await readFile(join(directory, 'hub.log'), 'utf8')).match(/^\{.*\}$/gm) ?? [];
      return lines.slice(logged, (logged = lines.length)).map((line) => JSON.parse(line));
    },
    /** Runs the command in the repository, and gives its result. Throws unless it exits with 0. */
    async fermata(args: string[], more: Record<string, string> = {}) {
      const colour = process.stdout.isTTY && !process.env.NO_COLOR ? { FORCE_COLOR: '1' } : {};
      const options = {
        cwd: repo.dir,
        env: { PATH: process.env.PATH, ...env, ...colour, ...more },
        extendEnv: false,
      };
      return (await execa(process.execPath, [program, ...args], options)).stdout;
    },
    async close() {
      await Promise.all([sandbox.close(), testbed.stop(), git.close(), github.close()]);
    },
  };
}
