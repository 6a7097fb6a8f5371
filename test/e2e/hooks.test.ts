import { expect, test } from 'vitest';
import { one } from '../testbed/shared-clusters.ts';
import { chartTests } from './harness/chart-tests.ts';
import * as k from './harness/objects.ts';
import { createWorld } from './harness/world.ts';

const ALWAYS = 'pre-install,pre-upgrade';

test('a claim and a Secret that become hooks are still there after the upgrade', async () => {
  const w = await createWorld();
  const objects = [k.claim('data'), k.secret('db', { password: 'hunter22' })];
  await w.converge({ releases: [w.release('app', objects, { wait: false })] });
  const uids = await w.uids('PersistentVolumeClaim/data');

  const hooks = objects.map((object) => k.hook(object, ALWAYS));
  const { item } = await w.converge({ releases: [w.release('app', hooks, { wait: false })] });

  expect(item('app').notes).toEqual([expect.stringMatching(/^skips the hook that would replace Persistent/)]);
  expect((await w.uids('PersistentVolumeClaim/data', 'Secret/db'))[0]).toBe(uids[0]);
});

test("a hook's claim outlives the retry of a first install, and a reinstall, unless allowDelete names it", async () => {
  const w = await createWorld();
  const app = (image: string, more = {}) => ({
    releases: [
      w.release('app', [k.hook(k.claim('data'), ALWAYS), k.hook(k.job('setup', image), 'post-install')], {
        wait: false,
        ...more,
      }),
    ],
  });
  expect((await w.apply(app('crash'))).item('app').state).toBe('failed');
  const uids = await w.uids('PersistentVolumeClaim/data');

  for (const state of [app('task:1'), {}, app('task:1')]) await w.converge(state);
  expect(await w.uids('PersistentVolumeClaim/data')).toEqual(uids);

  await w.converge(app('task:2', { allowDelete: ['pvc/data'] }));
  expect(await w.uids('PersistentVolumeClaim/data')).not.toEqual(uids);
});

test('a hook does not delete a namespace that exists', async () => {
  const w = await createWorld();
  const namespace = k.object('v1', 'Namespace', `${w.ns}-other`);
  await one.apply(namespace);
  const { metadata } = await one.get('Namespace', '', namespace.metadata.name);

  await w.converge({ releases: [w.release('app', [k.hook(namespace, 'pre-install')])] });

  expect((await one.get('Namespace', '', namespace.metadata.name)).metadata).toEqual(metadata);
});

test('a hook replaces no object of another owner, and one with no owner only with adopt', async () => {
  const w = await createWorld();
  await w.plant(k.secret('handmade', { password: 'only-copy' }));
  const state = (names: string[], more?: object) => ({
    manifests: { c: [k.secret('db', { password: 'from-git' })] },
    config: [w.entry('c')],
    releases: [
      w.release(
        'app',
        names.map((name) => k.hook(k.secret(name, { password: 'a-default' }), ALWAYS)),
        more,
      ),
    ],
  });

  const { item } = await w.apply(state(['db', 'handmade']));

  expect(item('app').reason.split('\n')).toEqual([
    expect.stringMatching(/Secret\/.*\/db, which belongs to config:/),
    expect.stringContaining(`add adopt: [Secret/${w.ns}/handmade]`),
  ]);
  const password = async (name: string) => atob((await w.get('Secret', name)).data.password);
  expect([await password('db'), await password('handmade')]).toEqual(['from-git', 'only-copy']);

  await w.converge(state(['handmade'], { adopt: ['Secret/handmade'] }));
  expect(await password('handmade')).toBe('a-default');
});

test.each([
  ['an uninstall', 'delete', 'uninstall'],
  ['a rollback', 'rollback', 'rollback'],
])('the hooks of %s replace only what they left themselves', async (_, event, action) => {
  const w = await createWorld();
  await w.plant(k.secret('handmade', { password: 'only-copy' }));
  const hooks = [
    k.hook(k.claim('data'), `pre-install,pre-${event}`),
    k.hook(k.secret('left', {}), `pre-install,pre-${event}`),
    k.hook(k.secret('db', {}), `pre-${event}`),
    k.hook(k.secret('handmade', {}), `post-${event}`),
  ];
  const others = { manifests: { c: [k.secret('db', { password: 'from-git' })] }, config: [w.entry('c')] };
  const withApp = (objects: object[]) => ({
    ...others,
    releases: [w.release('app', objects, { wait: false })],
  });
  await w.converge(withApp(hooks));
  const spared = () => w.uids('PersistentVolumeClaim/data', 'Secret/db', 'Secret/handmade');
  const [before, left] = [await spared(), await w.uids('Secret/left')];

  const failing = [k.hook(k.job('migrate', 'crash'), 'post-upgrade')];
  const { item } = await w.apply(action === 'uninstall' ? others : withApp(failing));

  expect(item('app').action).toBe(action);
  expect(await spared()).toEqual(before);
  expect((await w.get('PersistentVolumeClaim', 'data')).metadata.deletionTimestamp).toBeUndefined();
  expect(await w.uids('Secret/left')).not.toEqual(left);
  expect(
    item('app')
      .notes.filter((note: string) => note.startsWith('skips'))
      .sort(),
  ).toEqual([
    expect.stringMatching(/data, which allowDelete does not name$/),
    expect.stringMatching(/db, which belongs to config:/),
    expect.stringMatching(/handmade, which has no owner$/),
  ]);
});

test('a pre-delete hook that fails is named, with the way past it', async () => {
  const w = await createWorld();
  await w.converge({ releases: [w.release('app', [k.hook(k.job('bye', 'crash'), 'pre-delete')])] });

  const { reason } = (await w.apply({})).item('app');

  expect(reason).toMatch(/^not uninstalled: the pre-delete hook Job\/.*\/bye failed: .*exited with code 1/);
  await one.helm(/run helm (.*)\.$/.exec(reason)?.[1].split(' ') ?? []);
  expect((await w.converge()).item('app').state).toBe('removed');
});

test('a hook that the API server cannot read fails its revision, which is rolled back', async () => {
  const w = await createWorld();
  await w.converge({ releases: [w.release('app', [k.configMap('map')])] });
  const mistyped = k.hook(k.object('v1', 'Secret', 'login', { data: { p: 'hunter2!' } }), 'post-upgrade');

  const { item } = await w.apply({ releases: [w.release('app', [k.configMap('map'), mistyped])] });

  expect(item('app')).toMatchObject({ action: 'rollback', reason: expect.stringContaining('in base64') });
  expect(await w.revisions('app')).toEqual(['superseded', 'failed', 'deployed']);
});

test('a Job that an earlier run left in the way is named, with the way past it', async () => {
  const w = await createWorld();
  const app = (image: string) => {
    const annotations = { 'helm.sh/hook-delete-policy': 'hook-failed' };
    const job = k.hook(k.job('migrate', image, { metadata: { annotations } }), 'pre-install,pre-upgrade');
    return { releases: [w.release('app', [job])] };
  };
  await w.converge(app('task:1'));

  const { reason } = (await w.apply(app('task:2'))).item('app');

  expect(reason).toMatch(
    /spec.template: field is immutable. It exists already: delete it, or add before-hook/,
  );
});

test.each([
  ['a hook', (job: object) => k.hook(job, 'pre-install')],
  ['an object of the release', (job: object) => job],
])('a suspended Job that is %s is waited for', async (_, as) => {
  const w = await createWorld();
  const job = as(k.job('queued', 'task:1', { spec: { suspend: true } }));

  const { item } = await w.apply({ releases: [w.release('app', [job], { timeout: '2s' })] });

  expect(item('app')).toMatchObject({
    state: 'failed',
    chart: 'raw 1.0.0',
    reason: expect.stringContaining('it is suspended'),
  });
});

chartTests(() => createWorld());
