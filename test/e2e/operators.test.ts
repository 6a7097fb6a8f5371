import { describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../testbed/eventually.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { ROUTES, worldBy } from './harness/routes.ts';

async function operatorWorld(route: (typeof ROUTES)[number]) {
  const w = await worldBy(route);
  const group = `${w.ns}.example.com`;
  const kind = `Widget.${group}`;
  onTestFinished(() => one.delete('CustomResourceDefinition', undefined, `widgets.${group}`));
  /** Makes an object as an operator would, owned by another. */
  const makeFor = ({ apiVersion, kind, metadata: { name, uid } }: any, object: object) =>
    one.create(
      k.merge(object, { metadata: { namespace: w.ns, ownerReferences: [{ apiVersion, kind, name, uid }] } }),
    );
  const operator = w.release('operator', [k.widgetCrd(group), k.configMap('operator')]);
  return { ...w, group, kind, makeFor, operator };
}

describe.each(ROUTES)('through %s', (route) => {
  test('a resource that owns a claim, at any depth, outlives its release unless allowDelete names the claim', async () => {
    const w = await operatorWorld(route);
    const db = (name: string, more?: object) =>
      w.release(name, [k.widget(w.group, name), k.configMap(name)], { dependsOn: ['operator'], ...more });
    await w.settle({ releases: [w.operator, db('kept'), db('scratch', { allowDelete: ['pvc/scratch'] })] });
    for (const name of ['kept', 'scratch'])
      await w.makeFor(
        await w.makeFor(await w.get(w.kind, name), k.secret(`between-${name}`, {})),
        k.claim(name),
      );

    const result = await w.settle({ releases: [w.operator] });

    expect([await w.revisions('kept'), await w.get('ConfigMap', 'kept')]).toEqual([[], undefined]);
    expect(await w.get(w.kind, 'scratch')).toBeUndefined();
    await w.uids(`${w.kind}/kept`, 'PersistentVolumeClaim/kept');
    const told = route === 'the hub' ? (await w.serve()).process.output() : result.output;
    expect(told).toContain(`keeps Widget/${w.ns}/kept: it owns PersistentVolumeClaim/${w.ns}/kept`);
  });

  test('an operator stays until the resources that leave with it have gone, even with wait: false', async () => {
    const w = await operatorWorld(route);
    const slow = (name: string) =>
      k.merge(k.widget(w.group, name), { metadata: { finalizers: ['example.com/slow'] } });
    const hasty = { wait: false, timeout: '1s' };
    await w.settle({
      manifests: { c: [slow('of-config')] },
      config: [w.entry('c', { after: [`${w.ns}/operator`], ...hasty })],
      releases: [w.operator, w.release('db', [slow('of-release')], { dependsOn: ['operator'], ...hasty })],
    });

    for (const name of ['of-config', 'of-release']) {
      const result = await w.deliver({ releases: [] });
      expect([result.code, result.item('operator').state, result.item('db').reason]).toEqual([
        1,
        'held',
        expect.stringContaining('example.com/slow'),
      ]);
      await w.uids('ConfigMap/operator');
      await one.patch(w.kind, w.ns, name, { metadata: { finalizers: null } });
    }

    await w.settle({ releases: [] });
    expect(await w.revisions('operator')).toEqual([]);
  });
});

test('the owner of a claim survives an upgrade, a prune, a recreate, and the delete of its CRD', async () => {
  const w = await operatorWorld('the command');
  const operator = { ...w.operator, allowDelete: ['crd'] };
  const sealed = (value: string) => k.configMap('sealed', { value }, { immutable: true });
  const app = (...objects: object[]) =>
    w.release('app', objects, { dependsOn: ['operator'], recreate: ['cm'] });
  const config = { manifests: { c: [k.configMap('of-config')] }, config: [w.entry('c')] };
  await w.settle({ ...config, releases: [operator, app(k.widget(w.group, 'db'), sealed('a'))] });
  for (const [kind, name] of [
    [w.kind, 'db'],
    ['ConfigMap', 'sealed'],
    ['ConfigMap', 'of-config'],
  ])
    await w.makeFor(await w.get(kind, name), k.claim(name));

  const blocked = await w.apply({ ...config, releases: [operator, app(sealed('b'))] });
  expect(blocked.item('app').reason).toContain(`add allowDelete: [PersistentVolumeClaim/${w.ns}/sealed]`);
  await w.settle({ releases: [operator, app(sealed('a'))] });
  await w.settle({ releases: [] });

  await w.uids(
    `${w.kind}/db`,
    ...['db', 'sealed', 'of-config'].map((name) => `PersistentVolumeClaim/${name}`),
  );
});

test("a pod's ephemeral volume keeps no workload", async () => {
  const w = await operatorWorld('the command');
  const volumes = [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec: k.claim('').spec } } }];
  await w.settle({
    releases: [w.release('app', [k.deployment('web', {}, { spec: { template: { spec: { volumes } } } })])],
  });
  const pod = await eventually(async () => (await one.list('Pod', w.ns))[0]);
  await w.makeFor(pod, k.claim(`${pod.metadata.name}-tmp`));

  await w.settle({ releases: [] });

  expect(await w.get('Deployment', 'web')).toBeUndefined();
});
