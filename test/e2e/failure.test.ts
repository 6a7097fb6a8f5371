import { expect, test } from 'vitest';
import { eventually } from '../testbed/eventually.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld } from './harness/world.ts';

test("a failing upgrade rolls back, says the pod's reason, stalls after three tries, and resume grants more", async () => {
  const w = await createWorld();
  const app = (image: string, timeout = '3s') => ({
    releases: [w.release('app', [k.deployment('web', { image })], { timeout })],
  });
  await w.converge(app('app:1', '60s'));
  // On a busy machine the pod may take longer to fail than the release waits, so the verdict waits for the pod's.
  w.proxy.intercept(async ({ path }) => {
    if (
      path.endsWith('/pods') &&
      JSON.stringify((await w.get('Deployment', 'web')).spec).includes('missing:2')
    )
      await eventually(async () => JSON.stringify(await one.list('Pod', w.ns)).includes('ImagePullBackOff'));
    return undefined;
  });

  const first = await w.apply(app('missing:2'));
  expect(first.item('app')).toMatchObject({
    state: 'failed',
    reason: expect.stringMatching(/Deployment\/.*\/web is not ready.*pod web-.*ImagePullBackOff/),
  });
  expect((await w.get('Deployment', 'web')).spec.template.spec.containers[0].image).toBe('app:1');
  expect([(await w.apply()).item('app').state, (await w.apply()).item('app').state]).toEqual([
    'failed',
    'stalled',
  ]);

  await w.helmRuns();
  expect((await w.apply()).item('app')).toMatchObject({
    state: 'stalled',
    reason: expect.stringContaining('ImagePullBackOff'),
  });
  expect((await w.helmRuns()).filter(({ release }) => release)).toEqual([]);
  expect((await w.status()).item('app').next).toBe(`fermata resume ${w.ns}/app --cluster one`);

  await w.fermata('resume', `${w.ns}/app`);
  expect((await w.apply()).item('app').reason).toContain('Tried once');
  await w.converge(app('app:3', '60s'));
});

test('a rollback goes through a recreate, and such an upgrade is tried only once', async () => {
  const w = await createWorld();
  const app = (label: string, ...more: object[]) => ({
    releases: [w.release('app', [k.deployment('web', { app: label }), ...more], { recreate: ['deploy'] })],
  });
  await w.converge(app('old'));

  const { item } = await w.apply(app('new', k.job('fails', 'crash')));

  expect(item('app')).toMatchObject({ state: 'stalled', action: 'rollback' });
  expect((await w.get('Deployment', 'web')).spec.selector.matchLabels.app).toBe('old');
  expect(await w.revisions('app')).toEqual(['superseded', 'failed', 'deployed']);
});

test('nothing is deleted to make way for a revision whose record cannot be written', async () => {
  const w = await createWorld();
  const app = (label: string) => ({
    releases: [w.release('app', [k.deployment('web', { app: label })], { recreate: ['deploy'] })],
  });
  await w.converge(app('old'));
  const uids = await w.uids('Deployment/web');
  const stop = w.proxy.intercept(({ method, path }) => {
    if (method !== 'POST' || !path.endsWith(`/${w.ns}/secrets`)) return undefined;
    stop();
    return { status: 403 };
  });

  const { item } = await w.apply(app('new'));

  expect([item('app').state, await w.uids('Deployment/web')]).toEqual(['failed', uids]);
  expect((await w.get('Deployment', 'web')).spec.selector.matchLabels.app).toBe('old');
});

test('a render that never ends fails its release alone, and makes no revision', async () => {
  const w = await createWorld();
  const lookup = '{{ if lookup "v1" "ConfigMap" .Release.Namespace "never" }}{{ end }}';
  w.proxy.intercept(({ path }) => (path.endsWith('/configmaps/never') ? 'hang' : undefined));

  const { item } = await w.apply({
    releases: [w.release('endless', [lookup], { timeout: '1s' }), w.release('other')],
  });

  expect(item('endless')).toMatchObject({ state: 'failed', reason: 'it did not finish rendering in 30s' });
  expect([await w.revisions('endless'), await w.revisions('other')]).toEqual([[], ['deployed']]);
});

test('a failed hook is named, and a failed first install runs its install hooks again', async () => {
  const w = await createWorld();
  const app = (image: string) => ({
    releases: [w.release('app', [k.configMap('app'), k.hook(k.job('setup', image), 'post-install')])],
  });

  const { item } = await w.apply(app('crash'));
  expect(item('app').reason).toMatch(
    /the post-install hook Job\/.*\/setup failed: pod setup-.*exited with code 1/,
  );
  const uids = await w.uids('ConfigMap/app');

  expect((await w.converge(app('task:1'))).item('app').action).toBe('install');
  expect((await w.get('Job', 'setup')).status.succeeded).toBe(1);
  expect(await w.uids('ConfigMap/app')).toEqual(uids);
});

test('a failure holds only what depends on it, through an unchanged release too', async () => {
  const w = await createWorld();
  const state = (n: string, ...more: string[]) => ({
    releases: [
      w.release('base', more),
      w.release('middle', [], { dependsOn: ['base'] }),
      w.release('top', [k.configMap('top', { n })], { dependsOn: ['middle'] }),
      w.release('apart', [k.configMap('apart', { n })]),
    ],
  });
  await w.converge(state('one'));

  const { item } = await w.apply(state('two', '{{ required "set a name" .Values.name }}'));

  expect(['base', 'middle', 'top', 'apart'].map((name) => item(name).state)).toEqual([
    'failed',
    'ready',
    'suspended',
    'ready',
  ]);
  expect(item('top').reason).toMatch(/waits for .*\/base, which has failed.*set a name/);
  expect(await w.revisions('base')).toEqual(['deployed']);
});

test('throttling, errors and lost answers of the API server are ridden out', async () => {
  const w = await createWorld();
  await w.commit({
    manifests: { c: [k.configMap('c')] },
    config: [w.entry('c')],
    releases: [w.release('app', [k.configMap('app')])],
  });
  const faults = [
    undefined,
    { status: 429 },
    undefined,
    'drop-response',
    undefined,
    { status: 500 },
    undefined,
    'drop',
  ] as const;
  const seen = new Map<string, number>();
  let count = 0;
  w.proxy.intercept(({ userAgent, method, path }) => {
    const request = `${method} ${path}`;
    const fault =
      userAgent === 'fermata' && (seen.get(request) ?? 0) % 2 === 0
        ? faults[count++ % faults.length]
        : undefined;
    seen.set(request, fault ? 1 : 0);
    return fault;
  });

  await w.converge();

  expect(await w.revisions('app')).toEqual(['deployed']);
});
