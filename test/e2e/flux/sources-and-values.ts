import { expect, test } from 'vitest';
import { startChartRepository } from '../../charts/chart-repository.ts';
import { closing, folderOf, serve } from '../../charts/harness.ts';
import { startOciRegistry } from '../../charts/oci-registry.ts';
import { writeFolder } from '../../charts/charts.ts';
import { createSigner } from '../../charts/cosign.ts';
import { sourceRepository } from '../../sources/harness.ts';
import { startSshServer } from '../../testbed/ssh-server.ts';
import { documents } from '../harness/documents.ts';
import { withSources } from '../sources/sources-world.ts';
import { eventually } from '../../testbed/eventually.ts';
import { one } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { at, fluxWorld, LOGIN, valueIn, type FluxWorld } from './flux-world.ts';
import { HELM_RELEASE } from './stand-in.ts';

const chartOf = (version: string, value = version) => ({
  'Chart.yaml': JSON.stringify({ apiVersion: 'v2', name: 'app', version }),
  'templates/app.yaml': JSON.stringify(k.configMap('app', { value: `${value}{{ .Values.more }}` })),
});
const under = (folder: string, files: object) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));

async function registryWith(...versions: string[]) {
  const registry = await closing(startOciRegistry({ auth: LOGIN }));
  for (const version of versions) await registry.publish(await folderOf(chartOf(version)));
  return { ...registry, entry: { url: registry.url, secret: 'login', plainHttp: true } };
}
const from = (w: FluxWorld, repo: string, version: string, registries: object[]) => ({
  fleet: { registries },
  releases: [w.release('app', [], { chart: { repo, name: 'app', version } })],
});

async function helpersOf(w: FluxWorld) {
  const { spec } = await w.helmRelease();
  const { kind, name } = spec.chartRef ?? spec.chart.spec.sourceRef;
  const source = [`${kind}.source.toolkit.fluxcd.io`, w.ns, name] as const;
  const login = ['Secret', w.ns, (await one.get(...source)).spec.secretRef.name] as const;
  return { source, login, values: ['Secret', w.ns, spec.valuesFrom[0].name] as const };
}

/** A cluster has one Flux at a time, so these run as a part of `flux.test.ts`. */
export function sourcesAndValues() {
  test('an HTTPS index may point into a registry', async () => {
    const [w, registry] = await Promise.all([fluxWorld(), registryWith('1.0.0')]);
    const entries = { app: [{ name: 'app', version: '1.0.0', urls: [`${registry.url}/app:1.0.0`] }] };
    const index = await serve({ '/index.yaml': JSON.stringify({ apiVersion: 'v1', entries }) }, true);
    await writeFolder(w.directory, { 'secrets/index': JSON.stringify({ ca: index.ca }) });

    await w.converge(from(w, index.url, '1.0.0', [registry.entry, { url: index.url, secret: 'index' }]));

    expect([await valueIn(w), (await w.helmRelease()).spec.chartRef?.kind]).toEqual([
      '1.0.0',
      'OCIRepository',
    ]);
  });

  test.each([
    ['has a leading v', 'v1.2.0', '1.2.0', false],
    ['lacks the v that git has', '1.2.0', 'v1.2.0', false],
    ['points to an index', '1.2.0', '1.2.0', true],
  ])('a tag that %s is found', async (_, tag, version, isIndex) => {
    const [w, registry] = await Promise.all([fluxWorld(), registryWith(tag)]);
    if (isIndex) await registry.wrapInIndex('app', tag);

    await w.converge(from(w, registry.url, version, [registry.entry]));

    expect(await valueIn(w)).toBe(tag);
  });

  test('a short version is no range', async () => {
    const [w, host] = await Promise.all([fluxWorld(), closing(startChartRepository())]);
    for (const version of ['1.10.0', '1.10.3']) await host.publish(await folderOf(chartOf(version)));

    await w.converge(from(w, host.url, '1.10', [{ url: host.url, plainHttp: true }]));

    expect(await valueIn(w)).toBe('1.10.0');
  });

  test('a local chart moves to another folder with no upgrade, and the next upgrade finds it', async () => {
    const w = await fluxWorld();
    const state = (path: string, more = '') => ({
      files: under(path, chartOf('1.0.0', 'local')),
      releases: [w.release('app', [], { chart: { path }, values: { more } })],
    });
    await w.converge(state('charts/app'));

    await w.converge(state('charts/team/app'));
    expect([(await w.sweep()).item('app').drift, await w.revisions('app')]).toEqual([
      undefined,
      ['deployed'],
    ]);
    await w.converge(state('charts/team/app', ', moved'));

    expect(await valueIn(w)).toBe('local, moved');
  });

  test('a local chart that changes with the same version and values is upgraded', async () => {
    const w = await fluxWorld();
    const state = (value: string) => ({
      files: under('charts/app', chartOf('1.0.0', value)),
      releases: [w.release('app', [], { chart: { path: 'charts/app' } })],
    });
    await w.converge(state('first'));

    await w.converge(state('second'));

    expect([await valueIn(w), await w.revisions('app')]).toEqual(['second', ['superseded', 'deployed']]);
  });

  test('a sweep makes a deleted values Secret and a deleted source again, with no upgrade', async () => {
    const w = await fluxWorld();
    await w.converge(at(w, 'one'));
    const { source, values } = await helpersOf(w);
    const read = () =>
      Promise.all([
        one.get(...values).then((found) => found?.data),
        one.get(...source).then((found) => found?.spec),
      ]);
    const before = await read();
    await Promise.all([one.delete(...values), one.delete(...source)]);
    await eventually(async () => expect(await read()).toEqual([undefined, undefined]));

    const seen = await w.sweep('--dry-run', '--exit-code');
    expect([seen.code, await read()]).toEqual([3, [undefined, undefined]]);
    const { action, drift } = (await w.sweep()).item('app');

    expect([action, drift]).toMatchObject([
      'repair',
      [
        { object: `Secret/${w.ns}/${values[2]}`, type: 'missing', repaired: true },
        { object: `GitRepository/${w.ns}/${source[2]}`, type: 'missing', repaired: true },
      ],
    ]);
    expect([await read(), await w.revisions('app'), (await w.sweep()).item('app').drift]).toEqual([
      before,
      ['deployed'],
      undefined,
    ]);
  });

  test.each<[string, (helpers: Awaited<ReturnType<typeof helpersOf>>) => Promise<unknown>, object]>([
    [
      'values that were replaced',
      async ({ values: [, namespace, name] }) => {
        await one.delete('Secret', namespace, name);
        await one.create(k.secret(name, { 'values.yaml': 'more: canary' }, { metadata: { namespace } }));
      },
      { type: 'changed', fields: [{ path: 'data["values.yaml"]' }] },
    ],
    [
      'a source that was pointed elsewhere',
      ({ source }) => one.patch(...source, { spec: { ref: { semver: '2.x' } } }, 'someone'),
      { type: 'changed', fields: [{ path: 'spec.ref.semver', managers: ['someone'] }] },
    ],
    [
      'an edit of a source that the first release made',
      async ({ source }) => {
        await one.patch(HELM_RELEASE, source[1], 'app', {
          metadata: { annotations: { 'fermata/source': null } },
        });
        await one.patch(...source, { spec: { ref: { tag: '2.0.0' } } }, 'someone');
      },
      { type: 'changed', fields: [{ path: 'spec.ref', managers: ['someone'] }] },
    ],
    ['a login that was deleted', ({ login }) => one.delete(...login), { type: 'missing' }],
  ])('a sweep reports %s, and repairs that with an upgrade', async (_, tamper, found) => {
    const [w, registry] = await Promise.all([fluxWorld(), registryWith('1.0.0', '2.0.0')]);
    const state = from(w, registry.url, '1.0.0', [registry.entry]);
    await w.converge({ ...state, releases: [{ ...state.releases[0], drift: { mode: 'report' } }] });
    const helpers = await helpersOf(w);
    await tamper(helpers);
    // Flux acts on what it reads.
    const requestedAt = new Date().toISOString();
    await one.patch(HELM_RELEASE, w.ns, 'app', {
      metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': requestedAt } },
    });
    await eventually(async () =>
      expect((await w.helmRelease()).status.lastHandledReconcileAt).toBe(requestedAt),
    );

    const reported = await w.sweep();
    expect(reported.item('app')).toMatchObject({ state: 'drifted', drift: [{ ...found, repaired: false }] });
    expect(reported.output).not.toContain('canary');
    await w.commit(state);
    const repaired = await w.sweep();

    expect(repaired.item('app'), repaired.output).toMatchObject({
      action: 'upgrade',
      drift: [{ ...found, repaired: true }],
    });
    expect([await valueIn(w), (await one.get(...helpers.source)).spec.ref]).toEqual([
      '1.0.0',
      { tag: '1.0.0' },
    ]);
    const after = await w.sweep();
    expect([after.code, after.item('app').action, after.item('app').drift]).toEqual([
      0,
      undefined,
      undefined,
    ]);
  });

  test.each(['HTTP', 'SSH'])(
    'a chart in another repository, over %s, is pinned, and takes merge patches',
    async (protocol) => {
      const files = (value: string) => ({
        ...under('charts/folder', chartOf('1.0.0', value)),
        'charts/folder/templates/more.yaml': documents(
          k.configMap('web', {}, { metadata: { labels: { tier: 'web' } } }),
          k.configMap('gone'),
        ),
      });
      const [w, git, ssh] = await Promise.all([
        fluxWorld().then(withSources),
        sourceRepository(files('first'), { auth: LOGIN }),
        closing(startSshServer()),
      ]);
      await writeFolder(w.directory, { 'secrets/key': JSON.stringify(ssh.login) });
      const patches = [
        {
          target: 'ConfigMap',
          selector: { matchLabels: { tier: 'web' } },
          merge: { data: { merged: 'yes' } },
        },
        { target: 'ConfigMap/gone', merge: { $patch: 'delete' } },
        { target: 'Deployment', optional: true, merge: { spec: { replicas: 2 } } },
      ];
      await w.lock({
        fleet: {
          registries: [
            { ...git.entry, secret: 'login' },
            { url: ssh.url, secret: 'key' },
          ],
        },
        releases: [
          w.release('app', [], {
            chart: {
              git: protocol === 'SSH' ? ssh.url + git.dir : git.url,
              ref: 'main',
              path: 'charts/folder',
            },
            patches,
          }),
        ],
      });
      await git.push(files('second'));

      await w.converge();

      const data = async () =>
        Object.fromEntries((await one.list('ConfigMap', w.ns)).map((map) => [map.metadata.name, map.data]));
      expect(await data()).toEqual({ app: { value: 'first' }, web: { merged: 'yes' } });
      await w.lock(undefined, '--update');
      await w.converge();
      expect([await valueIn(w), await w.revisions('app'), (await w.sweep()).item('app').drift]).toEqual([
        'second',
        ['superseded', 'deployed'],
        undefined,
      ]);
    },
  );

  test('Flux is sent to the digest whose signature was checked, and to the version that a range is pinned to', async () => {
    const [w, registry, signer] = await Promise.all([
      fluxWorld().then(withSources),
      closing(startOciRegistry()),
      createSigner(),
    ]);
    await registry.publish(await folderOf(chartOf('1.0.0')));
    await signer.sign(`${registry.url}/app:1.0.0`);
    const entry = { url: registry.url, plainHttp: true, cosign: { key: 'cosign.pub' } };
    await w.lock({ ...from(w, registry.url, '^1', [entry]), files: { 'cosign.pub': signer.key } });
    await registry.publish(await folderOf(chartOf('1.1.0')));

    await w.converge();

    const [source] = await one.list('OCIRepository.source.toolkit.fluxcd.io', w.ns);
    expect([await valueIn(w), source.spec.ref]).toEqual([
      '1.0.0',
      { digest: expect.stringMatching(/^sha256:/) },
    ]);
  });

  test('a config entry does not wait for a HelmRepository of type oci', async () => {
    const w = await fluxWorld();
    const spec = { type: 'oci', url: 'oci://127.0.0.1:1/charts', interval: '1h' };

    const { item } = await w.converge({
      manifests: { source: [k.object('source.toolkit.fluxcd.io/v1', 'HelmRepository', 'theirs', { spec })] },
      config: [w.entry('source', { timeout: '10s' })],
    });

    expect(item('source').state).toBe('ready');
  });
}
