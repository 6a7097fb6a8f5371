import { strict as assert } from 'node:assert';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { createRepo } from '../testbed/git-repo.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { startTestbed } from '../testbed/testbed.ts';
import { ensureTools } from '../testbed/tools.ts';
import {
  document,
  inSeconds,
  Samples,
  tenfold,
  timed,
  timedNode,
  type Finding,
  type Part,
} from './measure.ts';

const CLUSTERS = ['one', 'two'];
const ROWS = [
  'First install',
  'Nothing changed',
  'One release changed on both clusters',
  'Sweep, with one object to repair',
];

interface Counts {
  requests: number;
  helms: number;
}

/** One round on fresh control planes: Fermata, and at the small size helmfile, each in a namespace of its own. */
async function round(
  dist: string,
  size: number,
  peerFirst: boolean | undefined,
  samples: Samples,
): Promise<Counts> {
  const [testbed, tools] = await Promise.all([startTestbed(), ensureTools(['helm', 'helmfile'])]);
  try {
    const { directory } = testbed;
    const [one, two] = await Promise.all(CLUSTERS.map(testbed.startCluster));
    const repo = await createRepo(join(directory, 'repo'));
    await one.helm(['create', join(repo.dir, 'app')]);
    const env = { HOME: directory, KUBECONFIG: join(directory, 'kubeconfig'), FERMATA_HELM: tools.helm };
    await writeFile(env.KUBECONFIG, kubeconfigOf({ one, two }));
    const releases = (edition: number) =>
      Array.from({ length: size }, (_, n) => ({
        name: `app-${n}`,
        values: { podAnnotations: { edition: String(n === 0 ? edition : 1) } },
      }));

    const commit = (edition: number) =>
      repo.commit({
        'fermata.yaml': document('Fleet', { name: 'bench' }, {}),
        'clusters/all.yaml': CLUSTERS.map((name) => document('Cluster', { name }, {})).join('\n---\n'),
        'profiles/apps.yaml': document(
          'Profile',
          { name: 'apps' },
          {
            clusterSelector: {},
            releases: releases(edition).map((release) => ({
              ...release,
              namespace: 'fermata',
              chart: { path: 'app' },
              wait: false,
            })),
          },
        ),
      });
    const fermata = (command: string, more = {}) =>
      timedNode(directory, [join(dist, 'fermata.js'), command], { cwd: repo.dir, env: { ...env, ...more } });
    const sync = async (edition: number) => {
      const listed = CLUSTERS.flatMap((kubeContext) =>
        releases(edition).map(({ name, values }) => ({
          name,
          kubeContext,
          namespace: 'helmfile',
          chart: join(repo.dir, 'app'),
          values: [values],
        })),
      );
      await writeFile(join(directory, 'helmfile.yaml'), stringify({ releases: listed }));
      return timed(
        tools.helmfile,
        ['--helm-binary', tools.helm, 'sync', '--skip-deps', '--concurrency', '4'],
        { cwd: directory, env },
      );
    };
    // The controllers go on working after an install, which would slow whatever is measured next.
    const settle = async (namespace: string) => {
      for (const cluster of [one, two])
        await cluster.kubectl([
          'wait',
          '--for=condition=Available',
          'deployment',
          '--all',
          '--namespace',
          namespace,
          '--timeout=5m',
        ]);
    };

    const peer = async () => {
      for (const [row, edition] of [1, 1, 2].entries()) {
        samples.add(`helmfile ${ROWS[row]}`, await sync(edition));
        await settle('helmfile');
      }
    };
    if (peerFirst === true) await peer();

    await commit(1);
    samples.add(`${size} ${ROWS[0]}`, await fermata('apply'));
    await settle('fermata');
    samples.add(`${size} ${ROWS[1]}`, await fermata('apply'));

    const requests = async () =>
      (await readFile(one.auditLog, 'utf8'))
        .split('\n')
        .filter((line) => line.includes('"userAgent":"fermata"')).length;
    const [before, counter] = [await requests(), join(directory, 'counting-helm')];
    await writeFile(`${counter}.log`, '');
    await writeFile(counter, `#!/bin/sh\nprintf x >> "$0.log"\nexec '${tools.helm}' "$@"\n`, { mode: 0o755 });
    await fermata('apply', { FERMATA_HELM: counter });
    const counts = {
      requests: (await requests()) - before,
      helms: (await readFile(`${counter}.log`)).length,
    };

    await commit(2);
    samples.add(`${size} ${ROWS[2]}`, await fermata('apply'));
    assert.equal((await two.helmHistory('fermata', 'app-0')).length, 2);
    await one.delete('Service', 'fermata', 'app-1');
    samples.add(`${size} ${ROWS[3]}`, await fermata('sweep'));
    assert.ok(await one.get('Service', 'fermata', 'app-1'));

    if (peerFirst === false) await peer();
    return counts;
  } finally {
    await testbed.stop();
  }
}

const samples = new Samples();
let smallCounts: Counts | undefined;

/** 2 clusters with 20 releases each, beside helmfile. The two take turns to go first. */
export const besideHelmfile: Part = async ({ dist, rounds }) => {
  for (let n = 0; n < rounds; n++) smallCounts = await round(dist, 20, n % 2 === 1, samples);
  const findings = ROWS.map((work, row): Finding => {
    const [ours, theirs, least] = [
      samples.seconds(`20 ${work}`),
      samples.seconds(`helmfile ${ROWS[row === 3 ? 1 : row]}`),
      [1, 20, 8, 8][row],
    ];
    const measured = `${(theirs / ours).toFixed(1)} times as fast: ${inSeconds(ours)} against ${inSeconds(theirs)}`;
    return { work, measured, target: `${least} or more`, holds: theirs / ours >= least };
  });
  return [
    ...findings,
    {
      work: 'Nothing changed: helm processes',
      measured: `${smallCounts?.helms}`,
      target: '0',
      holds: smallCounts?.helms === 0,
    },
  ];
};

/** The same with 200 releases on each cluster, against the figures for 20. */
export const tenTimesTheReleases: Part = async ({ dist, rounds }) => {
  const isMeasured = smallCounts !== undefined;
  let counts: Counts | undefined;
  for (let n = 0; n < rounds; n++) {
    if (!isMeasured) smallCounts = await round(dist, 20, undefined, samples);
    counts = await round(dist, 200, undefined, samples);
  }
  const findings = ROWS.map((work) =>
    tenfold(`200 releases: ${work.toLowerCase()}`, samples, [`20 ${work}`, `200 ${work}`], '20'),
  );
  const measured = `${smallCounts?.requests} for 20 releases, ${counts?.requests} for 200`;
  return [
    ...findings,
    {
      work: 'Nothing changed: API requests to a cluster',
      measured,
      target: 'the same',
      holds: counts?.requests === smallCounts?.requests,
    },
  ];
};
