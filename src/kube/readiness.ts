import { CRD, isBuiltIn } from '../fleet/kinds.ts';
import { idOf, kindOf, type KubeObject } from '../fleet/objects.ts';
import { numberAt, objectsAt, textAt, valueAt, type JsonObject } from '../json.ts';
import { quoted } from '../redactor.ts';

export type Readiness =
  | { readonly state: 'ready' }
  /** `failed` is final for this generation, so waiting longer is pointless. */
  | { readonly state: 'waiting' | 'failed'; readonly reason: string }
  /** A custom resource with no verdict yet. Only its CRD can tell whether one is to come. */
  | { readonly state: 'silent' };

const READY: Readiness = { state: 'ready' };
const waiting = (reason: string): Readiness => ({ state: 'waiting', reason });

/** Whether an object is ready for its current generation. A verdict left from an earlier one does not count. */
export function readinessOf(object: KubeObject, ofCustom = readinessInConfig): Readiness {
  if (object.metadata.deletionTimestamp) return waiting('it is being deleted');
  if (isLeftAloneByFlux(object)) return READY;
  if (isStale(valueAt(object, 'status'), object)) return waiting('its controller has not seen the change');
  return isBuiltIn(idOf(object)) ? (RULES[kindOf(object)]?.(object) ?? READY) : ofCustom(object);
}

export function conditionOf(object: KubeObject, type: string): JsonObject | undefined {
  return objectsAt(object, 'status', 'conditions').find((condition) => condition.type === type);
}

export function describeCondition(condition: JsonObject): string {
  const [type, status, reason, message] = ['type', 'status', 'reason', 'message'].map((key) =>
    textAt(condition, key),
  );
  return [`${type ?? ''} is ${status ?? ''}`, reason, message && quoted(message)].filter(Boolean).join(': ');
}

/** No controller ever reports on these, though their CRDs promise a verdict and default to a stale status. */
function isLeftAloneByFlux(object: KubeObject): boolean {
  const kind = kindOf(object);
  if (kind === 'HelmRepository.source.toolkit.fluxcd.io' && textAt(object, 'spec', 'type') === 'oci')
    return true;
  return kind.endsWith('.toolkit.fluxcd.io') && valueAt(object, 'spec', 'suspend') === true;
}

function isStale(report: unknown, object: KubeObject): boolean {
  const observed = numberAt(report, 'observedGeneration');
  return observed !== undefined && observed < (numberAt(object, 'metadata', 'generation') ?? 0);
}

function failedIf(object: KubeObject, type: string, status = 'True'): Readiness | undefined {
  const condition = conditionOf(object, type);
  const holds = condition?.status === status && !isStale(condition, object);
  return holds ? { state: 'failed', reason: describeCondition(condition) } : undefined;
}

function once(object: KubeObject, type: string): Readiness {
  const condition = conditionOf(object, type);
  if (!condition) return waiting(`it has no ${type} condition yet`);
  if (isStale(condition, object)) return waiting(`its ${type} condition is from before the change`);
  return condition.status === 'True' ? READY : waiting(describeCondition(condition));
}

function readinessInConfig(object: KubeObject): Readiness {
  const verdict = ['Ready', 'Available', 'Healthy', 'Programmed'].find((type) => conditionOf(object, type));
  return RULES[kindOf(object)]?.(object) ?? customReadiness(object, verdict);
}

/** `verdict` is the type of the condition to go by. */
export function customReadiness(object: KubeObject, verdict: string | undefined): Readiness {
  const stalled = failedIf(object, 'Stalled');
  if (stalled) return stalled;
  const reconciling = conditionOf(object, 'Reconciling');
  if (reconciling?.status === 'True') return waiting(describeCondition(reconciling));
  return verdict ? once(object, verdict) : { state: 'silent' };
}

/** Ready when each count in `status` has reached what is wanted. */
function counted(object: KubeObject, wanted: number, fields: Readonly<Record<string, string>>): Readiness {
  if (valueAt(object, 'status', 'observedGeneration') === undefined)
    return waiting('its controller has not seen it');
  for (const [field, word] of Object.entries(fields)) {
    const actual = numberAt(object, 'status', field) ?? 0;
    if (actual < wanted) return waiting(`${actual} of ${wanted} pods are ${word}`);
  }
  return READY;
}

const replicasOf = (object: KubeObject): number => numberAt(object, 'spec', 'replicas') ?? 1;
const updatesItself = (object: KubeObject): boolean =>
  textAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete' &&
  !numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition');

const RULES: Readonly<Record<string, (object: KubeObject) => Readiness>> = {
  'Deployment.apps': (object) => {
    if (valueAt(object, 'spec', 'paused') === true) return READY;
    const pods = counted(object, replicasOf(object), {
      updatedReplicas: 'updated',
      availableReplicas: 'available',
    });
    const old = (numberAt(object, 'status', 'replicas') ?? 0) - replicasOf(object);
    const rollout =
      pods.state === 'ready' && old > 0
        ? waiting('old pods still run beside new ones that are not ready')
        : pods;
    return rollout.state === 'ready' ? rollout : (failedIf(object, 'Progressing', 'False') ?? rollout);
  },
  'StatefulSet.apps': (object) =>
    counted(object, replicasOf(object), {
      readyReplicas: 'ready',
      ...(updatesItself(object) && { updatedReplicas: 'updated' }),
    }),
  'DaemonSet.apps': (object) =>
    counted(object, numberAt(object, 'status', 'desiredNumberScheduled') ?? 0, {
      numberAvailable: 'available',
      ...(updatesItself(object) && { updatedNumberScheduled: 'updated' }),
    }),
  'ReplicaSet.apps': (object) => counted(object, replicasOf(object), { availableReplicas: 'available' }),
  'Job.batch': (object) =>
    valueAt(object, 'spec', 'suspend') === true
      ? READY
      : (failedIf(object, 'Failed') ?? once(object, 'Complete')),
  Pod: (object) => {
    const phase = textAt(object, 'status', 'phase');
    if (phase === 'Failed') return { state: 'failed', reason: 'it failed' };
    return phase === 'Succeeded' ? READY : once(object, 'Ready');
  },
  // A pending claim may be waiting for its first pod, which a release that is held for it would never make.
  PersistentVolumeClaim: (object) =>
    textAt(object, 'status', 'phase') === 'Lost' ? { state: 'failed', reason: 'it lost its volume' } : READY,
  [CRD]: (object) => failedIf(object, 'NamesAccepted', 'False') ?? once(object, 'Established'),
  'APIService.apiregistration.k8s.io': (object) => once(object, 'Available'),
  // Its Ready condition carries no generation, but the version that it synced starts with one.
  'ExternalSecret.external-secrets.io': (object) => {
    const ready = once(object, 'Ready');
    const synced = Number.parseInt(textAt(object, 'status', 'syncedResourceVersion') ?? '', 10);
    const isBehind = synced < (numberAt(object, 'metadata', 'generation') ?? 0);
    return ready.state === 'ready' && isBehind ? waiting('it has not synced the change') : ready;
  },
  'SealedSecret.bitnami.com': (object) => once(object, 'Synced'),
};
