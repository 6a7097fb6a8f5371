import { randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { eventually } from '../testbed/eventually.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, documents, type World } from './harness/world.ts';

const chart = (w: World, templates: Record<string, string>, more: object = {}) => ({
  files: {
    'charts/app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0',
    ...Object.fromEntries(
      Object.entries(templates).map(([name, text]) => [`charts/app/templates/${name}`, text]),
    ),
  },
  releases: [{ name: 'app', namespace: w.ns, chart: { path: 'charts/app' }, ...more }],
});
const app = (w: World, objects: (object | string)[], more?: object) => ({
  releases: [w.release('app', objects, more)],
});
const driftOf = async (w: World) => (await w.sweep('--dry-run')).item('app').drift;
const helmInstalls = (w: World, objects: object[], major?: 3) =>
  one.helm(['install', 'app', `${w.repo.dir}/charts/raw`, '-n', w.ns, '--create-namespace', '-f', '-'], {
    major,
    input: JSON.stringify({ objects }),
  });

test('block scalars reach the cluster as Helm reads them, also beside a patch and in a kept object', async () => {
  const w = await createWorld();
  const head = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
  const data = 'data:\n  rule: >\n    up == 0\n      and on (job) x\n    for 5m\n  run.sh: |\n    echo\n';
  const patches = [
    { target: 'cm/patched', patch: [{ op: 'add', path: '/metadata/labels', value: { a: 'b' } }] },
  ];

  await w.converge(
    chart(w, { 'a.yaml': `${head('plain')}${data}---\n${head('patched')}${data}` }, { patches }),
  );

  for (const name of ['plain', 'patched'])
    expect((await w.get('ConfigMap', name)).data).toEqual({
      rule: 'up == 0\n  and on (job) x\nfor 5m\n',
      'run.sh': 'echo\n',
    });
});

test('of an object that two templates render, the last wins on install and upgrade, and a note names both', async () => {
  const w = await createWorld();
  for (const n of ['one', 'two']) {
    const from = (template: string) => documents(k.configMap('twice', { from: template, [template]: n }));
    const { item } = await w.converge(chart(w, { 'a.yaml': from('a'), 'b.yaml': from('b') }));
    expect(item('app').notes).toEqual([
      expect.stringMatching(/twice is rendered by app\/templates\/a.yaml and app\/templates\/b.yaml/),
    ]);
    expect([(await w.get('ConfigMap', 'twice')).data, await driftOf(w)]).toEqual([
      { from: 'b', b: n },
      undefined,
    ]);
  }
});

test('under serverSide: false, repeated names and ports survive, and so does a sidecar', async () => {
  const w = await createWorld();
  const state = (...pairs: string[]) => {
    const env = pairs.map((pair) => ({ name: pair[0], value: pair.slice(2) }));
    const web = k.deployment(
      'web',
      {},
      { spec: { template: { spec: { containers: [{ name: 'main', image: 'app:1', env }] } } } },
    );
    const ports = ['TCP', 'UDP'].map((protocol) => ({ name: protocol.toLowerCase(), port: 514, protocol }));
    return app(w, [web, k.service('syslog', { type: 'NodePort', ports })], { serverSide: false });
  };
  const containers = async () => (await w.get('Deployment', 'web')).spec.template.spec.containers;
  await w.converge(state('A=1', 'B=2', 'A=3'));
  const { ports } = (await w.get('Service', 'syslog')).spec;
  const sidecar = [
    { op: 'add', path: '/spec/template/spec/containers/-', value: { name: 'proxy', image: 'proxy:1' } },
  ];
  await one.kubectl(['patch', 'deploy/web', '-n', w.ns, '--type=json', '--patch', JSON.stringify(sidecar)]);
  expect(await driftOf(w)).toBeUndefined();

  await w.converge(state('B=2', 'A=3'));

  expect(await containers()).toMatchObject([
    {
      env: [
        { name: 'B', value: '2' },
        { name: 'A', value: '3' },
      ],
    },
    { name: 'proxy' },
  ]);
  expect([(await w.get('Service', 'syslog')).spec.ports, await driftOf(w)]).toEqual([ports, undefined]);
});

test.each([undefined, 3] as const)(
  'a key that plain Helm (%s) wrote by stringData goes with the takeover',
  async (major) => {
    const w = await createWorld();
    await w.commit({});
    await helmInstalls(w, [k.secret('keys', { a: 'first', b: 'second' })], major);
    await one.patch('Secret', w.ns, 'keys', { data: { theirs: btoa('x') } });

    await w.converge(app(w, [k.secret('keys', { a: 'first' })]));

    expect(Object.keys((await w.get('Secret', 'keys')).data)).toEqual(['a', 'theirs']);
  },
);

test('a field that Helm 3 wrote, and whose removal is an immutable change, is found before any write', async () => {
  const w = await createWorld();
  await w.commit({});
  await helmInstalls(w, [k.job('task', 'task:1', { spec: { template: { spec: { hostname: 'old' } } } })], 3);
  w.proxy.clear();

  expect((await w.apply(app(w, [k.job('task')]))).item('app').reason).toContain(
    'spec.template cannot be changed',
  );
  expect(w.writes()).toEqual([]);
});

const fleeting = (image: string) => k.job('task', image, { spec: { ttlSecondsAfterFinished: 0 } });

/** Holds each look at the Job until its time to live has removed it. */
function missTheEnd(w: World) {
  w.proxy.intercept(async ({ method, path }) => {
    if (method === 'GET' && path.endsWith('/jobs/task'))
      await eventually(async () => !(await w.get('Job', 'task')));
    return undefined;
  });
}

test.each([
  ['completed', 'task:1', false, { state: 'ready' }],
  [
    'failed',
    'crash',
    false,
    { state: 'failed', reason: expect.stringMatching(/task is not ready: Failed is True/) },
  ],
  [
    'went unseen',
    'task:1',
    true,
    { state: 'failed', reason: expect.stringContaining('removed before it was seen to complete') },
  ],
])('a Job that removes itself while a Deployment starts, and %s', async (_, image, isForgotten, result) => {
  const w = await createWorld();
  missTheEnd(w);
  const expired = `${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410 } })}\n`;
  w.proxy.intercept(({ query }) => (isForgotten && query.watch ? { status: 200, body: expired } : undefined));
  await w.commit(app(w, [fleeting(image), k.gated(k.deployment('web'), 'go')]));

  const pass = await w.begin();
  await eventually(() => w.proxy.requests.some(({ query }) => query.watch));
  await w.plant(k.configMap('go'));

  expect(w.resultOf(await pass.done).item('app')).toMatchObject(result);
});

test('so is a hook that removes itself judged, and a Job of config', async () => {
  for (const state of [
    (w: World) => app(w, [k.hook(fleeting('crash'), 'pre-install')]),
    (w: World) => ({ manifests: { app: [fleeting('crash')] }, config: [w.entry('app')] }),
  ]) {
    const w = await createWorld();
    missTheEnd(w);
    expect((await w.apply(state(w))).item('app').reason).toContain('Failed is True');
  }
});

test.each(['Namespaced', 'Cluster'])(
  'a chart brings a CRD of scope %s in templates/, and an object of it',
  async (scope) => {
    const w = await createWorld();
    const group = `${w.ns}.example.com`;
    await w.commit(app(w, [k.widget(group, 'w'), k.merge(k.widgetCrd(group), { spec: { scope } })]));
    expect((await w.fermata('plan', '--live')).code).toBe(0);

    await w.converge();

    expect([(await w.get(`Widget.${group}`, 'w')).kind, await w.revisions('app'), await driftOf(w)]).toEqual([
      'Widget',
      ['deployed'],
      undefined,
    ]);
  },
);

test('a record over 1 MiB blocks before a recreate, and the release can still be changed and removed', async () => {
  const w = await createWorld();
  const state = (label: string, padding = '') =>
    app(w, [k.deployment('web', { app: label })], { recreate: ['deploy'], values: { padding } });
  await w.converge(state('old'));
  w.proxy.clear();

  const { item } = await w.apply(state('new', randomBytes(900_000).toString('base64')));

  expect(item('app')).toMatchObject({
    state: 'blocked',
    reason: expect.stringMatching(/would take \d+ KiB, and a Secret holds 1 MiB/),
  });
  expect(w.writes()).toEqual([]);
  await w.converge(state('new'));
  expect((await w.converge({})).item('app').action).toBe('uninstall');
});

test('an object whose old API is no longer served is upgraded in place, and outlives a rollback', async () => {
  const w = await createWorld();
  const group = `${w.ns}.example.com`;
  const crd = (served: boolean) => {
    const [version] = k.widgetCrd(group).spec.versions;
    return k.merge(k.widgetCrd(group), {
      spec: { versions: [{ ...version, name: 'v0', served, storage: false }, version] },
    });
  };
  await w.plant(crd(true));
  await w.converge(app(w, [{ ...k.widget(group, 'w'), apiVersion: `${group}/v0` }]));
  const uids = await w.uids(`Widget.${group}/w`);
  await w.plant(crd(false));
  await eventually(async () => (await one.request('GET', `/apis/${group}/v0`)).status === 404);

  expect((await w.apply(app(w, [k.widget(group, 'w'), k.job('fails', 'crash')]))).item('app').action).toBe(
    'rollback',
  );
  await w.converge(app(w, [k.widget(group, 'w', { size: 2 })]));

  expect([await w.uids(`Widget.${group}/w`), (await w.get(`Widget.${group}`, 'w')).spec]).toEqual([
    uids,
    { size: 2 },
  ]);
  await one.helm(['uninstall', 'app', '--namespace', w.ns]);
});

test.each([true, false])("a quota's 409 is tried again, with serverSide: %s", async (serverSide) => {
  const w = await createWorld();
  const message = 'Operation cannot be fulfilled on resourcequotas "quota": the object has been modified';
  const refused = new Map<string, number>();
  w.proxy.intercept(({ method, path, query }) => {
    if (method === 'GET' || query.dryRun || !path.includes(`/namespaces/${w.ns}/`)) return undefined;
    const times = refused.set(path, (refused.get(path) ?? 0) + 1).get(path) ?? 0;
    return times <= 2 ? { status: 409, body: { kind: 'Status', reason: 'Conflict', message } } : undefined;
  });

  await w.converge(app(w, [k.configMap('map'), k.hook(k.job('setup'), 'pre-install')], { serverSide }));

  expect([await w.revisions('app'), refused.size >= 3]).toEqual([['deployed'], true]);
});

test('a patch can change how a hook runs, make a hook of an object, and an object of a hook', async () => {
  const w = await createWorld();
  const annotate = (name: string, value: object) => ({
    target: `cm/${name}`,
    patch: [{ op: 'add', path: '/metadata/annotations', value }],
  });
  const patches = [
    annotate('cleared', { 'helm.sh/hook': 'pre-install', 'helm.sh/hook-delete-policy': 'hook-succeeded' }),
    annotate('hooked', { 'helm.sh/hook': 'post-install' }),
    annotate('plain', {}),
  ];
  const hooks = ['cleared', 'plain'].map((name) => k.hook(k.configMap(name), 'pre-install'));
  await w.converge(app(w, [...hooks, k.configMap('hooked')], { patches }));
  const names = async () => (await one.list('ConfigMap', w.ns)).map(({ metadata }) => metadata.name);
  expect(await names()).toEqual(['hooked', 'plain']);

  await w.converge({});
  expect(await names()).toEqual(['hooked']);
});

test('an object with only generateName gets a name, and what is no object fails the render', async () => {
  const w = await createWorld();
  const generated = (n: string) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { generateName: 'map-' },
    data: { n },
  });
  for (const n of ['one', 'two']) await w.converge(app(w, [generated(n)]));
  expect(await one.list('ConfigMap', w.ns)).toMatchObject([
    { metadata: { name: expect.stringMatching(/^map-\w{5}$/) }, data: { n: 'two' } },
  ]);

  const { item } = await w.apply(app(w, [{ kind: 'ConfigMap', metadata: { name: 'map' } }]));
  expect(item('app').reason).toMatch(
    /objects.yaml renders a document that is not a Kubernetes object. Give it apiVersion/,
  );
});

test('ten revisions are kept, and the last good one among them', async () => {
  const w = await createWorld();
  await w.converge(app(w, []));
  for (let n = 2; n <= 12; n++)
    await w.apply(app(w, [k.hook(k.configMap(`Invalid_${n}`), 'pre-upgrade')], { onFailure: 'keep' }));
  expect((await one.helmHistory(w.ns, 'app')).map(({ revision }) => revision)).toEqual([
    1, 4, 5, 6, 7, 8, 9, 10, 11, 12,
  ]);
});

test('plan --live lists the very operations that apply then runs, and a plan of two commits the hooks', async () => {
  const w = await createWorld();
  await w.plant(k.configMap('theirs'));
  const hooks = [k.hook(k.job('migrate'), 'pre-upgrade'), k.hook(k.job('bye'), 'pre-delete')];
  await w.converge({
    manifests: { c: [k.configMap('old'), k.configMap('same')] },
    config: [w.entry('c')],
    releases: [
      w.release('app', [k.deployment('web'), k.configMap('dropped'), k.claim('data'), k.configMap('moving')]),
      w.release('leaving', [k.configMap('leaving'), hooks[1]]),
    ],
  });
  await w.commit({
    manifests: { c: [k.configMap('new'), k.configMap('same')] },
    config: [w.entry('c')],
    releases: [
      w.release('app', [k.deployment('web', { app: 'new' }), hooks[0]], {
        recreate: ['deploy'],
        allowDelete: ['pvc'],
      }),
      w.release('taker', [k.configMap('moving'), k.configMap('theirs')], {
        adopt: ['cm/theirs'],
        dependsOn: ['app'],
      }),
    ],
  });
  const byId = (items: any[], field: string) =>
    Object.fromEntries(
      items.map((item) => [
        item.id.replace(`${w.ns}/`, ''),
        item[field]?.map((line: string) => line.replace(`${w.ns}/`, '')),
      ]),
    );
  const planned = async (...flags: string[]) =>
    (await w.fermata('plan', ...flags, '--output', 'json')).json.changes;

  const [live, offline] = [await planned('--live'), await planned('--base', 'HEAD~1')];
  const { items } = await w.converge();

  expect(byId(items, 'operations')).toEqual(byId(live, 'operations'));
  expect(byId(items, 'operations')).toMatchObject({
    app: [
      ...[
        'record revision 2',
        'run the pre-upgrade hook Job/migrate',
        'recreate Deployment/web',
        'delete ConfigMap/dropped',
      ],
      ...['wait until it is ready', 'mark revision 1 as superseded', 'mark revision 2 as deployed'],
    ],
    cleanup: ['delete PersistentVolumeClaim/data'],
  });
  for (const plan of [live, offline]) {
    expect(byId(plan, 'notes').app).toContain('runs the pre-upgrade hook Job/migrate');
    expect(byId(plan, 'notes').leaving).toContain('runs the pre-delete hook Job/bye');
  }
});

test('a kept claim keeps its namespace, though one config entry drops both', async () => {
  const w = await createWorld();
  await w.converge({
    manifests: { c: [k.object('v1', 'Namespace', w.ns), k.claim('data')] },
    config: [w.entry('c', { allowDelete: ['Namespace'] })],
  });

  for (const state of [{}, undefined]) expect((await w.apply(state)).item('c').state).toBe('held');

  expect((await one.get('Namespace', undefined, w.ns)).status.phase).toBe('Active');
});

test('claims outlive a StatefulSet that was left for a taker who never came', async () => {
  const w = await createWorld();
  const set = k.statefulSet(
    'db',
    {},
    { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } } },
  );
  const state = (giver: object[], taker: string[]) => ({
    releases: [w.release('giver', giver), w.release('taker', taker)],
  });
  await w.converge(state([set], []));
  await w.apply(state([], ['{{ fail "broken" }}']));

  await w.converge(state([], ['# mended']));

  expect([
    await w.get('StatefulSet', 'db'),
    (await w.get('PersistentVolumeClaim', 'data-db-0')).metadata.ownerReferences,
  ]).toEqual([undefined, undefined]);
});

test('a release is gone when its objects are, and its pre-delete hook runs once', async () => {
  const w = await createWorld();
  const slow = k.configMap('slow', undefined, { metadata: { finalizers: ['example.com/slow'] } });
  await w.converge(app(w, [slow, k.hook(k.configMap('bye'), 'pre-delete')], { timeout: '1s' }));

  for (const state of [{}, undefined])
    expect((await w.apply(state)).item('app').reason).toContain('example.com/slow');
  await one.patch('ConfigMap', w.ns, 'slow', { metadata: { finalizers: null } });

  expect((await w.converge()).item('app').action).toBe('uninstall');
  expect(w.writes().filter((write) => write.endsWith('/bye'))).toHaveLength(1);
});
