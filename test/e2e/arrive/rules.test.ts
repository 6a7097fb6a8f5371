import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { one } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { createWorld, documents, MODES, type World } from '../harness/world.ts';
import { storeElsewhere } from './leftovers.ts';

/** Has plain Helm deploy the release that `w.release('app', objects)` is. */
async function byHelm(w: World, objects: (object | string)[], major: 3 | 4 = 4) {
  await w.commit({});
  const args = ['upgrade', '--install', 'app', join(w.repo.dir, 'charts/raw'), '--namespace', w.ns];
  await one.helm([...args, '--create-namespace', '--values', '-'], {
    input: JSON.stringify({ objects }),
    major,
  });
}
const hook = k.hook(k.secret('hook', {}), 'pre-install,pre-upgrade');

describe.each(MODES)('a release that is what git wants, in %s mode', (mode) => {
  test('is taken over with no revision and no hook, and is let go if the trial is reverted', async () => {
    const w = await createWorld(mode);
    const objects = [k.deployment('web'), k.claim('data'), hook];
    await byHelm(w, objects, mode === 'push' ? 3 : 4);
    const uids = await w.uids('Deployment/web', 'PersistentVolumeClaim/data', 'Secret/hook');

    const taken = await w.converge({ releases: [w.release('app', objects)] });
    expect(taken.item('app').notes).toEqual([expect.stringContaining('takes over revision 1 as it is')]);
    expect(w.writes().filter((write) => write.includes(w.ns))).toEqual([
      `PATCH /api/v1/namespaces/${w.ns}/secrets/sh.helm.release.v1.app.v1`,
    ]);
    expect((await w.sweep()).item('app')).toEqual(expect.not.objectContaining({ drift: expect.anything() }));
    expect((await w.converge()).item('app').state).toBe('ready');

    expect((await w.converge({})).item('app').action).toBe('forget');
    expect(await w.revisions('app')).toEqual(['deployed']);
    expect(await w.uids('Deployment/web', 'PersistentVolumeClaim/data', 'Secret/hook')).toEqual(uids);
  });
});

test('a value that the chart makes up, or that tells the revision, stays; the first change is an upgrade', async () => {
  const w = await createWorld();
  const made = (value: string) => [
    k.secret('password', { password: '{{ randAlphaNum 16 }}' }),
    k.configMap('app', { revision: 'r{{ .Release.Revision }}', value }),
    k.hook(k.configMap('test-{{ randAlpha 5 | lower }}'), 'test'),
  ];
  await byHelm(w, made('a'));
  await byHelm(w, made('a'));
  const { data } = await w.get('Secret', 'password');

  await w.converge({ releases: [w.release('app', made('a'))] });
  expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
  expect((await w.get('Secret', 'password')).data).toEqual(data);

  await w.converge({ releases: [w.release('app', made('b'))] });
  expect((await w.get('ConfigMap', 'app')).data).toEqual({ revision: 'r3', value: 'b' });
});

test.each([
  ['its values', { values: { unused: 1 } }, {}],
  [
    'its patches',
    { patches: [{ target: 'ConfigMap', patch: [{ op: 'add', path: '/data/more', value: 'x' }] }] },
    {},
  ],
  ["its chart's version", {}, { 'charts/raw/Chart.yaml': 'apiVersion: v2\nname: raw\nversion: 1.0.1\n' }],
])('a release is upgraded if git differs in %s', async (_, more, files) => {
  const w = await createWorld();
  await byHelm(w, [k.configMap('app')]);
  await w.converge({ releases: [w.release('app', [k.configMap('app')], more)], files });
  expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
});

describe('records in another namespace', () => {
  test('are moved with their history, after a plan that writes nothing, and a namesake there stays', async () => {
    const [w, other] = await Promise.all([createWorld(), createWorld()]);
    await byHelm(w, [k.configMap('app', { value: 'old' }), hook]);
    await byHelm(w, [k.configMap('app', { value: 'new' }), hook]);
    await byHelm(other, [k.configMap('theirs')]);
    const store = await storeElsewhere(one, w.ns, 'app');
    const uids = await w.uids('ConfigMap/app', 'Secret/hook');

    await w.commit({ releases: [w.release('app', [k.configMap('app', { value: 'new' }), hook])] });
    expect((await w.fermata('plan', '--live')).stdout).toContain('takes over revision 2 as it is');
    expect(w.writes()).toEqual([]);

    await w.converge();
    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
    expect(await one.helmHistory(store, 'app')).toEqual([]);
    expect(await other.revisions('app')).toEqual(['deployed']);
    expect(await w.uids('ConfigMap/app', 'Secret/hook')).toEqual(uids);
    await one.helm(['rollback', 'app', '1', '--namespace', w.ns]);
    expect((await w.get('ConfigMap', 'app')).data.value).toBe('old');
  });

  test('that are newer than a different history at home stop the release', async () => {
    const w = await createWorld();
    await byHelm(w, [k.configMap('app')]);
    const store = await storeElsewhere(one, w.ns, 'app');
    await byHelm(w, [k.configMap('app'), k.configMap('stale')]);
    await one.patch('Secret', w.ns, 'sh.helm.release.v1.app.v1', {
      metadata: { labels: { modifiedAt: '1' } },
    });

    const result = await w.apply({ releases: [w.release('app', [k.configMap('app')])] });
    expect(result.item('app').reason).toContain(`different records in the namespaces ${w.ns} and ${store}`);
    expect(w.writes().filter((write) => write.includes(w.ns))).toEqual([]);
  });

  test('stay where they are while the release is blocked, and own their objects against a wildcard', async () => {
    const w = await createWorld();
    await byHelm(w, [k.configMap('app')]);
    await w.plant(k.configMap('stranger'));
    const store = await storeElsewhere(one, w.ns, 'app');

    const thief = await w.apply({ releases: [w.release('thief', [k.configMap('app')], { adopt: ['*'] })] });
    expect(thief.item('thief').reason).toContain(`belongs to the Helm release ${w.ns}/app`);
    const blocked = await w.apply({
      releases: [w.release('app', [k.configMap('app'), k.configMap('stranger')])],
    });
    expect(blocked.item('app').state).toBe('blocked');
    expect(await one.helmHistory(store, 'app')).toHaveLength(1);

    const upgraded = await w.converge({ releases: [w.release('app', [k.configMap('app', { key: 'new' })])] });
    expect(upgraded.item('app').action).toBe('upgrade');
    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
  });
});

describe('adopt with a wildcard', () => {
  const applied = k.deployment(
    'web',
    {},
    {
      metadata: { labels: { old: 'yes' } },
      spec: {
        template: {
          spec: {
            containers: [
              { name: 'main', image: 'app:1', env: [{ name: 'OLD', value: '1' }] },
              { name: 'sidecar', image: 'side:1' },
            ],
          },
        },
      },
    },
  );

  test.each([
    ['a release', 'apply', {}],
    ['a release', 'create', {}],
    ['a release with serverSide: false', 'apply', { serverSide: false }],
    ['config', 'apply', {}],
  ])(
    '%s takes an app from kubectl %s, and removes only the applied fields that git lacks',
    async (what, first, more) => {
      const w = await createWorld();
      await w.plant();
      const input = documents(
        applied,
        k.configMap('web', { key: 'value', gone: 'x' }),
        k.secret('web', { a: '1', gone: '2' }),
      );
      for (const verb of new Set([first, 'apply']))
        await one.kubectl([verb, '--namespace', w.ns, '--filename', '-'], { input });
      await one.patch('ConfigMap', w.ns, 'web', { data: { theirs: 'stays' } }, 'operator');
      const uids = await w.uids('Deployment/web', 'ConfigMap/web', 'Secret/web');

      const objects = [k.deployment('web'), k.configMap('web'), k.secret('web', { a: '1' })];
      await w.converge(
        what === 'config'
          ? { manifests: { c: objects }, config: [w.entry('c', { adopt: ['*'] })] }
          : {
              releases: [
                w.release('app', objects, {
                  adopt: ['deploy/*', `ConfigMap/${w.ns}/*`, 'Secret/*'],
                  ...more,
                }),
              ],
            },
      );
      const { metadata, spec } = await w.get('Deployment', 'web');
      expect(metadata.labels?.old).toBeUndefined();
      expect(spec.template.spec.containers).toEqual([
        expect.not.objectContaining({ env: expect.anything() }),
      ]);
      expect((await w.get('ConfigMap', 'web')).data).toEqual({ key: 'value', theirs: 'stays' });
      expect((await w.get('Secret', 'web')).data).toEqual({ a: btoa('1') });

      await w.converge({});
      expect(await w.uids('Deployment/web', 'ConfigMap/web', 'Secret/web')).toEqual(uids);
    },
  );

  test('a plan shows the fields of a server-side apply that will go', async () => {
    const w = await createWorld();
    await w.plant();
    await one.apply(k.merge(applied, { metadata: { namespace: w.ns } }), 'kustomize-controller');
    await w.commit({ manifests: { c: [k.deployment('web')] }, config: [w.entry('c', { adopt: ['*'] })] });
    const { stdout } = await w.fermata('plan', '--live');
    for (const field of ['old', 'env', 'sidecar']) expect(stdout).toContain(field);
    await w.converge();
    expect((await w.get('Deployment', 'web')).spec.template.spec.containers).toHaveLength(1);
  });

  test('removes once; a named object keeps its fields; an owner, or another kind, still blocks', async () => {
    const w = await createWorld();
    const tracked = {
      metadata: { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:/ConfigMap:x/owned' } },
    };
    const withExtra = (name: string) => k.configMap(name, { key: 'value', extra: 'x' });
    await w.plant(
      withExtra('named'),
      withExtra('any'),
      k.configMap('owned', undefined, tracked),
      k.secret('other', {}),
    );
    const at = (...objects: object[]) => ({
      releases: [w.release('app', objects, { adopt: ['cm/*', 'cm/named'] })],
    });

    expect(
      (await w.apply(at(k.configMap('owned'), k.secret('other', {})))).item('app').reason.split('\n').sort(),
    ).toEqual([
      expect.stringMatching(/owned belongs to the Argo CD application shop.*run fermata takeover/),
      expect.stringContaining('other exists and has no owner'),
    ]);
    await w.converge(at(k.configMap('named'), k.configMap('any')));
    expect((await w.get('ConfigMap', 'named')).data.extra).toBe('x');
    expect((await w.get('ConfigMap', 'any')).data.extra).toBeUndefined();

    await w.plant(withExtra('any'));
    await w.converge(at(k.configMap('named'), k.configMap('any', { key: 'new' })));
    expect((await w.get('ConfigMap', 'any')).data).toEqual({ key: 'new', extra: 'x' });
  });
});
