import { isKubeObject, LAST_APPLIED, type KubeObject } from '../fleet/objects.ts';
import { mergeValues } from '../fleet/values.ts';
import {
  isObject,
  jsonIn,
  objectsAt,
  sameJson,
  textAt,
  valueAt,
  type Json,
  type JsonObject,
} from '../json.ts';
import { foldStringData } from '../plan/manifest.ts';
import { entriesOf, managersOf, without } from './managed-fields.ts';
import { annotationOf } from './marks.ts';

// Adopting by a wildcard. The new owner gets the fields that the last tool applied, in the write that marks the
// object. Its first apply then removes those that git lacks, as it would any of its own.

/** The field managers of Flux's Kustomizations, Argo CD and Sveltos. */
const TOOLS = [
  'kustomize-controller',
  'argocd-controller',
  'argocd-application-controller',
  'application/apply-patch',
];
/** Others add keys to these, so they go key by key and never whole. */
const OPEN_MAPS = ['f:metadata', 'f:labels', 'f:annotations', 'f:data', 'f:binaryData'];

/** The manifest of the last client-side apply. */
function lastAppliedOf(live: KubeObject): KubeObject | undefined {
  const applied = jsonIn(annotationOf(live, LAST_APPLIED) ?? '');
  return isKubeObject(applied) ? foldStringData(applied) : undefined;
}

/** The object as its last tool applied it, client-side or server-side. */
export function inheritedManifest(live: KubeObject): KubeObject | undefined {
  const sets = entriesOf(live).filter(
    (entry) => !entry.subresource && TOOLS.includes(textAt(entry, 'manager') ?? ''),
  );
  const applied = partOf(live, mergeValues(sets.map(({ fieldsV1 }) => fieldsV1).filter(isObject)));
  const {
    apiVersion,
    kind,
    metadata: { name },
  } = live;
  const named =
    isObject(applied) && sets.length > 0
      ? mergeValues([{ apiVersion, kind, metadata: { name } }, applied])
      : undefined;
  return lastAppliedOf(live) ?? (isKubeObject(named) ? named : undefined);
}

/** What a set of fields holds of a value. An empty set stands for the whole. */
function partOf(value: Json, fields: Json | undefined): Json {
  const members = Object.entries(isObject(fields) ? fields : {}).flatMap(([step, inner]) => {
    const member = memberOf(value, step);
    return member === undefined ? [] : [[step.slice(2), partOf(member, inner)] as const];
  });
  if (members.length === 0) return isObject(value) && valueAt(fields, '.') ? {} : value;
  return Array.isArray(value) ? members.map(([, member]) => member) : Object.fromEntries(members);
}

/** The object's `managedFields` once `heir` owns all that was applied to it. Nothing if nothing was. */
export function inheritFields(live: KubeObject, wanted: KubeObject, heir: string): JsonObject[] | undefined {
  const applied = lastAppliedOf(live);
  const appliers = applied ? managersOf(live, ['metadata', 'annotations', LAST_APPLIED]) : [];
  const shares = entriesOf(live).map((entry) => {
    const isTool = [heir, ...TOOLS, ...appliers].includes(textAt(entry, 'manager') ?? '');
    // A field keeps the manager that first set it, such as `kubectl-create`, however often it is applied.
    const taken = isTool ? entry.fieldsV1 : droppedAmong(entry.fieldsV1, applied, wanted);
    return { entry, taken: !entry.subresource && isObject(taken) ? taken : undefined };
  });
  const first = shares.find(({ taken }) => taken);
  if (!first) return undefined;
  const left = shares.flatMap(({ entry, taken }) => {
    const fieldsV1 = without(entry.fieldsV1, taken);
    return fieldsV1 === undefined ? [] : [{ ...entry, fieldsV1 }];
  });
  const fieldsV1 = mergeValues(shares.map(({ taken }) => taken).filter(isObject));
  return [...left, { ...first.entry, manager: heir, operation: 'Apply', fieldsV1 }];
}

/** Of a set of fields, those that `applied` states and `wanted` does not. */
function droppedAmong(fields: Json | undefined, applied: unknown, wanted: unknown): JsonObject | undefined {
  const dropped = Object.entries(isObject(fields) ? fields : {}).flatMap(([step, inner]) => {
    const [before, after] = [memberOf(applied, step), memberOf(wanted, step)];
    if (before === undefined) return [];
    const part =
      after === undefined && !OPEN_MAPS.includes(step) ? inner : droppedAmong(inner, before, after);
    return part === undefined ? [] : [[step, part] as const];
  });
  return dropped.length > 0 ? Object.fromEntries(dropped) : undefined;
}

/** A step is `f:` and a field, `k:` and the keys of a list's item, or `v:` and a member of a set. */
function memberOf(holder: unknown, step: string): Json | undefined {
  if (step.startsWith('f:')) return valueAt(holder, step.slice(2));
  const wanted = jsonIn(step.slice(2));
  if (!isObject(wanted))
    return Array.isArray(holder) && holder.some((one) => sameJson(one, wanted)) ? wanted : undefined;
  // A manifest may leave a key to its default, as with a port's protocol.
  return objectsAt(holder).find((item) =>
    Object.entries(wanted).every(([key, value]) => sameJson(item[key] ?? value, value)),
  );
}
