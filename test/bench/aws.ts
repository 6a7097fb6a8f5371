import { cpus, loadavg } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { markdownTable } from 'markdown-table';
import { deploy } from '../e2e/harness/aws/cloud.ts';
import { configMap, deployment, service } from '../e2e/harness/objects.ts';
import { startFakeGitHub, TOKEN } from '../forges/github/fake-github.ts';
import { startMoto } from '../hosts/moto.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { startGitServer } from '../testbed/git-server.ts';
import { startTestbed } from '../testbed/testbed.ts';
import { deliver, pushPayload, ZERO_SHA } from '../testbed/webhook.ts';
import { monthOf, type Usage } from './aws-cost.ts';

// Times the built worker under Node 24, and prints the tables of docs/aws.md: npx tsx test/bench/aws.ts

const [RELEASES, RUNS, FLEETS] = [20, 5, [10, 100, 1000]];
const SENT = { status: 200, body: { Successful: [], Failed: [] } };
const load = loadavg()[0];

const [testbed, moto, github] = await Promise.all([startTestbed(), startMoto(), startFakeGitHub()]);
const { directory } = testbed;
const dist = join(directory, 'dist');
await execa('tsx', ['scripts/build.ts', dist], { preferLocal: true });
const [cluster, repo, git] = await Promise.all([
  testbed.startCluster('bench'),
  createRepo(join(directory, 'repo')),
  startGitServer(join(directory, 'git')),
]);
const remote = await git.publish(repo, 'acme/fleet');
const settings = { FERMATA_REPO_URL: remote.url, FERMATA_GITHUB_API_URL: github.url };
const cloud = await deploy({ moto, dist, directory, settings });
await cloud.addSecret('named/c0', cluster.kubeconfig());
await cloud.addSecret('worker/github-token', TOKEN);

const document = (kind: string, name: string, spec: object) =>
  JSON.stringify({ apiVersion: 'fermata/v1', kind, metadata: { name }, spec });
const NAME = '{{ .Release.Name }}';

async function commit(clusters: number, edition: number) {
  const releases = Array.from({ length: RELEASES }, (_, index) => ({
    name: `app-${index}`,
    namespace: 'bench',
    chart: { path: 'charts/app' },
    values: { edition: index === 0 ? edition : 0, host: '${cluster.name}' },
  }));
  const objects = [deployment(NAME), service(NAME), configMap(NAME, { edition: '{{ .Values.edition }}' })];
  const after = await repo.commit({
    'fermata.yaml': document('Fleet', 'bench', {}),
    'clusters/all.yaml': Array.from({ length: clusters }, (_, index) =>
      document('Cluster', `c${index}`, { connection: { secret: `c${index}` } }),
    ).join('\n---\n'),
    'profiles/apps.yaml': document('Profile', 'apps', { clusterSelector: {}, releases }),
    'charts/app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
    'charts/app/templates/all.yaml': objects.map((one) => JSON.stringify(one, null, 1)).join('\n---\n'),
  });
  await remote.push('main');
  return pushPayload({
    repo: 'acme/fleet',
    cloneUrl: remote.url,
    ref: 'refs/heads/main',
    before: ZERO_SHA,
    after,
  });
}

async function usageOf(work: () => Promise<unknown>): Promise<Usage> {
  for (const list of [cloud.deliveries, cloud.gateway.calls, cloud.lines]) list.length = 0;
  await work();
  if (
    cloud.deliveries.some(({ outcome }) => outcome !== 'done') ||
    cloud.logs().some((line) => line.UnconvergedPasses || line.level === 'error')
  )
    throw new Error(`A job failed:\n${cloud.lines.join('\n')}`);
  const calls: Usage['calls'] = {};
  for (const { action } of cloud.gateway.calls) calls[action] = (calls[action] ?? 0) + 1;
  const seconds = cloud.deliveries.reduce((sum, { began, ended = 0 }) => sum + ended - began, 0) / 1000;
  const invocations = cloud.deliveries.length;
  // Lambda adds three lines of its own to each invocation.
  return { seconds, invocations, calls, logBytes: cloud.lines.join('\n').length + 400 * invocations };
}

const round = async () => cloud.deliver(await cloud.receive(cloud.queue.url));

/** What follows a round, for the one cluster: its pass, and the jobs that report on it. */
async function afterRound(edition?: number, isCold = false) {
  if (edition === undefined) await cloud.tick();
  else
    await deliver(cloud.webhookUrl, {
      event: 'push',
      secret: await cloud.secret('webhook'),
      payload: await commit(1, edition),
    });
  await round();
  if (isCold) await cloud.restart();
  return usageOf(() => cloud.drain(1));
}

async function median(measure: (run: number) => Promise<Usage>) {
  const all: Usage[] = [];
  for (let run = 1; run <= RUNS; run++) all.push(await measure(run));
  return all.sort((left, right) => left.seconds - right.seconds)[Math.floor(RUNS / 2)];
}

try {
  const install = await afterRound(0);
  const upgrade = await median((run) => afterRound(run));
  const cold = await median(() => afterRound(undefined, true));
  const sweep = await median(() => afterRound());
  const jobs: [string, Usage][] = [
    [`Install ${RELEASES} releases (one run)`, install],
    ['Upgrade one of them', upgrade],
    ['Sweep them, with no drift', sweep],
    ['The same sweep in a new process', cold],
  ];
  const months = [];
  for (const clusters of FLEETS) {
    await commit(clusters, RUNS);
    const usage = await median(async () => {
      await cloud.tick();
      // These passes must not run, and moto takes longer for each message that a queue already holds.
      const remove = cloud.gateway.intercept(({ action }) =>
        action === 'sqs:SendMessage' ? SENT : undefined,
      );
      return usageOf(round).finally(remove);
    });
    jobs.push([`Resolve ${clusters} clusters and enqueue their passes`, usage]);
    months.push(monthOf(clusters, { sweep, upgrade, round: usage }));
  }

  const calls = (usage: Usage) => Object.values(usage.calls).reduce((sum, count) => sum + count, 0);
  console.log(`${cpus().length} × ${cpus()[0].model}, load ${load.toFixed(1)} at the start\n`);
  const rows = jobs.map(([name, usage]) => [
    name,
    `${usage.seconds.toFixed(2)} s`,
    `${usage.invocations}`,
    `${calls(usage)}`,
  ]);
  console.log(`${markdownTable([['Work', 'Time', 'Invocations', 'Calls to AWS'], ...rows])}\n`);
  console.log(
    markdownTable([Object.keys(months[0]), ...months.map((month) => Object.values(month).map(String))]),
  );
} finally {
  await Promise.all([cloud.close(), git.close(), github.close()]);
  await Promise.all([moto.close(), testbed.stop()]);
}
