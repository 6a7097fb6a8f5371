import type { KubeObject } from '../../fleet/objects.ts';
import { CIPHERTEXT_START } from '../../fleet/sops-marks.ts';
import { textAt, type Json } from '../../json.ts';
import { dataOf } from '../read/data.ts';

export const SECRET_TYPE = 'argocd.argoproj.io/secret-type';
export const IN_CLUSTER = { name: 'in-cluster', server: 'https://kubernetes.default.svc' };

/** A cluster as Argo CD knows it. Its login is never read. */
export interface ArgoCluster {
  readonly name: string;
  readonly server: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
}

export function clusterIn(secret: KubeObject): ArgoCluster | undefined {
  const { name, labels = {}, annotations = {} } = secret.metadata;
  if (secret.kind !== 'Secret' || labels[SECRET_TYPE] !== 'cluster') return undefined;
  const data = dataOf(secret);
  const readable = (key: string): string | undefined =>
    data.get(key)?.startsWith(CIPHERTEXT_START) ? undefined : data.get(key);
  return {
    name: readable('name') ?? name,
    server: readable('server') ?? `https://${name}`,
    labels,
    annotations,
  };
}

/** The name of an Application's destination. */
export function nameOfDestination(destination: Json | undefined, clusters: readonly ArgoCluster[]): string {
  const [name, server = ''] = [
    textAt(destination, 'name'),
    textAt(destination, 'server')?.replace(/\/+$/, ''),
  ];
  const isLocal =
    name === IN_CLUSTER.name || (!name && (server === '' || server.startsWith(IN_CLUSTER.server)));
  const known = clusters.find((one) =>
    isLocal ? one.server.startsWith(IN_CLUSTER.server) : name ? one.name === name : one.server === server,
  );
  return known?.name ?? (isLocal ? IN_CLUSTER.name : name || server.replace(/^\w+:\/\//, ''));
}
