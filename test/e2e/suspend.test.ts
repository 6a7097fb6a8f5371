import { expect, test } from 'vitest';
import { scratchFolder } from '../preview/planning.ts';
import { eventually } from '../testbed/eventually.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, type World } from './harness/world.ts';

const app = (w: World, value: string, more?: object) =>
  w.release('app', [k.configMap('app', { value })], more);
const valueIn = async (w: World) => (await w.get('ConfigMap', 'app')).data.value;

test('a rollback by hand stays, and is reported, until resume or new inputs', async () => {
  const w = await createWorld();
  for (const value of ['one', 'two']) await w.converge({ releases: [app(w, value)] });
  const rollBack = () => one.helm(['rollback', 'app', '1', '--namespace', w.ns]);
  await rollBack();

  expect((await w.status()).item('app')).toMatchObject({
    state: 'overridden',
    reason: 'revision 3 was made by hand',
  });
  const swept = await w.sweep();
  expect(swept.item('app').revision).toBe(3);
  expect([swept.code, swept.item('app').state, await valueIn(w)]).toEqual([0, 'overridden', 'one']);

  await w.fermata('resume', `${w.ns}/app`);
  await w.converge();
  expect(await valueIn(w)).toBe('two');

  await rollBack();
  await w.converge();
  expect(await valueIn(w)).toBe('one');
  await w.converge({ releases: [app(w, 'three')] });
  expect(await valueIn(w)).toBe('three');
});

test('an upgrade by hand is an override too, though it inherits our labels, and its chart is the one shown', async () => {
  const w = await createWorld();
  await w.converge({ releases: [app(w, 'one')] });
  const folder = scratchFolder();
  await one.helm(['package', `${w.repo.dir}/charts/raw`, '--version', '0.9.0', '--destination', folder]);
  await one.helm(['upgrade', 'app', `${folder}/raw-0.9.0.tgz`, '--namespace', w.ns, '--reuse-values']);

  expect((await w.status()).item('app')).toMatchObject({ state: 'overridden', chart: 'raw 0.9.0' });
  expect((await w.sweep()).item('app')).toMatchObject({
    state: 'overridden',
    chart: 'raw 1.0.0',
    runningChart: 'raw 0.9.0',
  });
  const { entries } = JSON.parse((await w.fermata('history', '--output', 'json')).stdout);
  expect(entries[0]).toMatchObject({ state: 'overridden', chart: 'raw 0.9.0', previousChart: 'raw 1.0.0' });

  await w.fermata('resume', `${w.ns}/app`);
  await w.converge();
  expect((await w.status()).item('app')).toMatchObject({ state: 'ready', chart: 'raw 1.0.0' });
});

test('suspend takes effect while a pass is running, and shows who, when and why', async () => {
  const w = await createWorld();
  await w.converge({ releases: [w.release('first'), app(w, 'one', { dependsOn: ['first'] })] });
  await w.commit({
    releases: [
      w.release('first', [k.gated(k.deployment('slow'), 'go')]),
      app(w, 'two', { dependsOn: ['first'] }),
    ],
  });
  const pass = await w.begin();
  await eventually(async () => (await w.get('Deployment', 'slow')) !== undefined);

  expect((await w.fermata('suspend', `${w.ns}/app`, '--reason', 'incident 412')).code).toBe(0);
  await w.plant(k.configMap('go'));

  expect([(await pass.done).code, await valueIn(w)]).toEqual([0, 'one']);
  await one.patch('ConfigMap', w.ns, 'app', { data: { value: 'mended by hand' } });
  await w.sweep();
  expect(await valueIn(w)).toBe('mended by hand');
  const status = await w.fermata('status');
  expect([status.code, status.stdout]).toEqual([
    0,
    expect.stringMatching(
      /app +suspended.*\n +by on-call on \d{4}-\d\d-\d\d \d\d:\d\d UTC: incident 412\n +next: fermata resume/,
    ),
  ]);

  await w.fermata('resume', `${w.ns}/app`);
  await w.converge();
  expect(await valueIn(w)).toBe('two');
});

test('suspend: true holds changes until it is lifted, and resuming an intact release makes no revision', async () => {
  const w = await createWorld();
  await w.converge({ releases: [app(w, 'one')] });
  await w.converge({ releases: [app(w, 'two', { suspend: true })] });
  expect([await valueIn(w), (await w.status()).item('app').suspension.by]).toEqual(['one', 'git']);

  await w.converge({ releases: [app(w, 'two')] });
  for (const verb of ['suspend', 'resume']) await w.fermata(verb, `${w.ns}/app`);
  await w.converge();

  expect([await valueIn(w), await w.revisions('app')]).toEqual(['two', ['superseded', 'deployed']]);
  expect(await w.fermata('suspend', `${w.ns}/apq`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`Did you mean ${w.ns}/app?`),
  });
});
