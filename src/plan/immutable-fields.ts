import { kindOf, type KubeObject } from '../fleet/objects.ts';
import { valueAt } from '../json.ts';

const SELECTOR = ['spec.selector'];

/** Kubernetes' well-known immutable fields. Only a cluster knows them all, so this serves to predict and to name. */
const IMMUTABLE: Readonly<Record<string, readonly string[]>> = {
  'Deployment.apps': SELECTOR,
  'DaemonSet.apps': SELECTOR,
  'ReplicaSet.apps': SELECTOR,
  'StatefulSet.apps': [
    ...SELECTOR,
    'spec.serviceName',
    'spec.volumeClaimTemplates',
    'spec.podManagementPolicy',
  ],
  'Job.batch': [...SELECTOR, 'spec.template', 'spec.completionMode', 'spec.podFailurePolicy'],
  Service: ['spec.clusterIP', 'spec.loadBalancerClass'],
  Secret: ['type'],
  PersistentVolumeClaim: [
    'spec.storageClassName',
    'spec.accessModes',
    'spec.volumeMode',
    'spec.volumeName',
    ...SELECTOR,
  ],
  'RoleBinding.rbac.authorization.k8s.io': ['roleRef'],
  'ClusterRoleBinding.rbac.authorization.k8s.io': ['roleRef'],
  'StorageClass.storage.k8s.io': ['parameters', 'provisioner', 'reclaimPolicy', 'volumeBindingMode'],
  'PriorityClass.scheduling.k8s.io': ['value', 'preemptionPolicy'],
  'IngressClass.networking.k8s.io': ['spec.controller'],
  'CustomResourceDefinition.apiextensions.k8s.io': ['spec.scope', 'spec.names.kind'],
};

export function immutableFieldsOf(object: KubeObject): readonly string[] {
  const kind = kindOf(object);
  const isSealed = (kind === 'ConfigMap' || kind === 'Secret') && valueAt(object, 'immutable') === true;
  return [...(IMMUTABLE[kind] ?? []), ...(isSealed ? ['data', 'binaryData', 'immutable'] : [])];
}
