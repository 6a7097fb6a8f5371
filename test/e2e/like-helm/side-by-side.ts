import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { writeFile } from 'node:fs/promises';
import { expect, onTestFinished } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { startApiProxy, type ApiProxy } from '../../testbed/api-proxy.ts';
import type { TestCluster } from '../../testbed/cluster.ts';
import type { Files } from '../../testbed/git-repo.ts';
import { kubeconfigOf } from '../../testbed/kubeconfig.ts';
import { one, two } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { createWorld } from '../harness/world.ts';

// Plain Helm works on the cluster `two` and Fermata on `one`, with the same chart, name and namespace.

const KEPT_KINDS = ['Namespace', 'CustomResourceDefinition', 'PersistentVolumeClaim', 'PersistentVolume'];
const KEEP = 'helm.sh/resource-policy';
/** What each cluster chooses for itself. */
const LOCAL =
  /^(uid|resourceVersion|creationTimestamp|clusterIPs?|nodePort|healthCheckNodePort|.*controller-uid|deployment\.kubernetes\.io\/revision)$/;

const objectsIn = (manifest: string): any[] =>
  parseAllDocuments(manifest, { uniqueKeys: false })
    .flatMap((document) => document.toJS() ?? [])
    .flatMap((object) => (object.kind.endsWith('List') ? (object.items ?? []) : object));
const nameOf = ({ kind, metadata }: any) => `${kind}/${metadata.name}`;

/** The paths at which two values differ. */
function differing(left: any, right: any, path: string[] = []): string[][] {
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right)
    return left === right ? [] : [path];
  return Object.keys({ ...left, ...right }).flatMap((key) =>
    differing(left[key], right[key], [...path, key]),
  );
}

export interface Comparison {
  /** The chart at each step, given the namespace: installed, upgraded, and as the upgrade that is rolled back. */
  chartAt: (step: 1 | 2 | 3, ns: string) => Files;
  serverSide?: boolean;
  wait?: boolean;
}

/** Installs, upgrades, rolls back and uninstalls on both sides, and expects the same after each. */
export async function compareWithHelm({ chartAt, serverSide = true, wait = true }: Comparison) {
  const [w, helmProxy] = await Promise.all([createWorld(), startApiProxy(two)]);
  onTestFinished(() => helmProxy.close());
  const kubeconfig = join(w.directory, 'helm.kubeconfig');
  await writeFile(kubeconfig, kubeconfigOf({ two: helmProxy }));
  const [name, chart] = [w.ns, join(w.repo.dir, 'charts/app')];
  const helm = (...args: string[]) => two.helm([...args, '--namespace', w.ns, '--kubeconfig', kubeconfig]);
  const waiting = ['--timeout=60s', ...(wait ? ['--wait', '--wait-for-jobs'] : [])];
  const deploy = [
    'upgrade',
    '--install',
    '--create-namespace',
    name,
    chart,
    `--server-side=${serverSide}`,
    ...waiting,
  ];
  const known = new Map<string, any>();
  const generated = new Map<string, string[][]>();

  async function commit(step: 1 | 2 | 3) {
    const failing = JSON.stringify(k.hook(k.job('zz-fails', 'crash'), 'post-upgrade'));
    const files = { ...chartAt(step, w.ns), ...(step === 3 && { 'templates/zz-fails.yaml': failing }) };
    await w.commit({
      files: Object.fromEntries(Object.entries(files).map(([path, text]) => [`charts/app/${path}`, text])),
      releases: [{ name, namespace: w.ns, chart: { path: 'charts/app' }, timeout: '60s', serverSide, wait }],
    });
    // What differs between two renders is random, and differs between the two sides too.
    const render = async () =>
      objectsIn(await helm('template', name, chart, '--include-crds', '--skip-tests', '--dry-run=server'));
    const [first, second] = await Promise.all([render(), render()]).catch(() => [[], []]);
    first.forEach((object: any, at: number) => {
      known.set(nameOf(object), object);
      generated.set(nameOf(object), [
        ...(generated.get(nameOf(object)) ?? []),
        ...differing(object, second[at]),
      ]);
    });
  }

  /** Without what is random or local, and without the two differences that Fermata makes on purpose. */
  function comparable(given: any) {
    const object = JSON.parse(JSON.stringify(given, (key, value) => (LOCAL.test(key) ? undefined : value)));
    for (const path of generated.get(nameOf(object)) ?? []) {
      for (const steps of [path, path.map((step) => step.replace('stringData', 'data'))]) {
        const parent = steps.slice(0, -1).reduce((value, step) => value?.[step], object);
        if (parent?.[steps.at(-1) ?? ''] !== undefined) parent[steps.at(-1) ?? ''] = 'generated';
      }
    }
    const { managedFields, annotations, generation, ...metadata } = object.metadata;
    const ownFields = managedFields
      ?.filter(({ manager }: any) => manager === 'helm')
      .map(({ operation }: any) => operation);
    const kept = KEPT_KINDS.includes(object.kind) && { [KEEP]: 'keep' };
    return {
      ...object,
      status: undefined,
      metadata: { ...metadata, ownFields, annotations: { ...annotations, ...kept } },
    };
  }

  /** Text that Fermata does not change must be the same to the byte. */
  const comparableText = (text: string) =>
    text.split(/^---\n/m).flatMap((part) => {
      const objects = objectsIn(part);
      const isExempt = objects.some(
        (object) => KEPT_KINDS.includes(object.kind) || generated.get(nameOf(object))?.length,
      );
      return isExempt
        ? objects.map((object) => comparable(k.merge(object, { metadata: { namespace: null } })))
        : [part];
    });

  async function recordsOf(cluster: TestCluster) {
    const secrets = await cluster.list('Secret', w.ns, `owner=helm,name=${name}`);
    return secrets.map(({ type, metadata, data }) => {
      const stored = gunzipSync(Buffer.from(atob(data.release), 'base64')).toString();
      const record = JSON.parse(stored, (key, value) => (key.endsWith('modtime') ? undefined : value));
      for (const text of [record.manifest ?? '', ...(record.hooks ?? []).map((hook: any) => hook.manifest)])
        for (const object of objectsIn(text)) known.set(nameOf(object), object);
      const { name, owner, status, version } = metadata.labels;
      // A rollback by Helm copies the last runs of the revision that it goes back to.
      const ran = ({ last_run, delete_policies, events }: any) =>
        record.info.description.startsWith('Rollback') && !events.join().includes('rollback')
          ? undefined
          : [last_run.phase, delete_policies];
      return {
        type,
        secret: metadata.name,
        labels: { name, owner, status, version },
        ...record,
        info: {
          status: record.info.status,
          notes: record.info.notes,
          fields: Object.keys(record.info).sort(),
        },
        manifest: comparableText(record.manifest ?? ''),
        hooks: record.hooks?.map((hook: any) => ({
          ...hook,
          delete_policies: undefined,
          last_run: ran(hook),
          // A test hook often has a random name.
          ...(hook.events.includes('test')
            ? { name: undefined, manifest: undefined }
            : { manifest: comparableText(hook.manifest) }),
        })),
      };
    });
  }

  async function liveOf(cluster: TestCluster, isUninstalled: boolean) {
    const found = await Promise.all(
      [...known].map(async ([key, { apiVersion, kind, metadata }]) => {
        if (isUninstalled && KEPT_KINDS.includes(kind)) return [];
        const type = apiVersion.includes('/') ? `${kind}.${apiVersion.split('/')[0]}` : kind;
        const live = await cluster.get(type, metadata.namespace || w.ns, metadata.name);
        if (!live || live.metadata.deletionTimestamp) return [];
        // Helm applies the hooks of an uninstall server-side, whatever the release says.
        if (isUninstalled && !serverSide) delete live.metadata.managedFields;
        return [[key, comparable(live)]];
      }),
    );
    return Object.fromEntries(found.flat());
  }

  /** The making and deleting of hooks, in order. */
  function hookOrder(proxy: ApiProxy) {
    const steps = proxy.writes().flatMap(({ method, path, body, status = 0 }) => {
      const sent =
        method === 'POST'
          ? /"name":"([^"]+)"/.exec(body.slice(body.indexOf('"metadata"')))?.[1]
          : path.split('/').at(-1);
      const resource = path.split('/').at(method === 'POST' ? -1 : -2) ?? '';
      const object = [...known.values()].find(
        ({ kind, metadata }) =>
          metadata.name === sent && resource.startsWith(kind.toLowerCase().slice(0, -1)),
      );
      if (status >= 300 || !object?.metadata.annotations?.['helm.sh/hook']) return [];
      // The cluster may be the first to delete such a Job, on either side.
      if (method === 'DELETE' && object.spec?.ttlSecondsAfterFinished === 0) return [];
      return [`${method === 'DELETE' ? 'delete' : 'make'} ${nameOf(object)}`];
    });
    proxy.clear();
    return steps;
  }

  const seen = { hooks: [] as string[], objects: new Set<string>() };
  async function expectSame(step: string) {
    const [ours, theirs] = await Promise.all([recordsOf(one), recordsOf(two)]);
    expect(ours, `records after ${step}`).toEqual(theirs);
    const live = await Promise.all([one, two].map((cluster) => liveOf(cluster, step === 'uninstall')));
    expect(live[0], `objects after ${step}`).toEqual(live[1]);
    const order = hookOrder(helmProxy);
    expect(hookOrder(w.proxy), `hooks in ${step}`).toEqual(order);
    seen.hooks.push(...order);
    for (const key of Object.keys(live[1])) seen.objects.add(key);
  }

  for (const step of [1, 2] as const) {
    await commit(step);
    await Promise.all([helm(...deploy), w.converge()]);
    await expectSame(step === 1 ? 'install' : 'upgrade');
  }
  await commit(3);
  const failing = async () => {
    await expect(helm(...deploy)).rejects.toThrow('zz-fails');
    await helm('rollback', name, '2', ...waiting);
  };
  const [{ item }] = await Promise.all([w.apply(), failing()]);
  expect(item(name)).toMatchObject({ action: 'rollback', reason: expect.stringContaining('zz-fails') });
  await expectSame('rollback');
  await Promise.all([helm('uninstall', name, '--timeout=60s', ...(wait ? ['--wait'] : [])), w.converge({})]);
  await expectSame('uninstall');
  return { ...seen, known };
}
