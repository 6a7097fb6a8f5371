import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startChartRepository } from '../../charts/chart-repository.ts';
import { startOciRegistry } from '../../charts/oci-registry.ts';
import { eventually } from '../../testbed/eventually.ts';
import { one } from '../../testbed/shared-clusters.ts';
import { chartTests } from '../harness/chart-tests.ts';
import * as k from '../harness/objects.ts';
import { createWorld } from '../harness/world.ts';
import { startFlux } from './controllers.ts';
import { at, fluxWorld, LOGIN, SOURCES, valueIn } from './flux-world.ts';
import { sourcesAndValues } from './sources-and-values.ts';
import { HELM_RELEASE } from './stand-in.ts';

beforeAll(() => startFlux(one));

test('a chart, a ConfigMap and a Secret that change together make one revision, and no secret is in the spec', async () => {
  const w = await fluxWorld();
  const seen = (version: string) => ({
    chart: version,
    map: '{{ .Values.colour }}',
    secret: '{{ .Values.token }}',
    gone: '{{ hasKey .Values "gone" }}'.replaceAll('"', '`'),
  });
  const state = (version: string) => ({
    files: {
      'charts/app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0',
      'charts/app/values.yaml': 'gone: by default',
      'charts/app/templates/seen.yaml': JSON.stringify(k.configMap('seen', seen(version))),
    },
    manifests: {
      feed: [
        k.configMap('values', { 'values.yaml': `colour: ${version}` }),
        k.secret('token', { token: `token-${version}` }),
      ],
    },
    config: [w.entry('feed')],
    releases: [
      w.release('app', [], {
        chart: { path: 'charts/app' },
        values: { gone: null },
        valuesFrom: [
          { kind: 'ConfigMap', name: 'values' },
          { kind: 'Secret', name: 'token', key: 'token', targetPath: 'token' },
        ],
      }),
    ],
  });
  await w.converge(state('old'));
  const atConfigWrites: boolean[] = [];
  w.proxy.intercept(async ({ method, path, query }) => {
    if (method === 'PATCH' && !query.dryRun && /\/(values|token)$/.test(path))
      atConfigWrites.push((await w.helmRelease()).spec.suspend);
    return undefined;
  });

  await w.converge(state('new'));

  expect([atConfigWrites, await w.revisions('app')]).toEqual([
    [true, true],
    ['superseded', 'deployed'],
  ]);
  expect((await w.get('ConfigMap', 'seen')).data).toEqual({
    chart: 'new',
    map: 'new',
    secret: 'token-new',
    gone: 'false',
  });
  const helmRelease = await w.helmRelease();
  expect(JSON.stringify(helmRelease)).not.toContain('token-new');
  expect(helmRelease.spec).toMatchObject({ suspend: false, upgrade: { disableTakeOwnership: true } });
  expect(await w.fluxObjects()).toEqual(['HelmRelease', 'HelmChart', 'GitRepository', 'Secret', 'Secret']);
});

test('a release removed while suspended is uninstalled with no upgrade, leaves nothing, and its config goes after it', async () => {
  const w = await fluxWorld();
  const state = (value: string) => ({
    ...at(w, value),
    manifests: { c: [k.configMap('config')] },
    config: [w.entry('c')],
  });
  await w.converge(state('one'));
  await w.flux('suspend');
  expect((await w.converge(state('two'))).item('app').suspension).toMatchObject({
    by: 'person',
    who: 'flux',
  });
  expect([(await w.status()).item('app').state, await w.revisions('app')]).toEqual([
    'suspended',
    ['deployed'],
  ]);
  w.proxy.clear();

  await w.converge({});

  const deleted = w
    .writes()
    .flatMap(
      (write) =>
        /^DELETE .*\/((?:configmaps|helmreleases)\/\w+|sh\.helm\..*)$/
          .exec(write)?.[1]
          ?.replace(/.*\./, '') ?? [],
    );
  expect(deleted).toEqual(['helmreleases/app', 'configmaps/app', 'v1', 'configmaps/config']);
  await eventually(async () => expect(await w.fluxObjects()).toEqual([]));
});

test("a profile switch keeps the HelmRelease's UID and its chart's commit, and writes no other HelmRelease", async () => {
  const w = await fluxWorld();
  const other = { releases: [w.release('other', [k.configMap('other')])] };
  await w.converge({ profiles: { blue: at(w, 'blue'), other } });
  const [before, first] = [await w.helmRelease(), await w.repo.head()];
  w.proxy.clear();

  await w.converge({ profiles: { green: at(w, 'green'), other } });

  expect([(await w.helmRelease()).metadata.uid, await valueIn(w)]).toEqual([before.metadata.uid, 'green']);
  expect((await one.list(SOURCES[2], w.ns)).map(({ spec }) => spec.ref.commit)).toEqual([first]);
  expect(w.writes().filter((write) => write.includes('/other'))).toEqual([]);
  w.proxy.clear();
  expect([(await w.sweep('--exit-code')).code, w.writes()]).toEqual([0, []]);
});

test('recreate, adopt, requires, patches, kept objects and ignored fields work', async () => {
  const w = await fluxWorld();
  await w.plant(k.configMap('theirs'));
  const options = {
    patches: [{ target: 'deploy/web', patch: [{ op: 'add', path: '/spec/revisionHistoryLimit', value: 4 }] }],
    drift: { ignore: [{ target: 'deploy/scaled', paths: ['/spec/replicas'] }] },
    adopt: ['cm/theirs'],
  };
  const scaled = k.deployment('scaled', {}, { spec: { replicas: 1 } });
  const app = (label: string, more: object = {}, ...objects: object[]) => ({
    releases: [
      w.release('app', [k.deployment('web', { app: label }), scaled, ...objects], { ...options, ...more }),
    ],
  });
  const kept = [k.configMap('theirs'), k.claim('data')];
  expect((await w.apply(app('old', { adopt: [] }, ...kept))).item('app').state).toBe('blocked');
  expect((await w.apply(app('old', { requires: ['cm/absent'] }, ...kept))).item('app').state).toBe('held');
  expect(await w.fluxObjects()).toEqual([]);
  await w.converge(app('old', {}, ...kept));
  await one.kubectl(['scale', 'deployment/scaled', '--replicas=2', '--namespace', w.ns]);
  const uids = await w.uids('ConfigMap/theirs', 'PersistentVolumeClaim/data');

  expect((await w.apply(app('new'))).item('app').reason).toContain('spec.selector');
  await w.converge(app('new', { recreate: ['Deployment/web'] }));

  expect((await w.get('Deployment', 'web')).spec).toMatchObject({
    selector: { matchLabels: { app: 'new' } },
    revisionHistoryLimit: 4,
  });
  expect((await w.get('Deployment', 'scaled')).spec.replicas).toBe(2);
  expect((await w.helmRelease()).status.conditions).toContainEqual(
    expect.objectContaining({ type: 'Ready', status: 'True' }),
  );
  expect(await w.uids('ConfigMap/theirs', 'PersistentVolumeClaim/data')).toEqual(uids);
});

test('an object moves between two releases with its UID', async () => {
  const w = await fluxWorld();
  const state = (owner: string) => ({
    releases: ['a', 'b'].map((name) =>
      w.release(name, [k.configMap(name), ...(name === owner ? [k.configMap('moving')] : [])]),
    ),
  });
  await w.converge(state('a'));
  const uids = await w.uids('ConfigMap/moving');

  await w.converge(state('b'));

  expect([await w.uids('ConfigMap/moving'), await w.revisions('a')]).toEqual([
    uids,
    ['superseded', 'deployed'],
  ]);
});

test('a pass killed after suspending leaves nothing suspended once the next has run, even after a revert', async () => {
  const w = await fluxWorld();
  const state = (value: string) => ({
    ...at(w, 'same'),
    manifests: { c: [k.configMap('config', { value })] },
    config: [w.entry('c')],
  });
  await w.converge(state('one'));
  await w.commit(state('two'));
  const stop = w.proxy.intercept(({ path }) =>
    path.endsWith('/configmaps/config') ? (pass.kill(), 'drop') : undefined,
  );
  const pass = await w.begin();
  await pass.done;
  stop();
  expect((await w.helmRelease()).spec.suspend).toBe(true);
  await w.expireLease();

  await w.converge(state('one'));

  expect([(await w.helmRelease()).spec.suspend, await w.revisions('app')]).toEqual([false, ['deployed']]);
});

test('an upgrade that Flux is still running is waited for before config is written, and is not repeated', async () => {
  const w = await fluxWorld();
  const state = (value: string, ...objects: object[]) => ({
    releases: [w.release('app', [k.configMap('app'), ...objects])],
    manifests: { c: [k.configMap('config', { value })] },
    config: [w.entry('c')],
  });
  const slow = k.gated(k.deployment('slow'), 'go');
  await w.converge(state('one'));
  await w.commit(state('one', slow));
  const killed = await w.begin();
  await eventually(async () => (await w.get('Deployment', 'slow')) !== undefined, { timeout: 60_000 });
  killed.kill();
  await w.expireLease();

  await w.commit(state('two', slow));
  const pass = await w.begin();
  await eventually(async () => (await w.helmRelease()).spec.suspend);
  w.proxy.clear();
  await eventually(
    () => w.proxy.requests.filter(({ path }) => path.endsWith('/helmreleases/app')).length >= 5,
  );
  expect((await w.get('ConfigMap', 'config')).data.value).toBe('one');
  await w.plant(k.configMap('go'));

  expect((await pass.done).code).toBe(0);
  expect([await w.revisions('app'), (await w.helmRelease()).spec.suspend]).toEqual([
    ['superseded', 'deployed'],
    false,
  ]);
});

test('a HelmRelease that Flux never finishes with holds its own config, and no other release', async () => {
  const w = await fluxWorld();
  const state = (value: string) => ({
    profiles: {
      stuck: { releases: [w.release('app', [], { timeout: '1s', wait: false })], config: [w.entry('c')] },
      free: { releases: [w.release('other', [k.configMap('other', { value })])] },
    },
    manifests: { c: [k.configMap('config', { value })] },
  });
  await w.converge(state('one'));
  const status = { conditions: [{ type: 'Reconciling', status: 'True' }] };
  const busy = { status: 200, body: { ...(await w.helmRelease()), status } };
  const finish = w.proxy.intercept(({ method, path }) =>
    method === 'GET' && path.endsWith('/helmreleases/app') ? busy : undefined,
  );
  const values = () =>
    Promise.all(['config', 'other'].map(async (name) => (await w.get('ConfigMap', name)).data.value));

  const { item } = await w.apply(state('two'));

  expect([item('c').reason, await values()]).toEqual([
    expect.stringContaining('still at work'),
    ['one', 'two'],
  ]);
  finish();
  await w.converge();
  expect([await values(), (await w.helmRelease()).spec.suspend]).toEqual([['two', 'two'], false]);
});

test('a failed upgrade is rolled back by Fermata, stays suspended, and is tried again by the next pass', async () => {
  const w = await fluxWorld();
  await w.converge(at(w, 'good'));

  const { item } = await w.apply({
    releases: [w.release('app', [k.configMap('app', { value: 'bad', extra: 'x' }), k.job('fails', 'crash')])],
  });
  expect(item('app')).toMatchObject({
    state: 'failed',
    action: 'rollback',
    reason: expect.stringMatching(/Job\/.*fails/),
  });
  expect([(await w.get('ConfigMap', 'app')).data, (await w.helmRelease()).spec.suspend]).toEqual([
    { value: 'good' },
    true,
  ]);
  expect((await w.apply()).item('app').reason).toContain('Tried 2 times');

  await w.converge(at(w, 'mended'));
  expect([await valueIn(w), (await w.helmRelease()).spec.suspend]).toEqual(['mended', false]);
});

test('the hooks of a rollback and of an uninstall spare an object made by hand', async () => {
  const w = await fluxWorld();
  await w.plant(k.secret('handmade', { password: 'only-copy' }));
  const before = await w.uids('Secret/handmade');
  const hook = k.hook(k.secret('handmade', {}), 'pre-rollback,pre-delete');
  const withApp = (...more: object[]) => ({
    releases: [w.release('app', [k.configMap('app'), hook, ...more])],
  });
  const notes = expect.arrayContaining([expect.stringMatching(/^skips .*handmade, which has no owner$/)]);
  await w.converge(withApp());

  const failed = await w.apply(withApp(k.job('fails', 'crash')));
  expect(failed.item('app')).toMatchObject({ action: 'rollback', notes });
  expect((await w.converge({})).item('app')).toMatchObject({ action: 'uninstall', notes });

  expect(await w.uids('Secret/handmade')).toEqual(before);
});

test('a rollback by hand is kept from Flux, and fermata suspend and resume reach the HelmRelease at once', async () => {
  const w = await fluxWorld();
  for (const value of ['one', 'two']) await w.converge(at(w, value));
  await one.helm(['rollback', 'app', '1', '--namespace', w.ns, '--force-conflicts']);
  expect([
    (await w.sweep()).item('app').state,
    (await w.helmRelease()).spec.suspend,
    await valueIn(w),
  ]).toEqual(['overridden', true, 'one']);

  await w.fermata('resume', `${w.ns}/app`);
  await w.converge();
  await w.fermata('suspend', `${w.ns}/app`);
  expect([await valueIn(w), (await w.helmRelease()).spec.suspend]).toEqual(['two', true]);
  await w.fermata('resume', `${w.ns}/app`);
  await w.converge();
  expect([(await w.helmRelease()).spec.suspend, (await w.revisions('app')).length]).toEqual([false, 4]);
});

test('changing the engine, either way, never uninstalls, leaves one writer, and removed fields still go', async () => {
  const w = await fluxWorld();
  const state = (engine: string, key: string) => ({
    cluster: { engine },
    releases: [w.release('app', [k.configMap('app', { [key]: 'x' })])],
  });
  await w.converge(state('helm', 'first'));
  const uids = await w.uids('ConfigMap/app');

  await w.converge(state('flux', 'second'));
  expect([(await w.get('ConfigMap', 'app')).data, (await w.helmRelease()).kind]).toEqual([
    { second: 'x' },
    'HelmRelease',
  ]);
  await w.converge(state('helm', 'third'));

  expect([await w.uids('ConfigMap/app'), (await w.get('ConfigMap', 'app')).data]).toEqual([
    uids,
    { third: 'x' },
  ]);
  expect(await w.revisions('app')).toEqual(['superseded', 'superseded', 'deployed']);
  await eventually(async () => expect(await w.fluxObjects()).toEqual([]));
});

test('charts come from an HTTP repository and an OCI registry with a login, and a new chart name uninstalls nothing', async () => {
  const w = await fluxWorld();
  const [http, oci] = await Promise.all([
    startChartRepository({ auth: LOGIN }),
    startOciRegistry({ auth: LOGIN }),
  ]);
  onTestFinished(async () => void (await Promise.all([http.close(), oci.close()])));
  const label = '{{ printf `%s-%s` .Chart.Name .Chart.Version | replace `+` `_` }}';
  const job = k.job('once', 'task:1', {
    spec: { template: { metadata: { labels: { 'helm.sh/chart': label } } } },
  });
  await w.commit({
    files: {
      'charts/other/Chart.yaml': 'apiVersion: v2\nname: other\nversion: 2.0.0',
      'charts/other/templates/all.yaml': `${JSON.stringify(job)}\n---\n${JSON.stringify(k.configMap('app', { value: '{{ .Values.value }}' }))}`,
    },
  });
  await Promise.all([
    http.publish(join(w.repo.dir, 'charts/raw')),
    oci.publish(join(w.repo.dir, 'charts/other')),
  ]);
  const fleet = { registries: [http, oci].map(({ url }) => ({ url, secret: 'login', plainHttp: true })) };
  await w.converge({ fleet, ...at(w, 'http', { chart: { repo: http.url, name: 'raw', version: '1.0.0' } }) });
  const uids = await w.uids('ConfigMap/app');

  for (const value of ['oci', 'again'])
    await w.converge({
      fleet,
      ...at(w, '', { chart: { repo: oci.url, name: 'other', version: '2.0.0' }, values: { value } }),
    });

  expect([await valueIn(w), await w.uids('ConfigMap/app'), await w.revisions('app')]).toEqual([
    'again',
    uids,
    ['superseded', 'superseded', 'deployed'],
  ]);
  await eventually(async () =>
    expect(await w.fluxObjects()).toEqual(['HelmRelease', 'OCIRepository', 'Secret', 'Secret']),
  );
});

test.each(['helm', 'flux'])(
  "a release that someone else's HelmRelease manages is blocked under the %s engine",
  async (engine) => {
    const w = await fluxWorld();
    const chartRef = { kind: 'OCIRepository', name: 'absent' };
    await w.plant(
      k.object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'theirs', {
        spec: { releaseName: 'app', interval: '1h', suspend: true, chartRef },
      }),
    );

    const { item } = await w.apply({ ...at(w, 'ours'), cluster: { engine } });

    expect(item('app')).toMatchObject({
      state: 'blocked',
      reason: expect.stringContaining(`the Flux HelmRelease ${w.ns}/theirs`),
    });
  },
);

test('so are a release and the objects of a HelmRelease that keeps its records in another namespace', async () => {
  const [w, system] = await Promise.all([fluxWorld(), createWorld()]);
  const spec = {
    releaseName: 'app',
    targetNamespace: w.ns,
    interval: '1h',
    suspend: true,
    chartRef: { kind: 'OCIRepository', name: 'absent' },
  };
  await system.plant(k.object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', 'theirs', { spec }));
  const labels = { 'helm.toolkit.fluxcd.io/name': 'theirs', 'helm.toolkit.fluxcd.io/namespace': system.ns };
  await w.plant(k.configMap('theirs', undefined, { metadata: { labels } }));

  const { item } = await w.apply({
    releases: [w.release('app'), w.release('taker', [k.configMap('theirs')], { adopt: ['cm/theirs'] })],
  });

  for (const name of ['app', 'taker'])
    expect(item(name).reason).toContain(`the Flux HelmRelease ${system.ns}/theirs`);
});

test('a release that is taken as it is gets its HelmRelease with its first change, and keeps it over a lost ledger', async () => {
  const w = await fluxWorld();
  await w.converge({});
  const input = JSON.stringify(at(w, 'a').releases[0].values);
  await one.helm(
    ['install', 'app', join(w.repo.dir, 'charts/raw'), '-n', w.ns, '--create-namespace', '-f', '-'],
    { input },
  );
  await w.converge(at(w, 'a'));
  expect([await w.revisions('app'), await w.helmRelease()]).toEqual([['deployed'], undefined]);
  expect((await w.sweep()).item('app').drift).toBeUndefined();

  await w.converge(at(w, 'b'));
  await one.delete('Secret', 'fermata-system', `ledger-${w.ns}`);
  await w.converge();
  await w.converge(at(w, 'c'));
  expect([await valueIn(w), (await w.helmRelease()).kind]).toEqual(['c', 'HelmRelease']);
});

test('an edit of a HelmRelease that is then committed makes the release ours again', async () => {
  const w = await fluxWorld();
  await w.converge(at(w, 'one'));
  await one.patch(HELM_RELEASE, w.ns, 'app', { spec: { timeout: '2m' } });

  await w.converge(at(w, 'two', { timeout: '2m' }));

  expect((await w.sweep()).item('app').state).toBe('ready');
});

test('a blank file uninstalls nothing, the owner of a claim outlives an upgrade, and a trial is let go', async () => {
  const w = await fluxWorld();
  await w.commit({});
  await one.helm(['install', 'tried', `${w.repo.dir}/charts/raw`, '--namespace', w.ns, '--create-namespace']);
  const state = (...objects: object[]) => ({
    releases: [w.release('app', [k.configMap('app'), ...objects])],
  });
  await w.converge({
    ...state(k.configMap('owner')),
    profiles: { trial: { releases: [w.release('tried')] } },
  });
  const [uid] = await w.uids('ConfigMap/owner');
  const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid }];
  await one.create(k.merge(k.claim('data'), { metadata: { namespace: w.ns, ownerReferences } }));

  expect((await w.converge(state())).item('tried').action).toBe('forget');
  expect([await w.helmRelease('tried'), await w.revisions('tried')]).toEqual([
    undefined,
    ['superseded', 'deployed'],
  ]);
  await w.uids('ConfigMap/owner', 'PersistentVolumeClaim/data');

  const held = await w.apply({ files: { 'profiles/main.yaml': '' } });
  expect([held.code, held.item('app').reason]).toEqual([1, expect.stringContaining('is blank')]);
  await w.uids('ConfigMap/app', `${HELM_RELEASE}/app`);
  await w.converge(state());
  expect((await w.helmRelease()).spec.suspend).not.toBe(true);
});

describe('sources and values', sourcesAndValues);

chartTests(fluxWorld);
