import { kindOf, type KubeObject } from '../fleet/objects.ts';
import { textAt, valueAt } from '../json.ts';
import { conditionOf, customReadiness, readinessOf, type Readiness } from './readiness.ts';

// A chart's objects are waited for as Helm would wait, since that is what the chart was tested with.

const READY: Readiness = { state: 'ready' };
const SUSPENDED: Readiness = { state: 'waiting', reason: 'it is suspended' };

/** A queue may suspend a Job until there is room for it. */
function isSuspendedJob(object: KubeObject): boolean {
  const isSuspended = kindOf(object) === 'Job.batch' && valueAt(object, 'spec', 'suspend') === true;
  return isSuspended && !conditionOf(object, 'Complete');
}

export function readinessInRelease(object: KubeObject): Readiness {
  if (isSuspendedJob(object)) return SUSPENDED;
  const kind = kindOf(object);
  const readiness = readinessOf(object, (custom) => {
    const verdict = customReadiness(custom, conditionOf(custom, 'Ready') ? 'Ready' : undefined);
    return verdict.state === 'silent' ? READY : verdict;
  });
  if (kind === 'PersistentVolumeClaim' && textAt(object, 'status', 'phase') === 'Pending')
    return { state: 'waiting', reason: 'it is not bound' };
  return kind === 'APIService.apiregistration.k8s.io' ? READY : readiness;
}

/** A Job or Pod has to run to its end. Anything else is done once it exists. */
export function readinessOfHook(object: KubeObject): Readiness {
  if (isSuspendedJob(object)) return SUSPENDED;
  const phase = textAt(object, 'status', 'phase');
  if (kindOf(object) === 'Pod' && phase !== 'Succeeded' && phase !== 'Failed')
    return { state: 'waiting', reason: 'it has not finished' };
  return ['Pod', 'Job.batch'].includes(kindOf(object)) ? readinessOf(object) : READY;
}
