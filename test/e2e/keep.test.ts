import { expect, test } from 'vitest';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, type World } from './harness/world.ts';

const precious = (w: World, n: string) => [
  k.object('v1', 'Namespace', `${w.ns}-${n}`),
  k.widgetCrd(`${n}.${w.ns}.example.com`),
  k.claim(n),
];

/** Which of the three kept objects, and of a plain one beside them, exist and are not being deleted. */
async function surviving(w: World, n: string) {
  const found = await Promise.all(
    [...precious(w, n), k.configMap(n)].map(({ kind, metadata }) => one.get(kind, w.ns, metadata.name)),
  );
  return found.flatMap((object) => (object && !object.metadata.deletionTimestamp ? [object.kind] : []));
}
const KEPT = ['Namespace', 'CustomResourceDefinition', 'PersistentVolumeClaim'];

test.each([
  ['survive', [], KEPT],
  ['go, if allowDelete names them, with', ['ns', 'crd', 'pvc'], []],
])(
  'Namespaces, CRDs and claims %s a removed template, a rollback, an uninstall and a prune',
  async (_, allowDelete, left) => {
    const w = await createWorld();
    const of = (...names: string[]) => names.flatMap((n) => [...precious(w, n), k.configMap(n)]);
    const app = (...objects: object[]) => ({ releases: [w.release('app', objects, { allowDelete })] });
    await w.converge({
      ...app(...of('dropped', 'last')),
      manifests: { c: of('pruned') },
      profiles: { c: { config: [w.entry('c', { allowDelete })] } },
    });

    await w.converge(app(...of('last')));
    expect([await surviving(w, 'dropped'), await surviving(w, 'pruned')]).toEqual([left, left]);

    expect((await w.apply(app(...of('last', 'failed'), k.job('fails', 'crash')))).item('app').action).toBe(
      'rollback',
    );
    await w.converge({});
    expect([await surviving(w, 'failed'), await surviving(w, 'last')]).toEqual([left, left]);
  },
);

test('a kept claim is taken back by its release, and by another only with adopt', async () => {
  const w = await createWorld();
  const app = w.release('app', [k.claim('data')]);
  await w.converge({ releases: [app] });
  const uids = await w.uids('PersistentVolumeClaim/data');
  await w.converge({});
  await w.converge({ releases: [app] });
  await w.converge({ releases: [w.release('app')] });

  const other = (adopt: string[]) => ({
    releases: [w.release('app'), w.release('other', [k.claim('data')], { adopt })],
  });
  expect((await w.apply(other([]))).item('other').reason).toContain('has no owner');
  await w.converge(other(['pvc/data']));
  expect(await w.uids('PersistentVolumeClaim/data')).toEqual(uids);
});

test('allowDelete does not delete a namespace in which something else lives', async () => {
  const w = await createWorld();
  const tenant = w.release('tenant', [k.configMap('tenant')]);
  const owner = { config: [{ path: 'config/ns.yaml', allowDelete: ['Namespace'] }] };
  await w.converge({
    manifests: { ns: [k.object('v1', 'Namespace', w.ns)] },
    profiles: { owner },
    releases: [tenant],
  });

  const { item } = await w.apply({ releases: [tenant] });

  expect(item('ns').reason).toContain(`${w.ns}/tenant still uses Namespace/${w.ns}`);
  expect((await one.get('Namespace', undefined, w.ns)).status.phase).toBe('Active');
});

test.each([
  ['a later upgrade', (w: World) => [w.release('app', [k.configMap('base', { n: 'two' })])]],
  ['an uninstall', () => []],
])('what only a failed revision made is deleted by %s', async (_, releases) => {
  const w = await createWorld();
  const failing = (name: string) => ({
    releases: [
      w.release('app', [k.configMap('base'), k.configMap(name), k.job(name, 'crash')], { onFailure: 'keep' }),
    ],
  });
  await w.converge({ releases: [w.release('app', [k.configMap('base')])] });
  for (const name of ['first', 'second'])
    expect((await w.apply(failing(name))).item('app').state).toBe('failed');
  await w.uids('ConfigMap/second');

  await w.converge({ releases: releases(w) });

  expect((await one.list('ConfigMap', w.ns)).filter(({ metadata }) => metadata.name !== 'base')).toEqual([]);
  expect(await one.list('Job', w.ns)).toEqual([]);
});

test('an object that someone else has taken since is deleted by neither an upgrade nor a prune', async () => {
  const w = await createWorld();
  await w.converge({
    manifests: { c: [k.configMap('b')] },
    config: [w.entry('c')],
    releases: [w.release('app', [k.configMap('a')])],
  });
  const input = JSON.stringify({ objects: [k.configMap('a'), k.configMap('b')] });
  await one.helm(
    ['install', 'theirs', `${w.repo.dir}/charts/raw`, '-n', w.ns, '-f', '-', '--take-ownership'],
    { input },
  );

  await w.converge({ releases: [w.release('app')] });

  await w.uids('ConfigMap/a', 'ConfigMap/b');
});

test('a release whose old manifest holds a kind that the cluster has lost can still be upgraded', async () => {
  const w = await createWorld();
  const group = `${w.ns}.example.com`;
  await w.plant(k.widgetCrd(group));
  await w.converge({ releases: [w.release('app', [k.configMap('app'), k.widget(group, 'w')])] });
  await one.kubectl(['delete', 'crd', `widgets.${group}`]);

  await w.converge({ releases: [w.release('app', [k.configMap('app')])] });

  expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
});

test('allowDelete does not delete a namespace that holds a kept claim', async () => {
  const w = await createWorld();
  await w.converge({
    manifests: { c: [k.object('v1', 'Namespace', w.ns)] },
    config: [w.entry('c', { allowDelete: ['Namespace'] })],
    releases: [w.release('db', [k.claim('data')], { wait: false })],
  });

  expect((await w.apply({})).item('c').reason).toContain(`the kept PersistentVolumeClaim/${w.ns}/data`);

  await one.delete('PersistentVolumeClaim', w.ns, 'data');
  expect((await w.converge()).item('c').notes).toEqual([`deletes Namespace/${w.ns}`]);
});

test('a CRD that moves from templates/ to crds/ stays, whatever allowDelete says', async () => {
  const w = await createWorld();
  const [crd, more] = [k.widgetCrd(`${w.ns}.example.com`), { allowDelete: ['crd'] }];
  const live = async () => (await one.get('CustomResourceDefinition', '', crd.metadata.name))?.metadata;
  await w.converge({ releases: [w.release('operator', [crd], more)] });
  const { uid } = await live();

  await w.converge({
    releases: [w.release('operator', [], more)],
    files: { 'charts/raw/crds/widget.yaml': JSON.stringify(crd) },
  });

  expect([(await live()).uid, (await live()).deletionTimestamp]).toEqual([uid, undefined]);
});

test('a rollback never recreates a claim', async () => {
  const w = await createWorld();
  const app = (storageClassName: string, ...more: object[]) => ({
    releases: [
      w.release('db', [k.merge(k.claim('data'), { spec: { storageClassName } }), ...more], {
        recreate: ['pvc'],
        allowDelete: ['pvc'],
        wait: false,
      }),
    ],
  });
  await w.converge(app('slow'));

  const { item } = await w.apply(app('fast', k.hook(k.job('fails', 'crash'), 'post-upgrade')));

  expect(item('db').notes).toEqual([
    expect.stringMatching(/^not rolled back: that would recreate Persistent/),
  ]);
  expect((await w.get('PersistentVolumeClaim', 'data')).spec.storageClassName).toBe('fast');
});
