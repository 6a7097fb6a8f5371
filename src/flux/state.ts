import type { History } from '../decide/history.ts';
import { managersOf } from '../decide/managed-fields.ts';
import { FLEET, MANAGER } from '../decide/marks.ts';
import type { KubeObject } from '../fleet/objects.ts';
import { isObject, numberAt, objectsAt, sha256, textAt, valueAt } from '../json.ts';
import { conditionOf } from '../kube/readiness.ts';
import { quoted } from '../redactor.ts';

// What a HelmRelease says, read without any request.

export const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt';

export interface Observed {
  readonly history: History;
  /** A suspension that a person made with Flux's own tools. */
  readonly suspended?: { readonly who: string; readonly since: string } | undefined;
  /** Flux has lost its hold on the release, and has to apply it again. */
  readonly detached?: boolean;
}

export function belongsTo(object: KubeObject, fleet: string): boolean {
  return object.metadata.labels?.[FLEET] === fleet;
}

/** Flux shortens a name that is too long for Helm. */
export function releaseNameOf(object: KubeObject): string {
  const name =
    textAt(object, 'spec', 'releaseName') ||
    [textAt(object, 'spec', 'targetNamespace'), object.metadata.name].filter(Boolean).join('-');
  return name.length > 53 ? `${name.slice(0, 40)}-${sha256(name).slice(0, 12)}` : name;
}

/** The ids by which its release is known, by Flux's defaults: where the records are, and what the objects say. */
export function releasesManagedBy(object: KubeObject): string[] {
  const name = releaseNameOf(object);
  const namespaces = ['storageNamespace', 'targetNamespace'].map((field) => textAt(object, 'spec', field));
  return [
    ...new Set(namespaces.map((namespace) => `${namespace ?? object.metadata.namespace ?? ''}/${name}`)),
  ];
}

/** `flux suspend` leaves no mark of its own, but whoever last changed a field is its manager. */
export function suspender(object: KubeObject | undefined): 'fermata' | Observed['suspended'] {
  if (!object || valueAt(object, 'spec', 'suspend') !== true) return undefined;
  const [manager = 'someone', ...others] = managersOf(object, ['spec', 'suspend']).sort(
    (a, b) => Number(a === MANAGER) - Number(b === MANAGER),
  );
  if (manager === MANAGER && others.length === 0) return 'fermata';
  const entry = objectsAt(object, 'metadata', 'managedFields').find(
    (candidate) => candidate.manager === manager,
  );
  return { who: manager, since: textAt(entry, 'time') ?? '' };
}

/** A revision is ours if Flux made it from a spec that only Fermata has written. */
export function observe(object: KubeObject | undefined, history: History): Observed {
  if (!object) return { history, detached: true };
  const fields = Object.keys(isObject(object.spec) ? object.spec : {}).filter((field) => field !== 'suspend');
  const isEdited = fields.some((field) =>
    managersOf(object, ['spec', field]).some((manager) => manager !== MANAGER),
  );
  const made = new Set(
    isEdited ? [] : objectsAt(object, 'status', 'history').map((snapshot) => snapshot.version),
  );
  const by = suspender(object);
  return {
    history: history.map((revision) => ({ ...revision, stamped: made.has(revision.number) })),
    suspended: by === 'fermata' ? undefined : by,
    detached: object.metadata.deletionTimestamp !== undefined,
  };
}

/** Suspended and failed runs acknowledge a request too, so this alone says only that earlier runs are over. */
export function hasHandledRequest(object: KubeObject): boolean {
  const requested = object.metadata.annotations?.[REQUESTED_AT];
  return requested !== undefined && textAt(object, 'status', 'lastHandledReconcileAt') === requested;
}

/** Of those that Flux has made. */
export function newestRevision(object: KubeObject | undefined): number | undefined {
  return numberAt(object, 'status', 'history', '0', 'version');
}

export function isReconciling(object: KubeObject): boolean {
  return conditionOf(object, 'Reconciling')?.status === 'True';
}

export type FluxVerdict =
  { readonly type: 'ready' } | { readonly type: 'failed' | 'waiting'; readonly reason: string };

/** Flux's verdict on the current generation. `Ready=False` is often only a step on the way. */
export function verdictOn(object: KubeObject): FluxVerdict {
  const generation = numberAt(object, 'metadata', 'generation');
  const current = (type: string): ReturnType<typeof conditionOf> => {
    const condition = conditionOf(object, type);
    return condition?.observedGeneration === generation ? condition : undefined;
  };
  const ready = current('Ready');
  const said = textAt(ready, 'message');
  const reason =
    said === undefined ? 'helm-controller has not looked at it; check that it runs' : quoted(said);
  if (!hasHandledRequest(object)) return { type: 'waiting', reason };
  const released = current('Released');
  const hasFailed = released?.status === 'False' && ready?.reason === released.reason;
  if (current('Stalled')?.status === 'True' || hasFailed) return { type: 'failed', reason };
  const isDone = ready?.status === 'True' && numberAt(object, 'status', 'observedGeneration') === generation;
  return isDone && !isReconciling(object) ? { type: 'ready' } : { type: 'waiting', reason };
}
