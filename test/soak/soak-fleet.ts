import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startApiProxy } from '../testbed/api-proxy.ts';
import type { TestCluster } from '../testbed/cluster.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { startGitServer } from '../testbed/git-server.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { ensureTools } from '../testbed/tools.ts';
import { deliver, pushPayload, ZERO_SHA } from '../testbed/webhook.ts';
import { startHubProcess, type HubProcess } from './hub-process.ts';
import type { Model } from './model.ts';
import { filesOf } from './repository.ts';

const SECRET = 'soak';
const REPO = 'acme/fleet';

export type SoakFleet = Awaited<ReturnType<typeof createFleet>>;

/** A repository, a git server and a proxy for one fleet, with a namespace of its name. */
export async function createFleet(cluster: TestCluster, dist: string, note: (line: string) => void) {
  const name = `soak-${randomBytes(4).toString('hex')}`;
  const directory = await mkdtemp(join(tmpdir(), 'fermata-soak-'));
  const [repo, git, proxy, tools] = await Promise.all([
    createRepo(join(directory, 'repo')),
    startGitServer(join(directory, 'git')),
    startApiProxy(cluster),
    ensureTools(['helm']),
  ]);
  const remote = await git.publish(repo, REPO);
  const env = {
    PATH: process.env.PATH,
    HOME: directory,
    TMPDIR: directory,
    KUBECONFIG: join(directory, 'kubeconfig'),
    FERMATA_HELM: tools.helm,
    FERMATA_REPO_URL: remote.url,
    FERMATA_WEBHOOK_SECRET: SECRET,
    FERMATA_SWEEP_INTERVAL: '24h',
  };
  await writeFile(env.KUBECONFIG, kubeconfigOf({ one: proxy }));
  const hubs: HubProcess[] = [];
  const lease = ['Lease', 'fermata-system', `lock-${name}`] as const;
  let head = ZERO_SHA;

  return {
    name,
    proxy,
    /** Commits and pushes. Gives the payload of the webhook, which is still to be delivered. */
    async push(history: readonly Model[]) {
      const [before, after] = [head, (head = await repo.commit(filesOf(history, name)))];
      await remote.push();
      return pushPayload({ repo: REPO, cloneUrl: remote.url, ref: 'refs/heads/main', before, after });
    },
    deliver: (hub: HubProcess, payload: object) =>
      deliver(`${hub.url}/webhook`, { event: 'push', payload, secret: SECRET }),
    /** On the data folder of an earlier hub, or on a new one. */
    async startHub(dataDir = join(directory, `hub-${hubs.length}`)) {
      const number = hubs.length;
      hubs.push(await startHubProcess(dist, dataDir, env, (line) => note(`  hub ${number}: ${line}`)));
      return hubs[number];
    },
    holds: async (hub: HubProcess): Promise<boolean> =>
      (await cluster.get(...lease))?.spec.holderIdentity?.split('/')[1] === String(hub.pid),
    /** As if the 20 seconds had passed. Only for a holder that is dead: a frozen one's helm may still run. */
    expireLease: () => cluster.patch(...lease, { spec: { renewTime: '2020-01-01T00:00:00.000000Z' } }),
    async close() {
      await Promise.all(hubs.map((hub) => hub.kill()));
      await Promise.all([proxy.close(), git.close()]);
      await rm(directory, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
