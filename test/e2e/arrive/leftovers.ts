import { readdir } from 'node:fs/promises';
import type { TestCluster } from '../../testbed/cluster.ts';
import * as k from '../harness/objects.ts';
import { documents } from '../harness/documents.ts';

// What the old tools leave in a cluster, as their sources show it.

/** Moves a release's records to a namespace of their own, as Flux keeps them. Gives that namespace. */
export async function storeElsewhere(cluster: TestCluster, namespace: string, name: string) {
  const store = `${namespace}-flux`;
  await cluster.apply(k.object('v1', 'Namespace', store));
  for (const { type, data, metadata } of await cluster.list('Secret', namespace, `owner=helm,name=${name}`)) {
    await cluster.create(
      k.object('v1', 'Secret', metadata.name, {
        type,
        data,
        metadata: { namespace: store, labels: metadata.labels },
      }),
    );
    await cluster.delete('Secret', namespace, metadata.name);
  }
  return store;
}

const KINDS = [
  ['argoproj.io', 'v1alpha1', 'Application', 'applications'],
  ['argoproj.io', 'v1alpha1', 'ApplicationSet', 'applicationsets'],
  ['config.projectsveltos.io', 'v1beta1', 'ClusterProfile', 'clusterprofiles'],
  ['config.projectsveltos.io', 'v1beta1', 'Profile', 'profiles'],
  ['config.projectsveltos.io', 'v1beta1', 'ClusterSummary', 'clustersummaries'],
  ['lib.projectsveltos.io', 'v1beta1', 'SveltosCluster', 'sveltosclusters'],
];

/** The CRDs of Argo CD and Sveltos: the real ones if `FERMATA_TEST_CRDS` names a folder of them, or else open ones. */
export async function installCrds(cluster: TestCluster) {
  const folder = process.env.FERMATA_TEST_CRDS;
  const open = KINDS.map(([group, version, kind, plural]) =>
    k.merge(k.widgetCrd(group, { name: version }), {
      metadata: { name: `${plural}.${group}` },
      spec: { names: { kind, plural }, scope: kind === 'ClusterProfile' ? 'Cluster' : 'Namespaced' },
    }),
  );
  if (folder && (await readdir(folder)).length === 0) throw new Error(`${folder} has no CRDs`);
  await cluster.kubectl(['apply', '--server-side', '--filename', folder ?? '-'], {
    input: folder ? '' : documents(...open),
  });
  await cluster.kubectl(['wait', '--for=condition=Established', 'crd', '--all']);
}

/** A client-side apply, with the annotation by which Argo CD tracks an object. */
export async function syncAsArgo(
  cluster: TestCluster,
  application: string,
  namespace: string,
  objects: any[],
) {
  await cluster.apply(k.object('v1', 'Namespace', namespace));
  const tracked = objects.map((object) => {
    const id = `${application}:${object.apiVersion.replace(/\/?v\w+$/, '')}/${object.kind}:${namespace}/${object.metadata.name}`;
    return k.merge(object, { metadata: { annotations: { 'argocd.argoproj.io/tracking-id': id } } });
  });
  await cluster.kubectl(
    ['apply', '--field-manager=argocd-controller', '--namespace', namespace, '--filename', '-'],
    { input: documents(...tracked) },
  );
}

export function deployAsSveltos(cluster: TestCluster, profile: string, object: object) {
  const annotations = {
    'owner-kind': 'ClusterProfile',
    'owner-name': profile,
    'owner-tier': '100',
    'reference-kind': 'ConfigMap',
    'reference-name': 'policies',
    hash: 'sha256:0',
  };
  const metadata = {
    labels: { 'projectsveltos.io/reason': 'Resources' },
    annotations: Object.fromEntries(
      Object.entries(annotations).map(([key, value]) => [`projectsveltos.io/${key}`, value]),
    ),
  };
  return cluster.apply(k.merge(object, { metadata }), 'application/apply-patch');
}

export function summaryOf(profile: any, namespace: string, clusterName: string) {
  const { apiVersion, kind, metadata, spec } = profile;
  return k.object(apiVersion, 'ClusterSummary', `${metadata.name}-sveltos-${clusterName}`, {
    metadata: { namespace, ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }] },
    spec: { clusterName, clusterNamespace: namespace, clusterType: 'Sveltos', clusterProfileSpec: spec },
  });
}
