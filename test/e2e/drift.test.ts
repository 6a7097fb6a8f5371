import { describe, expect, test } from 'vitest';
import { eventually } from '../testbed/eventually.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, MODES, type World } from './harness/world.ts';

const replicasOf = async (w: World, name: string) => (await w.get('Deployment', name)).spec.replicas;

describe.each(MODES)('a sweep, in %s mode', (mode) => {
  test('repairs an edit, a deletion and a removed label with no revision or hook, and writes nothing else', async () => {
    const w = await createWorld(mode);
    const labelled = k.configMap('labelled', undefined, { metadata: { labels: { team: 'a' } } });
    const app = w.release('app', [
      k.deployment('web'),
      k.service('web'),
      labelled,
      k.hook(k.configMap('hooked'), 'post-install,post-upgrade,post-rollback'),
    ]);
    await w.converge({
      manifests: { c: [k.configMap('config')] },
      config: [w.entry('c')],
      releases: [app, w.release('other', [k.configMap('other')])],
    });
    await one.kubectl(['set', 'image', 'deployment/web', 'main=app:hotfix', '--namespace', w.ns]);
    await one.patch('ConfigMap', w.ns, 'labelled', {
      metadata: { labels: { team: null, 'app.kubernetes.io/managed-by': null } },
    });
    await one.patch('ConfigMap', w.ns, 'config', { data: { key: 'edited' } });
    await Promise.all([
      one.delete('Service', w.ns, 'web'),
      one.delete('ConfigMap', w.ns, 'hooked'),
      w.helmRuns(),
    ]);
    w.proxy.clear();

    const { code, item } = await w.sweep();

    expect([code, item('app').action, item('c').action]).toEqual([0, 'repair', 'repair']);
    expect(item('app').drift).toContainEqual({
      object: `Deployment/${w.ns}/web`,
      type: 'changed',
      repaired: true,
      fields: [{ path: 'spec.template.spec.containers[main].image', managers: ['kubectl-set'] }],
    });
    expect(
      w
        .writes()
        .map((write) => write.split('/').slice(-2).join('/'))
        .sort(),
    ).toEqual(['configmaps/config', 'configmaps/labelled', 'deployments/web', 'services/web']);
    expect((await w.get('ConfigMap', 'labelled')).metadata.labels).toEqual({
      team: 'a',
      'app.kubernetes.io/managed-by': 'Helm',
    });
    expect([await w.revisions('app'), await w.helmRuns(), await w.get('ConfigMap', 'hooked')]).toEqual([
      ['deployed'],
      [],
      undefined,
    ]);

    await one.helm(['uninstall', 'other', '--namespace', w.ns]);
    expect((await w.sweep()).item('other').action).toBe('install');
  });
});

test('what is not drift is not reported, over two sweeps, and nothing is written', async () => {
  const w = await createWorld();
  const resources = {
    spec: {
      template: {
        spec: {
          containers: [
            {
              name: 'main',
              image: 'app:1',
              env: [],
              resources: { requests: { cpu: '1000m', memory: '1024Mi' }, limits: {} },
            },
          ],
        },
      },
    },
  };
  const webhook = (name: string) =>
    k.object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, {
      webhooks: [
        {
          name: 'a.example.com',
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
          clientConfig: { caBundle: 'Cg==', service: { name: 'x', namespace: w.ns } },
        },
      ],
    });
  const objects = (p: string) => [
    k.deployment(
      `${p}web`,
      {},
      k.merge(resources, { metadata: { annotations: {}, creationTimestamp: null } }),
    ),
    k.statefulSet(`${p}db`),
    k.service(`${p}web`, { type: 'NodePort' }),
    k.secret(`${p}keys`, { a: 'plain text' }),
    k.configMap(`${p}empty`, {}),
    webhook(`${p}${w.ns}`),
    k.object('rbac.authorization.k8s.io/v1', 'ClusterRole', `${p}${w.ns}`, {
      aggregationRule: {
        clusterRoleSelectors: [{ matchLabels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } }],
      },
      rules: [],
    }),
    k.job(`${p}done`, 'task:1', { spec: { ttlSecondsAfterFinished: 3600 } }),
  ];
  await w.converge({
    manifests: { c: objects('c-') },
    config: [w.entry('c')],
    releases: [w.release('app', [...objects('r-'), k.configMap('random', { value: '{{ randAlpha 9 }}' })])],
  });
  for (const p of ['c-', 'r-']) {
    await one.apply(
      {
        ...webhook(`${p}${w.ns}`),
        webhooks: [{ name: 'a.example.com', clientConfig: { caBundle: btoa('injected') } }],
      },
      'injector',
    );
    const sidecar = { spec: { template: { spec: { containers: [{ name: 'sidecar', image: 'proxy:1' }] } } } };
    await one.apply(
      k.object('apps/v1', 'Deployment', `${p}web`, {
        metadata: { namespace: w.ns, labels: { added: 'by-others' } },
        ...sidecar,
      }),
      'mesh',
    );
    await one.patch('Job', w.ns, `${p}done`, { spec: { ttlSecondsAfterFinished: 0 } });
  }
  await eventually(async () => (await one.list('Job', w.ns)).length === 0);
  await w.helmRuns();
  w.proxy.clear();

  for (const { code, items } of [await w.sweep('--exit-code'), await w.sweep('--exit-code')]) {
    expect([code, items.flatMap(({ drift }: any) => drift ?? [])]).toEqual([0, []]);
  }
  expect([w.writes(), await w.helmRuns()]).toEqual([[], []]);
});

test('ignored paths and autoscaled replicas keep their live values through a sweep, an upgrade and a rollback', async () => {
  const w = await createWorld();
  const ignore = [{ target: 'deploy/manual', paths: ['/spec/replicas'] }, { target: 'ConfigMap/theirs' }];
  const app = (image: string, more: object[] = [], drift: object = { ignore }) => ({
    releases: [
      w.release(
        'app',
        [
          ...['manual', 'scaled'].map((name) => k.deployment(name, { image }, { spec: { replicas: 1 } })),
          k.autoscaler('scaled'),
          k.configMap('theirs'),
          ...more,
        ],
        { drift },
      ),
    ],
  });
  const scale = (replicas: number) =>
    one.kubectl(['scale', 'deployment', 'manual', 'scaled', `--replicas=${replicas}`, '--namespace', w.ns]);
  const live = async () => [
    await replicasOf(w, 'manual'),
    await replicasOf(w, 'scaled'),
    (await w.get('ConfigMap', 'theirs')).data.key,
  ];
  await w.converge(app('app:1'));
  await one.patch('ConfigMap', w.ns, 'theirs', { data: { key: 'edited' } });
  await scale(2);

  expect((await w.sweep()).item('app').drift).toBeUndefined();
  await w.converge(app('app:2'));
  expect(await live()).toEqual([2, 2, 'edited']);

  await scale(3);
  expect((await w.sweep()).item('app').drift).toBeUndefined();
  expect((await w.apply(app('app:3', [k.job('fails', 'crash')]))).item('app').action).toBe('rollback');
  expect(await live()).toEqual([3, 3, 'edited']);

  await w.converge(app('app:2'));
  await w.commit(app('app:2', [], {}));
  await w.sweep();
  expect(await live()).toEqual([1, 3, 'value']);
});

test('report and ignore repair nothing, --dry-run writes nothing, and a Secret shows keys only', async () => {
  const w = await createWorld();
  await w.converge({
    releases: ['correct', 'report', 'ignore'].map((mode) =>
      w.release(mode, [k.secret(mode, { password: 'from-git' })], { drift: { mode } }),
    ),
  });
  for (const name of ['correct', 'report', 'ignore'])
    await one.patch('Secret', w.ns, name, { stringData: { password: 'by-hand-value' } });
  w.proxy.clear();

  const dry = await w.sweep('--dry-run', '--exit-code');
  expect([dry.code, w.proxy.writes()]).toEqual([3, []]);
  expect(dry.item('correct').drift[0].fields).toEqual([{ path: 'data.password', managers: ['test'] }]);
  for (const value of ['from-git', 'by-hand-value'])
    for (const form of [value, btoa(value)]) expect(dry.output).not.toContain(form);

  const real = await w.sweep();
  expect([real.code, ...['correct', 'report', 'ignore'].map((name) => real.item(name).state)]).toEqual([
    0,
    'ready',
    'drifted',
    'ready',
  ]);
  expect(w.writes()).toEqual([`PATCH /api/v1/namespaces/${w.ns}/secrets/correct`]);
  await w.converge();
  expect((await w.status()).item('report').state).toBe('drifted');
});

test('an object that cannot be read or compared is unknown, never clean', async () => {
  const w = await createWorld();
  await w.converge({
    releases: [w.release('app', [k.configMap('unreadable'), k.configMap('uncomparable')])],
  });
  w.proxy.intercept(({ method, path }) =>
    path.endsWith(method === 'GET' ? '/unreadable' : '/uncomparable') ? { status: 403 } : undefined,
  );

  const { code, item } = await w.sweep();

  expect([code, item('app').state, item('app').drift.map(({ type }: any) => type)]).toEqual([
    1,
    'drifted',
    ['unknown', 'unknown'],
  ]);
});

test('a sweep upgrades once after a valuesFrom Secret is rotated', async () => {
  const w = await createWorld();
  await w.plant(k.secret('token', { token: 'first' }));
  const valuesFrom = [{ kind: 'Secret', name: 'token', key: 'token', targetPath: 'token' }];
  await w.converge({
    releases: [w.release('app', [k.secret('copy', { token: '{{ .Values.token }}' })], { valuesFrom })],
  });

  await w.plant(k.secret('token', { token: 'rotated' }));
  await w.sweep();
  await w.sweep();

  expect([await w.revisions('app'), atob((await w.get('Secret', 'copy')).data.token)]).toEqual([
    ['superseded', 'deployed'],
    'rotated',
  ]);
});
