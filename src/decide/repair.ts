import { isKeptKind } from '../fleet/kinds.ts';
import { idOf, keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { formatPath, type Step } from '../plan/field-diff.ts';
import { runsOnce } from './config.ts';
import type { Drift } from './drift-report.ts';
import { managersOf } from './managed-fields.ts';
import type { Subject, WantedObject } from './observations.ts';
import type { Operation } from './operations.ts';
import { ignoredPaths, type PinRules } from './pins.ts';
import { preparing } from './writes.ts';

/** An object as a sweep finds it. `object` has its owner's marks, and its pinned fields. */
export type SweptObject = Pick<WantedObject, 'object' | 'live' | 'owner' | 'comparison'>;

/** How an object has drifted, and what would repair it. A repair never deletes. */
export function decideRepair(
  subject: Subject,
  { object, live, owner, comparison }: SweptObject,
): { readonly drift: Drift; readonly operations: readonly Operation[] } | undefined {
  const found = (drift: Partial<Drift>, operations: Operation[] = []): ReturnType<typeof decideRepair> => ({
    drift: { object: nameOf(object), type: 'unknown', fields: [], repaired: false, ...drift },
    operations,
  });
  if (live?.metadata.deletionTimestamp) return found({ type: 'missing', detail: 'it is being deleted' });
  if (owner.type === 'other') return found({ type: 'changed', detail: `it now belongs to ${owner.name}` });
  if (!comparison || comparison.type === 'same' || (!live && runsOnce(object))) return undefined;
  if (comparison.type === 'unserved')
    return found({ detail: `the cluster does not serve ${object.apiVersion}; restore its CRD` });
  if (comparison.type === 'immutable') {
    const remedy = isKeptKind(idOf(object))
      ? 'give it the same value in git'
      : 'delete the object, and the next sweep makes it again';
    const fields = comparison.fields.map((path) => ({ path, managers: [] }));
    return found({ type: 'changed', fields, detail: `the field is immutable; ${remedy}` });
  }

  const apply: Operation = { type: 'apply', writes: [{ object, writer: subject.writer, previous: [] }] };
  if (!live) return found({ type: 'missing' }, [apply]);
  if (comparison.type !== 'differs')
    return found({ detail: 'detail' in comparison ? comparison.detail : undefined });
  const fields = comparison.changes.map(({ path }) => driftedField(live, path, subject.writer.manager));
  const first = preparing(subject, { live, object, comparison }, object, false);
  return found({ type: 'changed', fields }, first ? [first, apply] : [apply]);
}

/** A field as a report names it, with those besides `own` who have written it. */
export function driftedField(live: KubeObject, path: readonly Step[], own: string): Drift['fields'][number] {
  return { path: formatPath(path), managers: managersOf(live, path).filter((manager) => manager !== own) };
}

/** Whether a stored manifest holds a live value that is no longer pinned. Only a new render can replace it. */
export function hasStalePins(
  objects: readonly KubeObject[],
  pins: Readonly<Record<string, readonly string[]>>,
  rules: PinRules,
): boolean {
  const isPinned = (object: KubeObject, pointer: string): boolean =>
    ignoredPaths(object, rules).includes(pointer) ||
    (pointer === '/spec/replicas' && rules.autoscaled.has(keyOf(object)));
  return objects.some((object) => pins[keyOf(object)]?.some((pointer) => !isPinned(object, pointer)));
}
