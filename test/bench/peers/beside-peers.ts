import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { startWebServer } from '../../charts/web-server.ts';
import { startFluxFrom } from '../../e2e/flux/controllers.ts';
import type { TestCluster } from '../../testbed/cluster.ts';
import { eventually } from '../../testbed/eventually.ts';
import { startGitServer } from '../../testbed/git-server.ts';
import { createSandbox, GO_DEFAULTS } from '../../testbed/sandbox.ts';
import { startTestbed } from '../../testbed/testbed.ts';
import { inSeconds, Samples, type Finding, type Part } from '../measure.ts';
import type { Contender } from './contender.ts';
import { direct } from './direct.ts';
import { fermata } from './fermata.ts';
import { flux } from './flux.ts';
import { helmfile } from './helmfile.ts';
import { race } from './race.ts';

const SIZE = 40;
/** Each makes the next revision of its first `changes` releases. The targets are how many times as fast Fermata is to be. */
const WORK: { name: string; changes: number; targets: Partial<Record<Peer, number>> }[] = [
  { name: `Install ${SIZE} releases`, changes: SIZE, targets: { flux: 2, helmfile: 3 } },
  { name: `All ${SIZE} change`, changes: SIZE, targets: { flux: 2, helmfile: 6 } },
  { name: 'One changes', changes: 1, targets: { flux: 1, helmfile: 40 } },
];
/** What each peer needs in the folder that `--peers` names. */
const PEERS = {
  flux: { name: 'Flux', files: ['helm-controller', 'source-controller'] },
  'flux-shared': { name: 'Flux with one shared HelmChart', files: ['helm-controller', 'source-controller'] },
  helmfile: { name: '`helmfile apply`', files: ['diff/plugin.yaml'] },
};
type Peer = keyof typeof PEERS;

/** Fermata, Flux, helmfile and the bare API server do the same work on one control plane, and take turns to go first. */
export const besidePeers: Part = async ({ dist, rounds, peers: folder }) => {
  const lacking = (peer: Peer) =>
    PEERS[peer].files.filter((file) => !folder || !existsSync(join(folder, file)));
  const [testbed, sandbox] = [await startTestbed(), createSandbox()];
  const git = await startGitServer(join(sandbox.directory, 'git'));
  const stops = [testbed.stop, sandbox.close, git.close];
  const samples = new Samples();
  try {
    const cluster = await testbed.startControlPlane('one');
    const chart = join(sandbox.directory, 'repo', 'app');
    await mkdir(chart, { recursive: true });
    await cluster.helm(['create', chart]);
    for (const namespace of ['fermata', 'direct', ...Object.keys(PEERS)])
      await cluster.kubectl(['create', 'namespace', namespace]);

    const contenders = [await fermata(cluster, { dist, sandbox, git, chart }), direct(cluster, chart)];
    if (folder && lacking('flux').length === 0) {
      const charts = await serveChart(cluster, chart, join(sandbox.directory, 'charts'));
      stops.push(charts.close, await startFluxFrom(cluster, folder, { env: GO_DEFAULTS }));
      contenders.push(
        await flux(cluster, charts.url, 'flux'),
        await flux(cluster, charts.url, 'flux-shared'),
      );
    }
    if (folder && lacking('helmfile').length === 0) contenders.push(await helmfile(cluster, chart, folder));

    // Fermata's turns are short, so one slow spell of the machine can cover several of them.
    for (let round = 0; round < rounds * 2; round++) {
      await runRound(cluster, contenders, samples);
      contenders.push(...contenders.splice(0, 1));
    }
  } finally {
    await Promise.all(stops.map((stop) => stop()));
  }

  return WORK.flatMap(({ name, targets }): Finding[] => {
    const [ours, limit] = [samples.seconds(`${name}: fermata`), samples.seconds(`${name}: direct`)];
    const beside = (peer: Peer): Finding => {
      const target = targets[peer];
      const row = { work: `${name}, against ${PEERS[peer].name}`, target: target ? `${target} or more` : '' };
      if (lacking(peer).length > 0)
        return {
          ...row,
          measured: `not measured: --peers must name a folder with ${lacking(peer).join(' and ')}`,
        };
      const theirs = samples.seconds(`${name}: ${peer}`);
      const measured = `${(theirs / ours).toFixed(1)} times as fast: ${inSeconds(ours)} against ${inSeconds(theirs)}`;
      return { ...row, measured, holds: target ? theirs / ours >= target : undefined };
    };
    const measured = `${(ours / limit).toFixed(1)} times the time: ${inSeconds(ours)} against ${inSeconds(limit)}`;
    return [
      beside('flux'),
      beside('flux-shared'),
      beside('helmfile'),
      { work: `${name}, against the bare API server`, measured, target: '' },
    ];
  });
};

/** A contender's releases are gone before the next one starts, so each finds the same cluster. */
async function runRound(cluster: TestCluster, contenders: Contender[], samples: Samples) {
  for (const contender of contenders) {
    const editions = Array.from({ length: SIZE }, () => '');
    for (const [index, { name, changes }] of WORK.entries()) {
      const releases = editions
        .fill(name, 0, changes)
        .map((edition, n) => ({ name: `app-${n}`, values: { podAnnotations: { edition } } }));
      const seconds = await race(cluster, contender, { releases, changes, revision: index + 1 });
      samples.add(`${name}: ${contender.namespace}`, { seconds, megabytes: NaN });
    }
    await contender.clear();
    const isGone = async (kind: string) => (await cluster.list(kind, contender.namespace)).length === 0;
    await eventually(async () => (await isGone('Secret')) && isGone('Pod'), {
      timeout: 120_000,
      interval: 500,
    });
  }
}

async function serveChart(cluster: TestCluster, chart: string, folder: string) {
  await cluster.helm(['package', chart, '--destination', folder]);
  await cluster.helm(['repo', 'index', folder]);
  return startWebServer(({ url = '' }, response) => {
    void readFile(join(folder, basename(url))).then((body) => response.end(body));
  });
}
