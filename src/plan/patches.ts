import { applyPatch, type Operation } from 'rfc6902';

import { FermataError } from '../errors.ts';
import type { Patch } from '../fleet/entries.ts';
import { covers, type AliasesOf } from '../fleet/object-ref.ts';
import { idOf, isKubeObject, nameOf, type KubeObject } from '../fleet/objects.ts';
import { selects } from '../fleet/selector.ts';
import { suggest } from '../fleet/suggest.ts';
import { isObject, toJson, valueAt, type Json, type JsonObject } from '../json.ts';

/** Each object in its place, or nothing where a patch has deleted it. */
type Patched = (KubeObject | undefined)[];

/** Applies one strategic merge patch to each of the objects. */
export type Merge = (objects: readonly KubeObject[], patch: JsonObject) => Promise<Patched>;

/** Applies patches in order. One that matches nothing is an error, unless it is optional. */
export async function applyPatches(
  objects: readonly KubeObject[],
  patches: readonly Patch[],
  aliasesOf: AliasesOf,
  merge: Merge,
): Promise<Patched> {
  let current: Patched = [...objects];
  for (const patch of patches) {
    const present = current.filter((object) => object !== undefined);
    const named = present.filter((object) => covers([patch.target], idOf(object), aliasesOf));
    const targets = named.filter(({ metadata }) => selects(patch.selector ?? {}, metadata.labels ?? {}));
    if (targets.length === 0 && !patch.optional) refuseUnmatched(patch, named.length > 0, present);

    const results = patch.merge
      ? await merged(targets, patch.merge, merge)
      : targets.map((object) => patched(object, patch));
    const changed = new Map(targets.map((object, index) => [object, results[index]]));
    current = current.map((object) => (object && changed.has(object) ? changed.get(object) : object));
  }
  return current;
}

/** Kustomize wants a patch to name an object, even where a target picks others. It changes no kind, name or namespace. */
export function asKustomizePatch(merge: JsonObject, { apiVersion, kind, metadata }: KubeObject): string {
  return toJson({
    ...merge,
    apiVersion,
    kind,
    metadata: {
      ...(isObject(merge.metadata) && merge.metadata),
      name: metadata.name,
      namespace: metadata.namespace,
    },
  });
}

/** Kustomize silently drops what it cannot merge, and with a list item that lacks its key, the whole list. */
async function merged(targets: readonly KubeObject[], patch: JsonObject, merge: Merge): Promise<Patched> {
  const results = await merge(targets, patch);
  const { apiVersion, kind, metadata, ...fields } = patch;
  const { name, namespace, ...own } = isObject(metadata) ? metadata : ({} as JsonObject);
  for (const [index, target] of patch.$patch === 'delete' ? [] : targets.entries()) {
    const result = results[index];
    const lost = result ? lostField({ ...fields, metadata: own }, result) : 'the object itself';
    if (lost === undefined) continue;
    throw new FermataError('values', `a merge into ${nameOf(target)} would lose ${lost.replace(/^\./, '')}`, {
      hint: 'Give each item of a list its key, such as name, or port and protocol. Or write a JSON Patch.',
    });
  }
  return results;
}

/** The path of a value that the patch sets and the result lacks. */
function lostField(patch: Json | undefined, result: Json | undefined): string | undefined {
  if (patch === null || patch === undefined || valueAt(patch, '$patch') === 'delete') return undefined;
  if (typeof patch !== 'object')
    return typeof result !== 'object' && String(patch) === String(result) ? undefined : '';
  if (Array.isArray(patch)) {
    const items = [undefined, ...(Array.isArray(result) ? result : [])];
    const index = patch.findIndex((item) => items.every((other) => lostField(item, other) !== undefined));
    return index < 0 ? undefined : `[${index}]`;
  }
  for (const [key, value] of Object.entries(patch).filter(([field]) => !field.startsWith('$'))) {
    const lost = lostField(value, valueAt(result, key));
    if (lost !== undefined) return `.${key}${lost}`;
  }
  return undefined;
}

function refuseUnmatched({ target }: Patch, isForLabels: boolean, objects: readonly KubeObject[]): never {
  const names = objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  const fix = isForLabels
    ? 'No such object has the labels of its selector.'
    : (suggest(target, names) ?? 'Correct its target, or remove it.');
  throw new FermataError('values', `the patch for ${target} matches nothing`, {
    hint: `${fix} If that is as it should be, give it optional: true.`,
  });
}

function patched(object: KubeObject, { patch = [] }: Patch): KubeObject {
  const copy: unknown = structuredClone(object);
  for (const operation of patch) {
    // The library's errors quote values, which may be secret.
    const [error] = applyPatch(copy, [structuredClone(operation) as Operation]);
    if (!error) continue;
    const why =
      error.name === 'TestError' ? 'the value is another' : 'the path, or its parent, does not exist';
    throw new FermataError(
      'values',
      `cannot ${operation.op} ${operation.path} in ${nameOf(object)}: ${why}`,
      {
        hint: 'Compare the patch with the object.',
      },
    );
  }
  if (isKubeObject(copy)) return copy;
  throw new FermataError('values', `a patch leaves ${nameOf(object)} without its kind or name`, {
    hint: 'Remove it.',
  });
}
