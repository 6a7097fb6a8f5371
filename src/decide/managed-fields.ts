import type { KubeObject } from '../fleet/objects.ts';
import { mergeValues } from '../fleet/values.ts';
import { isObject, objectsAt, sameJson, textAt, valueAt, type Json, type JsonObject } from '../json.ts';
import type { Step } from '../plan/field-diff.ts';
import { isSecret } from '../plan/manifest.ts';

export function entriesOf(object: KubeObject): JsonObject[] {
  return objectsAt(object, 'metadata', 'managedFields');
}

/** The set of fields that a manager's last apply stated. */
export function appliedBy(object: KubeObject, manager: string): Json | undefined {
  return entriesOf(object).find((entry) => entry.manager === manager && entry.operation === 'Apply')
    ?.fieldsV1;
}

/** The field managers that own a field, or something inside it. */
export function managersOf(live: KubeObject, path: readonly Step[]): string[] {
  const owners = entriesOf(live).filter(
    (entry) => entry.subresource !== 'status' && owns(entry.fieldsV1, path),
  );
  return [...new Set(owners.map((entry) => textAt(entry, 'manager') ?? ''))];
}

function owns(fields: Json | undefined, [step, ...rest]: readonly Step[]): boolean {
  if (!isObject(fields)) return false;
  // A set with no members stands for a whole atomic value.
  if (step === undefined || Object.keys(fields).length === 0) return true;
  if (typeof step === 'string') return owns(valueAt(fields, `f:${step}`), rest);
  return Object.entries(fields).some(([key, child]) => {
    const name = key.startsWith('k:') ? textAt(JSON.parse(key.slice(2)), 'name') : undefined;
    const isItem = typeof step === 'number' || name === undefined ? key !== '.' : name === step.name;
    return isItem && owns(child, rest);
  });
}

/**
 * The object's `managedFields` with all that `from` and `to` own passed to `to` as one apply, or nothing if it is so
 * already. Only then does the next apply by `to` remove the fields that it no longer states.
 */
export function handOverFields(
  live: KubeObject,
  from: readonly string[],
  to: string,
): JsonObject[] | undefined {
  const entries = entriesOf(live);
  const joined = entries.filter(
    (entry) => !entry.subresource && [...from, to].includes(textAt(entry, 'manager') ?? ''),
  );
  // An apply of `stringData` owns those keys, and not the ones in `data` that the server makes of them.
  const { 'f:stringData': unfolded, ...own } = mergeValues(
    joined.map((entry) => entry.fieldsV1).filter(isObject),
  );
  const isFolded = unfolded === undefined || !isSecret(live);
  if (isFolded && joined.every((entry) => entry.manager === to && entry.operation === 'Apply'))
    return undefined;
  const fieldsV1 = mergeValues([
    own,
    unfolded === undefined ? {} : { [isFolded ? 'f:stringData' : 'f:data']: unfolded },
  ]);
  return [
    ...entries.filter((entry) => !joined.includes(entry)),
    { ...joined[0], manager: to, operation: 'Apply', fieldsV1 },
  ];
}

/**
 * The object's `managedFields` with `manager` as the only owner of the fields that kubectl shares with it, or
 * nothing if there are none. A hotfix that was then committed would otherwise outlive its revert.
 */
export function unshareFields(live: KubeObject, manager: string): JsonObject[] | undefined {
  const entries = entriesOf(live);
  const own = appliedBy(live, manager);
  const left = entries.flatMap((entry) => {
    if (entry.subresource || !textAt(entry, 'manager')?.startsWith('kubectl')) return [entry];
    const fieldsV1 = without(entry.fieldsV1, own);
    return fieldsV1 === undefined ? [] : [{ ...entry, fieldsV1 }];
  });
  return sameJson(left, entries) ? undefined : left;
}

export function without(fields: Json | undefined, taken: Json | undefined): Json | undefined {
  if (!isObject(fields) || !isObject(taken)) return fields;
  const left = Object.entries(fields)
    .map(([key, child]) => [key, without(child, valueAt(taken, key))] as const)
    .filter(([, child]) => child !== undefined);
  return left.length > 0 ? Object.fromEntries(left) : undefined;
}

/** The `managedFields` that make `to` the one owner of its own fields and those of `from`, unless it is. */
export function fieldsToTake(
  live: KubeObject,
  from: readonly string[],
  to: string,
): JsonObject[] | undefined {
  const handed = handOverFields(live, from, to);
  const after = handed ? { ...live, metadata: { ...live.metadata, managedFields: handed } } : live;
  return unshareFields(after, to) ?? handed;
}
