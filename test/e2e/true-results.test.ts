import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { worldBy } from './harness/routes.ts';
import { createWorld, documents } from './harness/world.ts';

describe.each(['the command', 'the hub'] as const)('after %s', (route) => {
  test('status names the version that runs and the one that failed, also once the release is suspended', async () => {
    const w = await worldBy(route);
    const state = (version: string, ...objects: object[]) => ({
      releases: [w.release('app', objects)],
      files: { 'charts/raw/Chart.yaml': `{apiVersion: v2, name: raw, version: ${version}}` },
    });
    const status = (...flags: string[]) =>
      route === 'the hub' ? w.hubStatus(...flags) : w.fermata('status', ...flags);
    const app = async () => w.resultOf(await status('--output', 'json')).item('app');
    await w.settle(state('1.0.0'));
    await w.deliver(state('2.0.0', k.job('migrate', 'crash')));
    expect(await app()).toMatchObject({ state: 'failed', chart: 'raw 1.0.0', failedChart: 'raw 2.0.0' });
    expect((await status()).stdout).toContain('raw 2.0.0 failed, and raw 1.0.0 still runs');

    await w.fermata('suspend', `${w.ns}/app`, '--reason', 'incident 7');
    const suspended =
      /suspended +raw 1.0.0[^]*incident 7\n +before that, raw 2.0.0 failed: Job\/\w+\/migrate is not ready/;
    expect((await w.fermata('status')).stdout).toMatch(suspended);
    await w.repo.commit();
    await w.deliver();
    expect((await status()).stdout).toMatch(suspended);

    await w.fermata('resume', `${w.ns}/app`);
    await w.settle(state('2.0.1'));
    expect([(await app()).chart, (await app()).failedChart]).toEqual(['raw 2.0.1', undefined]);
  });
});

test('the hub says when it last saw a cluster, and calls it stale after a missed sweep', async () => {
  const w = await worldBy('the hub');
  const began = new Date().toISOString();
  const { lastSeen, stale } = await w.settle({ releases: [w.release('app')] });
  expect([lastSeen > began, stale]).toEqual([true, undefined]);
  expect((await w.hubStatus()).stdout).toMatch(/all ready\. The oldest of this is from 20[^]*LAST SEEN/);

  const path = join((await w.serve()).dataDir, 'store/clusters/one/result.json');
  const record = JSON.parse(await readFile(path, 'utf8'));
  await writeFile(path, JSON.stringify({ ...record, seen: record.seen - 21 * 60_000 }));

  const { code, stdout } = await w.hubStatus();
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/1 cluster stale[^]*missed a sweep, and was last seen 21m/),
  ]);
});

test('plan --exit-code gives 1 for a chart that does not render, and 3 for its fix', async () => {
  const w = await createWorld();
  const codes = [];
  await w.commit({ releases: [w.release('app')] });
  for (const objects of [['{{ fail "no" }}'], [k.configMap('app')]]) {
    await w.commit({ releases: [w.release('app', objects)] });
    codes.push((await w.fermata('plan', '--base', 'HEAD~1', '--exit-code')).code);
  }
  expect(codes).toEqual([1, 3]);
});

test('validate and plans warn of what only looks like a reference', async () => {
  const w = await createWorld();
  await w.commit({});
  await w.commit({
    manifests: { c: [k.configMap('c', { name: '${clusters.name}' })] },
    config: [w.entry('c')],
    releases: [w.release('app', [], { values: { zone: '${vars.zone}' } })],
  });
  for (const command of [['validate'], ['plan', '--base', 'HEAD~1'], ['plan', '--live']]) {
    const { code, stdout } = await w.fermata(...command);
    expect([code, stdout]).toEqual([
      0,
      expect.stringMatching(
        /config\/c.yaml:\d+[^]*mean \$\{cluster.name}[^]*profiles\/main.yaml:\d+[^]*mean \$\{cluster.vars.zone}/,
      ),
    ]);
  }
});

test("a deleted CRD of a chart's crds/ is drift, and is made again with its objects", async () => {
  const w = await createWorld();
  const group = `${w.ns}.example.com`;
  const crd = ['CustomResourceDefinition', undefined, `widgets.${group}`] as const;
  onTestFinished(() => one.delete(...crd));
  await w.converge({
    releases: [w.release('app', [k.widget(group, 'w')])],
    files: { 'charts/raw/crds/widgets.yaml': documents(k.widgetCrd(group)) },
  });
  await w.helmRuns();
  expect([(await w.sweep('--exit-code')).code, await w.helmRuns()]).toEqual([0, []]);
  // As in a ledger of the first release.
  await w.editLedger((ledger) => delete ledger.releases[`${w.ns}/app`].crds);
  await one.kubectl(['delete', 'crd', crd[2]]);

  const missing = { object: `CustomResourceDefinition/${crd[2]}`, type: 'missing' };
  expect((await w.sweep('--dry-run')).item('app').drift[0]).toMatchObject({ ...missing, repaired: false });
  expect((await w.sweep()).item('app').drift).toMatchObject([
    { ...missing, repaired: true },
    { repaired: true },
  ]);
  expect([(await w.sweep('--exit-code')).code, await w.revisions('app')]).toEqual([0, ['deployed']]);
});

test('a Lease that is not renewed runs out, whatever time it states', async () => {
  const w = await createWorld();
  await w.converge({ releases: [] });
  const spec = { holderIdentity: 'gone', renewTime: '2999-01-01T00:00:00.000000Z', leaseDurationSeconds: 2 };
  await one.patch('Lease', 'fermata-system', `lock-${w.ns}`, { spec });

  expect((await w.converge()).output).toContain('waiting for the pass of gone');
});
