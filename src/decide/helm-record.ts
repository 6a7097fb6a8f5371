import { gunzipSync, gzipSync } from 'node:zlib';

import { FermataError } from '../errors.ts';
import { splitReleaseId } from '../fleet/desired-set.ts';
import { keyOf, withMetadata, type KubeObject } from '../fleet/objects.ts';
import { emitYaml } from '../fleet/yaml/emit-yaml.ts';
import {
  fromJson,
  isObject,
  numberAt,
  objectsAt,
  sameJson,
  textAt,
  toJson,
  type JsonObject,
} from '../json.ts';
import { editDocuments, HOOK, isHook, joinDocuments, type ManifestDocument } from '../plan/manifest.ts';
import { annotationOf } from './marks.ts';

// Helm's record of one revision, and the Secret that holds it.

export interface Hook {
  /** Its place among the record's hooks, and what stands there. */
  readonly index: number;
  readonly stored: JsonObject;
  readonly object: KubeObject;
}

/** A record with its manifests read, and each object in its namespace. */
export interface HelmRecord {
  readonly json: JsonObject;
  readonly documents: readonly ManifestDocument[];
  readonly hooks: readonly Hook[];
  /** Of its Secret, if it is stored. */
  readonly resourceVersion?: string | undefined;
}

/** Kubernetes' limit for a Secret, less room for the hooks' last runs and the reason of a failure. */
export const LARGEST_RECORD = 1024 * 1024 - 4096;

/** By key. Of two that have one name the last counts, as in an upgrade by Helm. */
export function objectsIn({ documents }: HelmRecord): Map<string, KubeObject> {
  return new Map(
    documents.flatMap(({ objects }) => objects.map((object) => [keyOf(object), object] as const)),
  );
}

/** As `name version`. */
export function chartOf({ json }: HelmRecord): string {
  return ['name', 'version']
    .map((field) => textAt(json, 'chart', 'metadata', field))
    .join(' ')
    .trim();
}

/** The record with its objects, hooks included, as `change` gives them. What does not change keeps its text. */
export function withObjects(
  record: HelmRecord,
  change: (object: KubeObject) => KubeObject | undefined,
): HelmRecord {
  const isChanged = (object: KubeObject): boolean => !sameJson(change(object), object);
  const changedHooks = new Set(
    record.hooks.filter(({ object }) => isChanged(object)).map(({ index }) => index),
  );
  const regular = record.documents.flatMap(({ objects }) => objects);
  if (changedHooks.size === 0 && !regular.some(isChanged)) return record;

  // A patch may set a hook's weight, make a hook of an object, or an object of a hook.
  const moving = [
    ...record.hooks
      .filter(({ index }) => changedHooks.has(index))
      .flatMap(({ object }) => change(object) ?? []),
    ...regular.flatMap((object) => change(object) ?? []).filter(isHook),
  ];
  const documents = [
    ...editDocuments(record.documents, (object) =>
      isHook(change(object) ?? object) ? undefined : change(object),
    ),
    ...moving
      .filter((object) => !isHook(object))
      .map((object) => ({ text: emitYaml(object), objects: [object] })),
  ];
  const hooks = [...record.hooks.filter(({ index }) => !changedHooks.has(index)), ...hooksAmong(moving)];
  const stored = [...new Set(hooks.map((hook) => hook.stored))];
  return {
    json: {
      ...record.json,
      manifest: joinDocuments(documents),
      hooks: stored.length > 0 ? stored : undefined,
    },
    documents,
    hooks: hooks.map((hook) => ({ ...hook, index: stored.indexOf(hook.stored) })),
  };
}

/** As Helm would record them, by their annotations. */
export function hooksAmong(objects: readonly KubeObject[]): Hook[] {
  return objects.filter(isHook).map((object, index) => ({ index, object, stored: storedHookOf(object) }));
}

function storedHookOf(object: KubeObject): JsonObject {
  const listed = (annotation: string): string[] | undefined =>
    annotationOf(object, annotation)
      ?.split(',')
      .map((word) => word.trim().toLowerCase());
  return {
    name: object.metadata.name,
    kind: object.kind,
    manifest: emitYaml(object),
    last_run: { phase: '' },
    events: listed(HOOK)?.map((event) => (event === 'test-success' ? 'test' : event)),
    weight: Number(/^[+-]?\d+$/.exec(annotationOf(object, `${HOOK}-weight`) ?? '')?.[0]) || undefined,
    delete_policies: listed(`${HOOK}-delete-policy`),
    output_log_policies: listed(`${HOOK}-output-log-policy`),
  };
}

export function withInfo(json: JsonObject, info: JsonObject): JsonObject {
  return { ...json, info: { ...(isObject(json.info) && json.info), ...info } };
}

/** As Helm notes a run, which is also when it fills in the default delete policy. */
export function withLastRun(json: JsonObject, index: number, lastRun: JsonObject): JsonObject {
  const run = (hook: JsonObject): JsonObject => ({
    ...hook,
    delete_policies: deletePoliciesOf(hook),
    last_run: lastRun,
  });
  return { ...json, hooks: objectsAt(json, 'hooks').map((hook, at) => (at === index ? run(hook) : hook)) };
}

export function deletePoliciesOf({ delete_policies: stated }: JsonObject): string[] {
  return Array.isArray(stated) && stated.length > 0 ? stated.map(String) : ['before-hook-creation'];
}

export function secretOfRecord(id: string, revision: number): KubeObject {
  const { namespace, name } = splitReleaseId(id);
  const metadata = { namespace, name: `sh.helm.release.v1.${name}.v${revision}` };
  return { apiVersion: 'v1', kind: 'Secret', type: 'helm.sh/release.v1', metadata };
}

/** The Secret with the record in it, and the labels by which Helm finds it. */
export function withRecord(
  secret: KubeObject,
  json: JsonObject,
  labels: Record<string, string> = {},
): KubeObject {
  const own = {
    owner: 'helm',
    name: textAt(json, 'name') ?? '',
    version: String(numberAt(json, 'version')),
    status: textAt(json, 'info', 'status') ?? 'unknown',
  };
  const release = btoa(gzipSync(toJson(json), { level: 9 }).toString('base64'));
  return { ...withMetadata(secret, 'labels', { ...labels, ...own }), data: { release } };
}

export function recordIn(secret: KubeObject): JsonObject {
  try {
    const stored = Buffer.from(atob(textAt(secret, 'data', 'release') ?? ''), 'base64');
    const record = fromJson((stored[0] === 0x1f ? gunzipSync(stored) : stored).toString('utf8'));
    if (isObject(record)) return record;
  } catch {
    // The parser's error would quote the record, which holds the release's values.
  }
  const { namespace = '', name } = secret.metadata;
  throw new FermataError('helm', `Helm's record ${namespace}/${name} is damaged`, {
    hint: 'Restore that Secret, or delete it if an earlier revision is good.',
  });
}
