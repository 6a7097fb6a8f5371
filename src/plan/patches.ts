import { applyPatch, type Operation } from 'rfc6902';

import { FermataError } from '../errors.ts';
import type { Patch } from '../fleet/documents.ts';
import { covers, type AliasesOf } from '../fleet/object-ref.ts';
import { idOf, isKubeObject, nameOf, type KubeObject } from '../fleet/objects.ts';
import { selects } from '../fleet/selector.ts';
import { suggest } from '../fleet/suggest.ts';
import { isObject, toJson, type JsonObject } from '../json.ts';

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
      ? await merge(targets, patch.merge)
      : targets.map((object) => patched(object, patch));
    const changed = new Map(targets.map((object, index) => [object, results[index]]));
    current = current.map((object) => (object && changed.has(object) ? changed.get(object) : object));
  }
  return current;
}

/** Kustomize wants a patch to name an object, even where a target picks others. It changes no kind or name. */
export function asKustomizePatch(merge: JsonObject, { apiVersion, kind, metadata }: KubeObject): string {
  return toJson({
    ...merge,
    apiVersion,
    kind,
    metadata: { ...(isObject(merge.metadata) && merge.metadata), name: metadata.name },
  });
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
