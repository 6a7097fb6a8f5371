import { FermataError } from '../../errors.ts';
import { nameOf, type KubeObject } from '../../fleet/objects.ts';
import { objectsAt, sameJson, textAt, valueAt, type JsonObject } from '../../json.ts';
import { annotationOf } from '../marks.ts';
import type { Operation } from '../operations.ts';
import { editing } from './holder.ts';
import { SKIP_RECONCILE } from './tool-marks.ts';

const CHANGED_FIELDS = [
  `/metadata/annotations/${SKIP_RECONCILE.replace('/', '~1')}`,
  '/metadata/finalizers',
  '/spec/syncPolicy',
];

export const SYNCING = 'it is syncing. Let that end, and run this again';

export function isSyncing(application: KubeObject): boolean {
  const phase = textAt(application, 'status', 'operationState', 'phase');
  const isAtWork = application.operation !== undefined || phase === 'Running' || phase === 'Terminating';
  return isAtWork && !isStopped(application);
}

export function isStopped(application: KubeObject): boolean {
  return annotationOf(application, SKIP_RECONCILE) === 'true';
}

/** Without its finalizers, deleting the Application deletes nothing else. */
export function stopApplication(application: KubeObject): Operation[] {
  const text = `stop ${nameOf(application)}: skip-reconcile, no automated sync, and no deletion of its objects`;
  return editing(application, text, (live) => {
    if (isSyncing(live)) throw new FermataError('config', `${nameOf(live)}: ${SYNCING}`);
    const all = [live.metadata.finalizers ?? []].flat();
    const finalizers = all.filter(
      (name) => typeof name !== 'string' || !name.includes('.argocd.argoproj.io'),
    );
    const isAutomated = valueAt(live, 'spec', 'syncPolicy', 'automated') !== undefined;
    if (isStopped(live) && !isAutomated && finalizers.length === all.length) return undefined;
    return {
      metadata: { annotations: { [SKIP_RECONCILE]: 'true' }, finalizers },
      spec: isAutomated ? { syncPolicy: { automated: null } } : undefined,
    };
  });
}

/** The set goes on for its other Applications, which may be those of other clusters. */
export function exemptFromSet(set: KubeObject, applications: readonly string[]): Operation[] {
  return applications.flatMap((name) => {
    const rule: JsonObject = { name, jsonPointers: CHANGED_FIELDS };
    return editing(set, `have ${nameOf(set)} leave its Application ${name} stopped`, (live) => {
      const rules = objectsAt(live, 'spec', 'ignoreApplicationDifferences');
      const isThere = rules.some((one) => sameJson(one, rule));
      return isThere ? undefined : { spec: { ignoreApplicationDifferences: [...rules, rule] } };
    });
  });
}
