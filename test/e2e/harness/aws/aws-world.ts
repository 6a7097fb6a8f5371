import { join } from 'node:path';
import { expect, inject, onTestFailed, onTestFinished } from 'vitest';
import type { Moto } from '../../../hosts/moto.ts';
import { eventually } from '../../../testbed/eventually.ts';
import { startGitServer, type GitServerOptions } from '../../../testbed/git-server.ts';
import { kubeconfigOf } from '../../../testbed/kubeconfig.ts';
import { two } from '../../../testbed/shared-clusters.ts';
import { deliver, pushPayload, ZERO_SHA } from '../../../testbed/webhook.ts';
import { createWorld, document, documents, type FleetState } from '../world.ts';
import { deploy } from './cloud.ts';

export interface AwsWorldOptions extends GitServerOptions {
  settings?: Record<string, string>;
  node?: string;
  /** Of the bare repository, if it is not to be read over HTTP. */
  addressOf?: (dir: string) => string;
}

export type AwsWorld = Awaited<ReturnType<typeof createAwsWorld>>;

/** A world whose hub is on AWS. It has the clusters `one` and `two`, each reached by a named secret. */
export async function createAwsWorld(moto: Moto, { settings, node, auth, addressOf }: AwsWorldOptions = {}) {
  const w = await createWorld();
  const git = await startGitServer(join(w.directory, 'git'), { auth });
  onTestFinished(() => git.close());
  const remote = await git.publish(w.repo, 'acme/fleet');
  const cloud = await deploy({
    moto,
    node,
    dist: inject('dist'),
    directory: w.directory,
    settings: { FERMATA_REPO_URL: addressOf?.(remote.dir) ?? remote.url, ...settings },
  });
  onTestFinished(async () => void (await cloud.close()));
  onTestFailed(() => console.error(cloud.lines.join('\n')));
  await cloud.addSecret('named/one', kubeconfigOf({ one: w.proxy }));
  await cloud.addSecret('named/two', two.kubeconfig());
  // A delivery gives up after ten seconds, which a cold start on a busy machine can exceed.
  await eventually(async () => (await fetch(cloud.webhookUrl)).status === 405, { timeout: 90_000 });

  const hook = async (
    payload: object,
    options?: { event?: string; form?: boolean; secret?: string; id?: string },
  ) =>
    deliver(cloud.webhookUrl, { event: 'push', secret: await cloud.secret('webhook'), payload, ...options });

  let pushed = ZERO_SHA;
  /** Commits and pushes, and gives the payload of the webhook. `others` replaces the cluster `two`. */
  async function commit(state: FleetState, others: Record<string, object> = { two: { secret: 'two' } }) {
    const clusters = Object.entries(others).map(([name, connection]) => [
      `clusters/${name}.yaml`,
      documents(document('Cluster', { name, labels: { name } }, { connection })),
    ]);
    const after = await w.commit({
      labels: { name: 'one' },
      cluster: { connection: { secret: 'one' } },
      ...state,
      files: { ...Object.fromEntries(clusters), ...state.files },
    });
    await remote.push('main');
    const before = pushed;
    pushed = after;
    return pushPayload({ repo: 'acme/fleet', cloneUrl: remote.url, ref: 'refs/heads/main', before, after });
  }

  return {
    ...w,
    cloud,
    git,
    remote,
    hook,
    commit,
    /** Commits, delivers the webhook, and waits until the hub has done all that follows. */
    async push(...args: Parameters<typeof commit>) {
      expect((await hook(await commit(...args))).status).toBe(202);
      await cloud.drain();
    },
    async sweep() {
      await cloud.tick();
      await cloud.drain();
    },
    /** What the store says about a cluster's last pass. */
    async resultOf(cluster: string) {
      const { Body } = await cloud.s3.getObject({
        Bucket: cloud.bucket,
        Key: `clusters/${cluster}/result.json`,
      });
      return JSON.parse(await Body.transformToString()).result;
    },
    /** The statuses of a release's revisions on `one` and on `two`. */
    onBoth: async (name: string) => [
      await w.revisions(name),
      (await two.helmHistory(w.ns, name)).map(({ status }) => status),
    ],
    passes: (cluster: string) =>
      cloud.deliveries.filter(({ job }) => job.type === 'pass' && job.cluster === cluster),
  };
}
