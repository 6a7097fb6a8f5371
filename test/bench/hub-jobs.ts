import { strict as assert } from 'node:assert';
import { cp, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { execa } from 'execa';
import { BUNDLING } from '../../scripts/bundling.ts';
import { startFakeGitHub } from '../forges/github/fake-github.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { startGitServer } from '../testbed/git-server.ts';
import { createSandbox } from '../testbed/sandbox.ts';
import { ensureTools } from '../testbed/tools.ts';
import { document, inSeconds, Samples, timedNode, type Part } from './measure.ts';

/** Five profiles of ten releases. With `distinct`, every release uses a variable that each cluster has its own of. */
function fleetFiles(clusters: number, distinct: boolean, edition: number, stages: object[] = []) {
  const profile = (p: number) => ({
    clusterSelector: {},
    releases: Array.from({ length: 10 }, (_, n) => ({
      name: `app-${p}-${n}`,
      namespace: `team-${p}`,
      chart: { path: 'app' },
      valuesFiles: ['values.yaml'],
      values: {
        podAnnotations: {
          domain: '${cluster.vars.domain}',
          edition: String(p === 0 && n === 0 ? edition : 1),
        },
      },
    })),
  });
  const cluster = (n: number) =>
    document(
      'Cluster',
      { name: `c-${n}`, labels: { ring: n < 10 ? 'canary' : n < 100 ? 'staging' : 'prod' } },
      { vars: { domain: `${distinct ? `c-${n}.` : ''}example.com` } },
    );
  return {
    'fermata.yaml': document('Fleet', { name: 'bench' }, { rollout: { stages } }),
    'values.yaml': 'replicaCount: 2\nresources:\n  requests: {cpu: 100m, memory: 128Mi}\n',
    ...Object.fromEntries(Array.from({ length: clusters }, (_, n) => [`clusters/c-${n}.yaml`, cluster(n)])),
    ...Object.fromEntries(
      [0, 1, 2, 3, 4].map((p) => [
        `profiles/p-${p}.yaml`,
        document('Profile', { name: `p-${p}` }, profile(p)),
      ]),
    ),
  };
}

/** Each job starts with an empty store and no cache, so it fetches and resolves both commits. */
export const hubJobs: Part = async ({ rounds }) => {
  const sandbox = createSandbox();
  const { directory } = sandbox;
  const [git, github, { helm }] = await Promise.all([
    startGitServer(join(directory, 'git')),
    startFakeGitHub(),
    ensureTools(['helm']),
  ]);
  const program = join(directory, 'one-job.mjs');
  await build({ ...BUNDLING, entryPoints: ['test/bench/one-job.ts'], outfile: program });
  const samples = new Samples();

  const prepare = async (type: 'push' | 'plan', clusters: number) => {
    const name = `${type}-${clusters}`;
    const repo = await createRepo(join(directory, name));
    await execa(helm, ['create', join(repo.dir, 'app')]);
    const remote = await git.publish(repo, `bench/${name}`);
    const before = await repo.commit(fleetFiles(clusters, type === 'push', 1));
    await remote.push();
    const head = await repo.commit(fleetFiles(clusters, type === 'push', 2));
    await remote.push(type === 'push' ? 'main' : 'main:refs/pull/1/head');
    const env = {
      FERMATA_REPO_URL: remote.url,
      FERMATA_HELM: helm,
      ...(type === 'plan' && { ...github.env, FERMATA_GITHUB_REPO: github.github.repo }),
    };
    const args = [
      JSON.stringify(type === 'push' ? { type, before } : { type, subject: 1 }),
      String(type === 'push' ? clusters : 0),
    ];
    return async () => {
      github.github.pulls.set(1, { head });
      samples.add(
        name,
        await timedNode(directory, [program, await mkdtemp(join(directory, 'hub-')), ...args], { env }),
      );
      if (type === 'plan') assert.match(github.github.comments.pop().body, /edition: 1 → 2/);
    };
  };

  /** Here the store is that of a hub whose whole fleet has converged on the commit before. */
  const prepareRunning = async (name: string, stages: object[], passes: number) => {
    const repo = await createRepo(join(directory, name));
    await execa(helm, ['create', join(repo.dir, 'app')]);
    const remote = await git.publish(repo, `bench/${name}`);
    const env = { FERMATA_REPO_URL: remote.url };
    const pushJob = (hub: string, expected: string) =>
      timedNode(directory, [program, hub, JSON.stringify({ type: 'push' }), expected], { env });
    const converged = join(directory, `${name}-hub`);
    for (const edition of [1, 2]) {
      await repo.commit(fleetFiles(1000, true, edition, stages));
      await remote.push();
      if (edition === 1) await pushJob(converged, 'all');
    }
    return async () => {
      const hub = await mkdtemp(join(directory, 'hub-'));
      await cp(join(converged, 'store'), join(hub, 'store'), { recursive: true });
      samples.add(name, await pushJob(hub, String(passes)));
    };
  };
  const rings = ['canary', 'staging', 'prod'].map((ring) => ({
    name: ring,
    clusterSelector: { matchLabels: { ring } },
  }));

  try {
    const jobs = [
      await prepareRunning('unstaged', [], 1000),
      await prepareRunning('staged', rings, 10),
      await prepare('push', 100),
      await prepare('push', 1000),
      await prepare('plan', 1),
      await prepare('plan', 100),
    ];
    for (let n = 0; n < rounds; n++) for (const run of jobs) await run();
    const [hundred, thousand, single, identical] = ['push-100', 'push-1000', 'plan-1', 'plan-100'].map(
      (name) => samples.seconds(name),
    );
    const megabytes = samples.megabytes('push-1000');
    const staged = samples.seconds('staged') / samples.seconds('unstaged');
    return [
      {
        work: 'Push job, 1,000 clusters of 50 releases',
        measured: `${(thousand / hundred).toFixed(1)} times the time for 100: ${inSeconds(thousand)}, ${megabytes.toFixed(0)} MB`,
        target: '12 or less, under 512 MB',
        holds: thousand / hundred <= 12 && megabytes < 512,
      },
      {
        work: 'Push job, the same clusters in three stages',
        measured: `${staged.toFixed(2)} times the time with none: ${inSeconds(samples.seconds('staged'))}, ${samples.megabytes('staged').toFixed(0)} MB`,
        target: '1.5 or less, under 512 MB',
        holds: staged <= 1.5 && samples.megabytes('staged') < 512,
      },
      {
        work: 'Pull-request plan, 100 identical clusters',
        measured: `${(identical / single).toFixed(1)} times the time for one: ${inSeconds(identical)}`,
        target: '2 or less',
        holds: identical / single <= 2,
      },
    ];
  } finally {
    await Promise.all([git.close(), github.close(), sandbox.close()]);
  }
};
