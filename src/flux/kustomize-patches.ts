import { createPatch } from 'rfc6902';

import { groupBy } from '../collections.ts';
import { ADOPTED, RESOURCE_POLICY } from '../decide/marks.ts';
import type { Patch } from '../fleet/entries.ts';
import { covers, parseObjectRef, type AliasesOf } from '../fleet/object-ref.ts';
import { idOf, inNamespace, type KubeObject } from '../fleet/objects.ts';
import { formatSelector } from '../fleet/selector.ts';
import { toJson, type JsonObject } from '../json.ts';
import { isSecret } from '../plan/manifest.ts';
import { asKustomizePatch } from '../plan/patches.ts';
import type { Redactor } from '../redactor.ts';

export interface Translation {
  readonly patches: readonly Patch[];
  /** What Fermata changes beyond the release's own patches: protection, and pinned fields. */
  readonly amendments: readonly { readonly before: KubeObject; readonly after: KubeObject }[];
  /** As the chart renders them, with a namespace only where it states one. */
  readonly rendered: readonly KubeObject[];
  readonly namespace: string;
  readonly aliasesOf: AliasesOf;
  readonly redactor: Pick<Redactor, 'holdsSecret'>;
}

/** Flux renders the chart again by itself, so what Fermata does to a render has to be said as Kustomize patches. */
export function kustomizePatches(translation: Translation): JsonObject[] {
  const { rendered, namespace, aliasesOf } = translation;
  const placed = (object: KubeObject): KubeObject =>
    inNamespace(object, object.metadata.namespace ?? namespace);

  const own = translation.patches.flatMap(({ target, selector, patch, merge }) => {
    const matches = rendered.filter((object) => covers([target], idOf(placed(object)), aliasesOf));
    // A reference to a whole kind stays one, so it also finds objects whose names are generated.
    const targetFor = (object: KubeObject): JsonObject => ({
      ...targetOf(object, parseObjectRef(target)?.name !== undefined),
      labelSelector: selector && (formatSelector(selector) || undefined),
    });
    return [...groupBy(matches, (object) => toJson(targetFor(object))).values()].map(([first]) => ({
      target: targetFor(first),
      patch: merge ? asKustomizePatch(merge, first) : toJson(patch),
    }));
  });
  const added = translation.amendments.flatMap(({ before, after }) => {
    const isSame = (object: KubeObject): boolean =>
      object.kind === before.kind &&
      object.metadata.name === before.metadata.name &&
      [undefined, before.metadata.namespace].includes(object.metadata.namespace);
    const target = targetOf(rendered.find(isSame) ?? inNamespace(before, undefined), true);
    return amendmentPatches(before, after, translation.redactor).map((patch) => ({ target, patch }));
  });
  return [...own, ...added];
}

/** Kustomize reads each part as a regular expression. */
function targetOf(object: KubeObject, byName: boolean): JsonObject {
  const { group, kind, namespace, name } = idOf(object);
  const literal = (text: string): string | undefined => text.replace(/[^\w-]/g, '\\$&') || undefined;
  return {
    group: literal(group),
    kind,
    ...(byName && { name: literal(name), namespace: literal(namespace) }),
  };
}

/** A HelmRelease is no place for a secret, so a live value that may be one is not pinned. */
function amendmentPatches(
  before: KubeObject,
  after: KubeObject,
  redactor: Translation['redactor'],
): string[] {
  const protection = [ADOPTED, RESOURCE_POLICY].filter(
    (name) => after.metadata.annotations?.[name] !== before.metadata.annotations?.[name],
  );
  const annotations = Object.fromEntries(
    protection.map((name) => [name, after.metadata.annotations?.[name]]),
  );
  const marks = {
    apiVersion: after.apiVersion,
    kind: after.kind,
    metadata: { name: after.metadata.name, annotations },
  };

  const marked =
    protection.length > 0
      ? {
          ...before,
          metadata: { ...before.metadata, annotations: { ...before.metadata.annotations, ...annotations } },
        }
      : before;
  const pins = isSecret(after)
    ? []
    : createPatch(marked, after).filter((operation) => !redactor.holdsSecret(toJson(operation)));
  return [...(protection.length > 0 ? [toJson(marks)] : []), ...(pins.length > 0 ? [toJson(pins)] : [])];
}
