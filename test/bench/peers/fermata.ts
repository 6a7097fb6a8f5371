import { join } from 'node:path';
import type { TestCluster } from '../../testbed/cluster.ts';
import { createRepo } from '../../testbed/git-repo.ts';
import type { GitServer } from '../../testbed/git-server.ts';
import { GO_DEFAULTS, type Sandbox } from '../../testbed/sandbox.ts';
import { ensureTools } from '../../testbed/tools.ts';
import { deliver, pushPayload } from '../../testbed/webhook.ts';
import { document } from '../measure.ts';
import type { Contender, Release } from './contender.ts';

const [REPO, SECRET] = ['acme/fleet', 'bench'];

/** A running hub, from the delivery of a push's webhook. The chart is in the repository. */
export async function fermata(
  cluster: TestCluster,
  { dist, sandbox, git, chart }: { dist: string; sandbox: Sandbox; git: GitServer; chart: string },
): Promise<Contender> {
  const namespace = 'fermata';
  const repo = await createRepo(join(chart, '..'));
  const remote = await git.publish(repo, REPO);
  const push = async (releases: Release[]) => {
    const listed = releases.map((release) => ({
      ...release,
      namespace,
      chart: { path: 'app' },
      wait: false,
    }));
    const commit = await repo.commit({
      'fermata.yaml': document('Fleet', { name: 'bench' }, { maxUninstalls: 1000 }),
      'clusters/one.yaml': document('Cluster', { name: cluster.name }, {}),
      'profiles/apps.yaml': document('Profile', { name: 'apps' }, { clusterSelector: {}, releases: listed }),
    });
    await remote.push();
    return commit;
  };

  let [hub, head] = ['', await push([])];
  await sandbox.start({
    name: 'hub',
    program: process.execPath,
    args: [join(dist, 'fermata.js'), 'serve', '--port', '0'],
    env: {
      ...GO_DEFAULTS,
      KUBECONFIG: cluster.kubeconfigPath,
      FERMATA_HELM: (await ensureTools(['helm'])).helm,
      FERMATA_REPO_URL: remote.url,
      FERMATA_WEBHOOK_SECRET: SECRET,
      // A sweep would roll out a pushed commit before its webhook starts the clock.
      FERMATA_SWEEP_INTERVAL: '12h',
    },
    ready: (output) =>
      (hub = /Listening on (\S+)/.exec(output)?.[1] ?? '') !== '' && /converged/.test(output),
  });

  const prepare: Contender['prepare'] = async (releases) => {
    const [before, after] = [head, (head = await push(releases))];
    const payload = pushPayload({ repo: REPO, cloneUrl: remote.url, ref: 'refs/heads/main', before, after });
    return () => deliver(`${hub}/webhook`, { event: 'push', payload, secret: SECRET });
  };
  return { namespace, prepare, clear: async () => (await prepare([]))() };
}
