import { textAt } from '../json.ts';
import { groupKind, type KubeObject, type ObjectId } from './objects.ts';

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';

/** Kubernetes' own groups, each with its kinds that have no namespace. */
const CLUSTER_SCOPED: Readonly<Record<string, RegExp | null>> = {
  '': /^(Namespace|Node|PersistentVolume)$/,
  apps: null,
  autoscaling: null,
  batch: null,
  policy: /^PodSecurityPolicy$/,
  'admissionregistration.k8s.io': /./,
  'apiextensions.k8s.io': /./,
  'apiregistration.k8s.io': /./,
  'certificates.k8s.io': /^(CertificateSigningRequest|ClusterTrustBundle)$/,
  'coordination.k8s.io': null,
  'discovery.k8s.io': null,
  'flowcontrol.apiserver.k8s.io': /./,
  'networking.k8s.io': /^(IngressClass|IPAddress|ServiceCIDR)$/,
  'node.k8s.io': /./,
  'rbac.authorization.k8s.io': /^Cluster/,
  'resource.k8s.io': /^(Device|ResourceSlice)/,
  'scheduling.k8s.io': /^PriorityClass$/,
  'storage.k8s.io': /^(?!CSIStorageCapacity$)/,
};

type Kind = Pick<ObjectId, 'group' | 'kind'>;

export function isBuiltIn({ group }: Kind): boolean {
  return Object.hasOwn(CLUSTER_SCOPED, group);
}

const COMMON_KINDS = (
  'ClusterRole ClusterRoleBinding ConfigMap CronJob CustomResourceDefinition DaemonSet Deployment Ingress ' +
  'IngressClass Job LimitRange Namespace NetworkPolicy PersistentVolume PersistentVolumeClaim Pod ' +
  'PodDisruptionBudget PriorityClass ResourceQuota Role RoleBinding Secret Service ServiceAccount StatefulSet ' +
  'StorageClass'
).split(' ');

/** How Kubernetes spells one of its common kinds, given in any letter case. Any other kind is left as it is. */
export function spellingOf({ group, kind }: Kind): string {
  const known = isBuiltIn({ group, kind }) ? COMMON_KINDS : [];
  return known.find((each) => each.toLowerCase() === kind.toLowerCase()) ?? kind;
}

/** Only a cluster knows the scope of a custom kind. */
export function scopeOf(kind: Kind): 'namespace' | 'cluster' | 'unknown' {
  if (!isBuiltIn(kind)) return 'unknown';
  return CLUSTER_SCOPED[kind.group]?.test(kind.kind) ? 'cluster' : 'namespace';
}

/** Deleting one of these destroys data that git cannot bring back. */
export function isKeptKind(kind: Kind): boolean {
  return ['Namespace', CRD, 'PersistentVolumeClaim', 'PersistentVolume'].includes(groupKind(kind));
}

/** Objects are applied tier by tier, and deleted in reverse. */
export function tierOf(kind: Kind): number {
  if (['Namespace', CRD].includes(groupKind(kind))) return 0;
  if (kind.group === 'admissionregistration.k8s.io') return 4;
  if (!isBuiltIn(kind)) return 3;
  return /Class$|Role$|^(ServiceAccount|ConfigMap|Secret|ResourceQuota|LimitRange)$/.test(kind.kind) ? 1 : 2;
}

/** As `Kind.group`. */
export function kindDefinedBy(crd: KubeObject): string {
  return `${textAt(crd, 'spec', 'names', 'kind') ?? ''}.${textAt(crd, 'spec', 'group') ?? ''}`;
}
