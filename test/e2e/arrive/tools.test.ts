import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { startChartRepository } from '../../charts/chart-repository.ts';
import { isWrite } from '../../soak/api-faults.ts';
import type { TestCluster } from '../../testbed/cluster.ts';
import { eventually } from '../../testbed/eventually.ts';
import { startTestbed, type Testbed } from '../../testbed/testbed.ts';
import { exportedCrds } from '../flux/controllers.ts';
import { documents } from '../harness/documents.ts';
import * as k from '../harness/objects.ts';
import { CHART, createArrival, type Arrival } from './arrival.ts';
import { fluxRepository, HELM_RELEASE, KUSTOMIZATION } from './flux-repository.ts';
import { deployAsSveltos, installCrds, storeElsewhere, summaryOf, syncAsArgo } from './leftovers.ts';

// The tools' kinds would change what other tests see, so these have clusters of their own. Only `home` has the tools.
let testbed: Testbed, home: TestCluster, spoke: TestCluster;
beforeAll(async () => {
  testbed = await startTestbed();
  [home, spoke] = await Promise.all([testbed.startCluster('home'), testbed.startCluster('spoke')]);
  await home.kubectl(['apply', '--server-side', '--filename', '-'], { input: await exportedCrds() });
  await installCrds(home);
});
afterAll(() => testbed.stop());

const chartOf = (a: Arrival) => join(a.old.dir, 'charts/app');
const settled = (a: Arrival, cluster: TestCluster) =>
  eventually(async () => {
    const uids = await a.uidsOn(cluster);
    expect(Object.keys(uids).join()).toContain('ReplicaSet/');
    return uids;
  });

test('helmfile: what it installed on two clusters is taken over with no revision and no hook', async () => {
  const a = await createArrival({ home, spoke });
  await a.old.commit({
    ...CHART,
    'helmfile.yaml.gotmpl': `environments:
  test: {kubeContext: home, values: [{who: test}]}
  prod: {kubeContext: spoke, values: [{who: prod}]}
---
releases:
  - {name: db, namespace: ${a.ns}, chart: ./charts/app, set: [{name: greeting, value: "5"}]}
  - {name: web, namespace: ${a.ns}, chart: ./charts/app, needs: [db], values: [web.yaml.gotmpl]}
`,
    'web.yaml.gotmpl': 'greeting: for {{ .Values.who }}\nunused: {flag: yes}\n',
  });
  const env = { ...a.env, PATH: `${dirname(a.tools.helm)}:${a.env.PATH}` };
  for (const environment of ['test', 'prod'])
    await execa(a.tools.helmfile, ['--environment', environment, 'sync', '--skip-deps'], {
      cwd: a.old.dir,
      env,
      extendEnv: false,
    });
  const before = [await settled(a, home), await settled(a, spoke)];

  await a.importFrom('helmfile');
  const { items } = await a.takeOver();
  expect(items.map(({ notes }: any) => notes)).toEqual(
    Array(4).fill([expect.stringContaining('revision 1 as it is')]),
  );
  expect([await a.uidsOn(home), await a.uidsOn(spoke)]).toMatchObject(before);
});

describe('Flux', () => {
  async function installedByFlux() {
    const a = await createArrival({ home });
    const flux = fluxRepository(a.ns, 'https://git.example.com/acme/old.git');
    await a.old.commit(flux.files);
    const store = `${a.ns}-flux`;
    const by = (name: string, object: object) =>
      home.apply(
        k.merge(object, {
          metadata: {
            labels: {
              'kustomize.toolkit.fluxcd.io/name': name,
              'kustomize.toolkit.fluxcd.io/namespace': store,
            },
          },
        }),
        'kustomize-controller',
      );
    await by('apps', k.object('v1', 'Namespace', a.ns));
    await home.helm([
      'install',
      flux.releaseName,
      chartOf(a),
      '--namespace',
      a.ns,
      '--set',
      'greeting=from flux',
    ]);
    await storeElsewhere(home, a.ns, flux.releaseName);
    for (const object of [flux.root, flux.apps]) await by('root', object);
    for (const object of [flux.release, flux.settings]) await by('apps', object);
    // With no controller, nothing else would say that a suspension has been seen.
    a.proxies.home.intercept(async ({ method, path }) => {
      const [, kind, name] = /\/(kustomizations|helmreleases)\/([^/?]+)/.exec(path) ?? [];
      const type = kind === 'kustomizations' ? KUSTOMIZATION : HELM_RELEASE;
      const live = name && method === 'GET' && (await home.get(type, store, name));
      const asked = live && live.metadata.annotations?.['reconcile.fluxcd.io/requestedAt'];
      if (asked) await home.patchStatus(type, store, name, { lastHandledReconcileAt: asked });
      return undefined;
    });
    return { a, store, flux, before: await settled(a, home), fleet: await a.importFrom('flux') };
  }
  async function expectTakenOver({ a, store, flux, before }: Awaited<ReturnType<typeof installedByFlux>>) {
    expect(await a.uidsOn(home)).toEqual(before);
    expect((await home.helmHistory(a.ns, flux.releaseName)).map(({ status }) => status)).toEqual([
      'deployed',
    ]);
    expect(await home.helmHistory(store, flux.releaseName)).toEqual([]);
    expect(await home.get(HELM_RELEASE, store, 'web')).toBeUndefined();
    expect((await home.list(KUSTOMIZATION, store)).map(({ spec }) => spec.suspend)).toEqual([true, true]);
    expect((await home.get('ConfigMap', a.ns, 'settings')).metadata.labels).toBeUndefined();
  }

  test('a pass is blocked; a dry run shows each step; the takeover stops each applier before what it applies', async () => {
    const world = await installedByFlux();
    const { a, store, flux } = world;
    expect((await a.fermata('apply')).output).toContain('run fermata takeover');
    const dry = await a.takeOver('--dry-run');
    expect(a.writes()).toEqual([]);
    expect(dry.item(`${a.ns}/${flux.releaseName}`).operations).toEqual([
      `move its records here from Namespace/${store}`,
      'take over revision 1',
    ]);

    const real = await a.takeOver();
    expect(real.items.map(({ id, operations }: any) => [id, operations])).toEqual(
      dry.items.map(({ id, operations }: any) => [id, operations]),
    );
    const onFlux = a.writes().filter((write) => write.includes('fluxcd.io'));
    expect(onFlux.map((write) => write.replace(/ .*\//, ' '))).toEqual([
      'PATCH root',
      'PATCH apps',
      'PATCH web',
      'DELETE web',
    ]);
    await expectTakenOver(world);
    a.proxies.home.clear();
    await a.takeOver();
    expect(a.writes()).toEqual([]);
  });

  test('it can be killed after each write, and run again', async () => {
    const world = await installedByFlux();
    const { a } = world;
    let runs = 0;
    for (let code; code !== 0;) {
      expect(++runs).toBeLessThan(20);
      const running = a.start('takeover');
      let writes = 0;
      const stop = a.proxies.home.intercept((request) => {
        if (!isWrite(request) || request.path.includes('/fermata-system') || ++writes < 2) return undefined;
        running.kill();
        return 'drop';
      });
      ({ code } = await running.done);
      stop();
      if (await home.get('Lease', 'fermata-system', `lock-${a.ns}`))
        await home.patch('Lease', 'fermata-system', `lock-${a.ns}`, {
          spec: { renewTime: '2020-01-01T00:00:00.000000Z' },
        });
    }
    expect(runs).toBeGreaterThan(7);
    await expectTakenOver(world);
    await world.fleet.commit({ profiles: null });
    expect((await a.fermata('apply')).item(`${a.ns}/${world.flux.releaseName}`).action).toBe('forget');
  });

  test('a Namespace that git does not list is spared, and a Flux that is out of sight is asked for', async () => {
    const { a, fleet } = await installedByFlux();
    await fleet.commit({
      'config/apps/web.yaml': documents(
        k.configMap('settings', undefined, { metadata: { namespace: a.ns } }),
      ),
    });
    await a.takeOver();
    expect((await home.get('Namespace', undefined, a.ns)).metadata.annotations).toEqual({
      'kustomize.toolkit.fluxcd.io/prune': 'disabled',
    });

    const far = await createArrival({ home: spoke });
    await far.old.commit(fluxRepository(far.ns, 'https://git.example.com/acme/old.git').files);
    await far.importFrom('flux');
    const labels = {
      'kustomize.toolkit.fluxcd.io/name': 'apps',
      'kustomize.toolkit.fluxcd.io/namespace': 'hub',
    };
    await spoke.apply(k.object('v1', 'Namespace', far.ns, { metadata: { labels } }));
    expect(await far.fermata('takeover')).toMatchObject({
      code: 1,
      output: expect.stringContaining('--from-context'),
    });
  });

  test('it names what it cannot stop, or cannot render, and changes nothing', async () => {
    const { a, store, fleet } = await installedByFlux();
    const owner = await home.apply(k.configMap('operator', undefined, { metadata: { namespace: store } }));
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name: 'operator', uid: owner.metadata.uid, controller: true },
    ];
    await home.patch(KUSTOMIZATION, store, 'root', { metadata: { ownerReferences } });
    const refused = await a.fermata('takeover');
    expect([refused.code, refused.item(`Kustomization/${store}/root`).reason]).toEqual([
      1,
      expect.stringContaining('ConfigMap/operator controls it'),
    ]);

    await home.patch(KUSTOMIZATION, store, 'root', { metadata: { ownerReferences: null } });
    await fleet.commit({ 'charts/app/templates/bad.yaml': '{{ fail "not today" }}' });
    expect(await a.fermata('takeover')).toMatchObject({
      code: 1,
      output: expect.stringContaining('not today'),
    });
    expect(a.writes()).toEqual([]);
  });
});

describe('Argo CD', () => {
  const [APPLICATION, SET] = ['Application.argoproj.io', 'ApplicationSet.argoproj.io'];
  const repoURL = 'https://git.example.com/acme/old.git';
  const finalizers = ['resources-finalizer.argocd.argoproj.io'];
  const specOf = (source: object, destination: object) => ({
    project: 'default',
    source: { repoURL, ...source },
    destination,
    syncPolicy: { automated: { prune: true, selfHeal: true } },
  });
  const argo = (kind: string, name: string, namespace: string, more: object) =>
    k.merge(k.object('argoproj.io/v1alpha1', kind, name, { metadata: { namespace } }), more);
  const rendered = async (a: Arrival, name: string, greeting: string) =>
    parseAllDocuments(
      await home.helm(['template', name, chartOf(a), '--no-hooks', '--set', `greeting=${greeting}`]),
    ).map((one) => one.toJS());

  test('an app of apps, with a set for another cluster, is stopped from the top, and no object is made again', async () => {
    const a = await createArrival({ home, spoke });
    const argocd = `${a.ns}-argocd`;
    const name = `${a.ns}-spoke`;
    const template = (cluster: string) => ({
      metadata: { name: `${a.ns}-${cluster}` },
      spec: specOf(
        {
          path: 'charts/app',
          helm: { releaseName: 'web', parameters: [{ name: 'greeting', value: `hi ${cluster}` }] },
        },
        { name: cluster, namespace: a.ns },
      ),
    });
    const set = argo('ApplicationSet', 'web', argocd, {
      spec: {
        generators: [{ list: { elements: [{ cluster: 'spoke' }] } }],
        template: template('{{cluster}}'),
      },
    });
    const root = argo('Application', `${a.ns}-root`, argocd, {
      metadata: { finalizers },
      spec: specOf({ path: 'apps' }, { server: 'https://kubernetes.default.svc', namespace: argocd }),
    });
    await a.old.commit({ ...CHART, 'root.yaml': documents(root), 'apps/web.yaml': documents(set) });

    await syncAsArgo(home, root.metadata.name, argocd, [set]);
    await home.apply(root);
    const { uid } = (await home.get(SET, argocd, 'web')).metadata;
    const ownerReferences = [
      { apiVersion: set.apiVersion, kind: set.kind, name: 'web', uid, controller: true },
    ];
    await home.apply(
      argo(
        'Application',
        name,
        argocd,
        k.merge(template('spoke'), { metadata: { finalizers, ownerReferences } }),
      ),
    );
    await syncAsArgo(spoke, name, a.ns, await rendered(a, 'web', 'hi spoke'));
    const before = await settled(a, spoke);
    await a.importFrom('argocd');

    expect(await a.fermata('takeover')).toMatchObject({
      code: 1,
      output: expect.stringContaining('--from-context'),
    });
    await home.patch(APPLICATION, argocd, name, { operation: { sync: {} } });
    expect((await a.fermata('takeover', '--from-context', 'home')).output).toContain('it is syncing');
    await home.patch(APPLICATION, argocd, name, { operation: null });
    await a.takeOver('--from-context', 'home', '--dry-run');
    expect(a.writes()).toEqual([]);

    await a.takeOver('--from-context', 'home');
    expect(
      a
        .writes()
        .slice(0, 3)
        .map((write) => write.replace(/.*\//, '')),
    ).toEqual([root.metadata.name, 'web', name]);
    for (const { metadata, spec } of await home.list(APPLICATION, argocd))
      expect([
        metadata.annotations['argocd.argoproj.io/skip-reconcile'],
        metadata.finalizers ?? [],
        spec.syncPolicy.automated,
      ]).toEqual(['true', [], undefined]);
    expect((await home.get(SET, argocd, 'web')).spec.ignoreApplicationDifferences).toMatchObject([{ name }]);
    expect(await a.uidsOn(spoke)).toMatchObject(before);
    expect(
      Object.keys((await spoke.get('Deployment', a.ns, 'web')).metadata.annotations).filter((key) =>
        /argocd|last-applied/.test(key),
      ),
    ).toEqual([]);
    expect((await a.fermata('sweep', '--dry-run', '--exit-code')).code).toBe(0);
  });

  test('an app that tracks by label is an owner too, and is told what else it stops applying', async () => {
    const a = await createArrival({ 'in-cluster': home });
    const objects = [k.configMap('listed'), k.configMap('unlisted')];
    const application = argo('Application', a.ns, a.ns, {
      spec: specOf({ path: 'plain' }, { server: 'https://kubernetes.default.svc', namespace: a.ns }),
    });
    await a.old.commit({ 'app.yaml': documents(application), 'plain/maps.yaml': documents(objects[0]) });
    await home.apply(k.object('v1', 'Namespace', a.ns));
    for (const object of objects)
      await home.apply(
        k.merge(object, { metadata: { namespace: a.ns, labels: { 'app.kubernetes.io/instance': a.ns } } }),
        'argocd-controller',
      );
    await home.create({
      ...application,
      status: {
        resources: objects.map(({ metadata }) => ({
          version: 'v1',
          kind: 'ConfigMap',
          namespace: a.ns,
          name: metadata.name,
        })),
      },
    });
    await a.importFrom('argocd');

    expect((await a.fermata('apply')).output).toContain(`belongs to the Argo CD application ${a.ns}`);
    const { item } = await a.takeOver();
    expect(item(`Application/${a.ns}/${a.ns}`).notes).toContain(
      `it also stops applying ConfigMap/${a.ns}/unlisted, which git does not list`,
    );
  });
});

describe('Sveltos', () => {
  const [PROFILE, SUMMARY] = ['ClusterProfile', 'ClusterSummary'].map(
    (kind) => `${kind}.config.projectsveltos.io`,
  );

  test('a profile leaves one cluster with all that it deployed, and goes on for the others', async () => {
    const a = await createArrival({ home, spoke });
    const charts = await startChartRepository();
    onTestFinished(() => charts.close());
    await a.old.write(CHART);
    await charts.publish(chartOf(a));
    const cluster = (name: string) =>
      k.object('lib.projectsveltos.io/v1beta1', 'SveltosCluster', name, {
        metadata: { namespace: a.ns, labels: { fleet: a.ns } },
        spec: {},
      });
    const settings = k.configMap('settings', undefined, { metadata: { namespace: a.ns } });
    const helmCharts = [
      {
        repositoryURL: charts.url,
        repositoryName: 'acme',
        chartName: 'acme/app',
        chartVersion: '1.0.0',
        releaseName: 'web',
        releaseNamespace: a.ns,
        values: 'greeting: hi {{ .Cluster.metadata.name }}',
      },
    ];
    const profile = k.object('config.projectsveltos.io/v1beta1', 'ClusterProfile', a.ns, {
      spec: {
        clusterSelector: { matchLabels: { fleet: a.ns } },
        helmCharts,
        policyRefs: [{ kind: 'ConfigMap', namespace: a.ns, name: 'policies' }],
      },
    });
    await a.old.commit({
      'sveltos.yaml': documents(
        profile,
        cluster('spoke'),
        cluster('edge'),
        k.configMap('policies', { 'all.yaml': documents(settings) }, { metadata: { namespace: a.ns } }),
      ),
    });

    await home.apply(k.object('v1', 'Namespace', a.ns));
    const live = await home.apply(profile);
    for (const name of ['spoke', 'edge'])
      for (const object of [cluster(name), summaryOf(live, a.ns, name)]) await home.apply(object);
    await spoke.helm([
      'install',
      'web',
      chartOf(a),
      '--namespace',
      a.ns,
      '--create-namespace',
      '--set',
      'greeting=hi spoke',
    ]);
    await deployAsSveltos(spoke, a.ns, settings);
    const before = await settled(a, spoke);
    const fleet = await a.importFrom('sveltos');
    expect(await readFile(join(fleet.dir, 'values/web.yaml'), 'utf8')).toBe('greeting: hi ${cluster.name}\n');

    const flags = ['--cluster', 'spoke', '--from-context', 'home'];
    const dependent = await home.apply(
      k.merge(profile, { metadata: { name: `${a.ns}-later` }, spec: { helmCharts: [], dependsOn: [a.ns] } }),
    );
    await home.apply(summaryOf(dependent, a.ns, 'spoke'));
    expect(await a.fermata('takeover', ...flags)).toMatchObject({
      code: 1,
      output: expect.stringContaining(`keeps it on the cluster for ${a.ns}-later`),
    });
    await home.delete(SUMMARY, a.ns, `${a.ns}-later-sveltos-spoke`);

    await a.takeOver(...flags);
    const onSveltos = a.writes().filter((write) => write.includes('projectsveltos'));
    expect(onSveltos.map((write) => write.replace(/ .*\/(\w+)\/[^/]+$/, ' $1'))).toEqual([
      'PATCH clusterprofiles',
      'PATCH clustersummaries',
      'PATCH sveltosclusters',
      'PATCH clusterprofiles',
      'DELETE clustersummaries',
    ]);
    expect((await home.get(PROFILE, undefined, a.ns)).spec).toMatchObject({
      stopMatchingBehavior: 'LeavePolicies',
      clusterSelector: {
        matchLabels: { fleet: a.ns },
        matchExpressions: [{ key: 'fermata/cluster', operator: 'NotIn', values: ['spoke'] }],
      },
    });
    expect((await home.list(SUMMARY, a.ns)).map(({ spec }) => spec.clusterName)).toEqual(['edge']);
    expect(await a.uidsOn(spoke)).toEqual(before);
    expect(await spoke.helmHistory(a.ns, 'web')).toHaveLength(1);
    expect(JSON.stringify(await spoke.get('ConfigMap', a.ns, 'settings'))).not.toContain('projectsveltos');
    a.proxies.home.clear();
    await a.takeOver(...flags);
    expect(a.proxies.home.writes()).toEqual([]);
  });
});
