import { strict as assert } from 'node:assert';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { forgetFleet } from '../testbed/forget-fleet.ts';
import { createRepo, type Files } from '../testbed/git-repo.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { startTestbed, type Testbed } from '../testbed/testbed.ts';
import { ensureTools } from '../testbed/tools.ts';
import { document, Samples, tenfold, timedNode, type Part } from './measure.ts';

/** A fleet of its own on some clusters, and the command to run in it. */
async function fleetOn(
  testbed: Testbed,
  dist: string,
  name: string,
  clusters: Parameters<typeof kubeconfigOf>[0],
) {
  const { directory } = testbed;
  const repo = await createRepo(join(directory, name));
  const env = {
    HOME: directory,
    KUBECONFIG: join(directory, 'kubeconfig'),
    FERMATA_HELM: (await ensureTools(['helm'])).helm,
  };
  await writeFile(env.KUBECONFIG, kubeconfigOf(clusters));
  const listed = Object.keys(clusters).map((cluster) => document('Cluster', { name: cluster }, {}));
  return {
    repo,
    commit: (spec: object, files: Files = {}) =>
      repo.commit({
        ...files,
        'fermata.yaml': document('Fleet', { name }, {}),
        'clusters/all.yaml': listed.join('\n---\n'),
        'profiles/all.yaml': document('Profile', { name: 'all' }, { clusterSelector: {}, ...spec }),
      }),
    run: (command: string, more = {}) =>
      timedNode(directory, [join(dist, 'fermata.js'), command], { cwd: repo.dir, env: { ...env, ...more } }),
  };
}

/** 5,000 config objects against 500, in files of 100. */
export const tenTimesTheObjects: Part = async ({ dist, rounds }) => {
  const samples = new Samples();
  const testbed = await startTestbed();
  try {
    const one = await testbed.startCluster('one');
    for (let round = 0; round < rounds; round++) {
      for (const size of [500, 5000]) {
        const namespace = `objects-${size}-${round}`;
        const fleet = await fleetOn(testbed, dist, namespace, { one });
        const objectOf = (n: number) =>
          stringify({
            apiVersion: 'v1',
            kind: 'ConfigMap',
            metadata: { name: `settings-${n}` },
            data: { n: `${n}` },
          });
        const files = Array.from({ length: size / 100 }, (_, file) => [
          `config/${file}.yaml`,
          Array.from({ length: 100 }, (__, n) => objectOf(file * 100 + n)).join('---\n'),
        ]);
        await fleet.commit({ config: [{ path: 'config', namespace }] }, Object.fromEntries(files));
        samples.add(`${size} apply`, await fleet.run('apply'));
        assert.equal((await one.list('ConfigMap', namespace)).length, size);
        samples.add(`${size} sweep`, await fleet.run('sweep'));
        await fleet.commit({});
        samples.add(`${size} prune`, await fleet.run('apply'));
        assert.equal((await one.list('ConfigMap', namespace)).length, 0);
        await forgetFleet(one, namespace);
      }
    }
  } finally {
    await testbed.stop();
  }
  return ['apply', 'sweep', 'prune'].map((work) =>
    tenfold(`5,000 config objects: ${work}`, samples, [`500 ${work}`, `5000 ${work}`], '500'),
  );
};

/** 20 control planes against two, with eight releases each. */
export const tenTimesTheClusters: Part = async ({ dist, rounds }) => {
  const samples = new Samples();
  const testbed = await startTestbed();
  let mostHelms = 0;
  try {
    const clusters = [];
    for (let n = 0; n < 20; n += 2)
      clusters.push(...(await Promise.all([n, n + 1].map((one) => testbed.startControlPlane(`c${one}`)))));
    const counter = join(testbed.directory, 'counting-helm');
    const { helm } = await ensureTools(['helm']);
    const script = `#!/bin/sh\nprintf + >> "$0.log"\n'${helm}' "$@" && printf - >> "$0.log"\n`;
    await writeFile(counter, script, { mode: 0o755 });
    for (let round = 0; round < rounds; round++) {
      for (const size of [2, 20]) {
        const namespace = `clusters-${size}-${round}`;
        const chosen = Object.fromEntries(clusters.slice(0, size).map((cluster) => [cluster.name, cluster]));
        const fleet = await fleetOn(testbed, dist, namespace, chosen);
        await clusters[0].helm(['create', join(fleet.repo.dir, 'app')]);
        const release = { namespace, chart: { path: 'app' }, wait: false };
        await fleet.commit({
          releases: Array.from({ length: 8 }, (_, n) => ({ ...release, name: `app-${n}` })),
        });
        samples.add(`${size} clusters`, await fleet.run('apply', { FERMATA_HELM: counter }));
      }
    }
    let running = 0;
    for (const sign of await readFile(`${counter}.log`, 'utf8'))
      mostHelms = Math.max(mostHelms, (running += sign === '+' ? 1 : -1));
  } finally {
    await testbed.stop();
  }
  return [
    tenfold('20 clusters: first install', samples, ['2 clusters', '20 clusters'], '2'),
    { work: 'The same: helm processes at once', measured: `${mostHelms}`, target: '' },
  ];
};
