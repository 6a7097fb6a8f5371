import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startApiProxy } from '../testbed/api-proxy.ts';
import type { TestCluster } from '../testbed/cluster.ts';
import { forgetFleet } from '../testbed/forget-fleet.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { startGitServer } from '../testbed/git-server.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { ensureTools } from '../testbed/tools.ts';
import { deliver, pushPayload, ZERO_SHA } from '../testbed/webhook.ts';
import type { Model } from './model.ts';
import { startAgent, startHub, type HubLink, type Process } from './processes.ts';
import { filesOf } from './repository.ts';
import { STAGES, type Setup } from './setups.ts';

const SECRET = 'soak';
const REPO = 'acme/fleet';

export type SoakFleet = Awaited<ReturnType<typeof createFleet>>;
export type Site = Awaited<ReturnType<typeof createSite>>;

/** One of a fleet's clusters, behind a proxy. */
async function createSite(fleet: string, cluster: TestCluster, name: string, mode: string) {
  const lease = ['Lease', 'fermata-system', `lock-${fleet}`] as const;
  return {
    name,
    mode,
    cluster,
    proxy: await startApiProxy(cluster),
    /** The id of the process that has the Lease. */
    holder: async () => Number((await cluster.get(...lease))?.spec.holderIdentity?.split('/')[1]),
    /** As if the 20 seconds had passed. Only for a holder that is dead. */
    expireLease: () => cluster.patch(...lease, { spec: { renewTime: '2020-01-01T00:00:00.000000Z' } }),
  };
}

/** A repository and a git server for one fleet, which has a namespace of its name in each cluster. */
export async function createFleet(
  setup: Setup,
  clusters: TestCluster[],
  dist: string,
  note: (line: string) => void,
) {
  const name = `soak-${randomBytes(4).toString('hex')}`;
  const directory = await mkdtemp(join(tmpdir(), 'fermata-soak-'));
  const [repo, git, tools, sites] = await Promise.all([
    createRepo(join(directory, 'repo')),
    startGitServer(join(directory, 'git')),
    ensureTools(['helm']),
    Promise.all(setup.modes.map((mode, at) => createSite(name, clusters[at], STAGES[at], mode))),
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
  await writeFile(
    env.KUBECONFIG,
    kubeconfigOf(Object.fromEntries(sites.map((site) => [site.name, site.proxy]))),
  );
  const processes: Process[] = [];
  const launch = (role: string) => {
    const label = `${role} ${processes.length}`;
    return { dist, env, onLine: (line: string) => note(`  ${label}: ${line}`) };
  };
  const kept = <T extends Process>(started: T) => {
    processes.push(started);
    return started;
  };
  let [head, folders] = [ZERO_SHA, 0];

  return {
    name,
    sites,
    /** Commits and pushes. Gives the payload of the webhook, which is still to be delivered. */
    async push(history: readonly Model[]) {
      const [before, after] = [head, (head = await repo.commit(filesOf(history, name, setup)))];
      note(`PUSHED: ${after}`);
      await remote.push();
      return pushPayload({ repo: REPO, cloneUrl: remote.url, ref: 'refs/heads/main', before, after });
    },
    deliver: (hub: string, payload: object) =>
      deliver(`${hub}/webhook`, { event: 'push', payload, secret: SECRET }),
    /** A rival starts with an empty store, and any other with that of the hub before it. */
    startHub: (isRival: boolean) =>
      startHub(launch('hub'), join(directory, `hub-${(folders += Number(isRival))}`)).then(kept),
    startAgent: (site: Site, link: HubLink) => startAgent(launch('agent'), site.name, link).then(kept),
    async close() {
      await Promise.all(processes.map((one) => one.kill()));
      await Promise.all([git.close(), ...sites.map(({ proxy }) => proxy.close())]);
      await rm(directory, { recursive: true, force: true, maxRetries: 3 });
      for (const { cluster } of sites) await forgetFleet(cluster, name);
    },
  };
}
