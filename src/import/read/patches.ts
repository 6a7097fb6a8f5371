import { refuse, type Place } from '../../fleet/problem.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { isObject, textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import { readSelector } from './selector.ts';

const BY_HAND = 'Write it under patches, with one entry for each kind or object.';

/** A Kustomize patch, with or without a target, as entries of `patches`. Kustomize lets a target match nothing. */
export function patchesOf(entry: JsonObject, place: Place): JsonObject[] {
  return parseYaml(
    textAt(entry, 'patch') ?? '',
    `${place.file} (the patch at line ${place.line ?? 1})`,
  ).flatMap((node) => {
    const body = valueOf(node);
    const target = entry.target ?? { kind: valueAt(body, 'kind'), name: valueAt(body, 'metadata', 'name') };
    const change = isObject(body) ? { merge: withoutIdentity(body) } : { patch: body };
    return targetsOf(target, place).map((one) => ({ ...one, optional: true, ...change }));
  });
}

function withoutIdentity({ apiVersion, kind, metadata, ...fields }: JsonObject): JsonObject {
  const { name, namespace, ...own } = isObject(metadata) ? metadata : ({} as JsonObject);
  return { ...(Object.keys(own).length > 0 && { metadata: own }), ...fields };
}

/** Kustomize's way to pick objects, as Fermata's. Of its regular expressions, a choice of names can be said. */
export function targetsOf(
  target: Json | undefined,
  place: Place,
): { target: string; selector?: JsonObject | undefined }[] {
  const choices = (field: string): string[] | undefined => {
    const pattern = textAt(target, field)?.replace(/^\^?\((.*)\)\$?$/, '$1');
    if (!pattern || pattern === '.*') return undefined;
    if (/[^-\w.:|\ue000-\uf8ff]/.test(pattern))
      refuse(place, `picks objects by the pattern ${pattern}`, BY_HAND);
    return pattern.split('|');
  };
  const [kinds, names, [namespace] = []] = ['kind', 'name', 'namespace'].map(choices);
  if (!kinds) refuse(place, 'picks objects of any kind', BY_HAND);
  if (textAt(target, 'annotationSelector')) refuse(place, 'picks objects by their annotations', BY_HAND);
  const labels = textAt(target, 'labelSelector');
  const selector = labels ? (readSelector(labels, place) as JsonObject) : undefined;
  return kinds.flatMap((kind) =>
    (names ?? [undefined]).map((name) => ({
      target: [kind, name && namespace, name].filter(Boolean).join('/'),
      selector,
    })),
  );
}

/** Rules of `{target, paths}`, as Flux and Sveltos have them, for `drift.ignore`. */
export function ignoredFields(rules: readonly JsonObject[], place: Place): JsonObject[] {
  return rules.flatMap(({ target, paths }) => {
    const isWhole = Array.isArray(paths) && paths.includes('');
    return targetsOf(target, place).map((one) => ({
      target: one.target,
      paths: isWhole ? undefined : paths,
    }));
  });
}
