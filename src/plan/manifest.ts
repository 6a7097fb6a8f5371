import { FermataError, hasCode } from '../errors.ts';
import { withoutLists } from '../fleet/manifests.ts';
import { isKubeObject, type KubeObject } from '../fleet/objects.ts';
import { emitYaml } from '../fleet/yaml/emit-yaml.ts';
import { valueOf } from '../fleet/yaml/nodes.ts';
import { parseYaml } from '../fleet/yaml/parse-yaml.ts';
import { isObject, sameJson, sha256, textAt, type Json, type JsonObject } from '../json.ts';

/** One document of what Helm rendered. A `List` holds several objects, and a comment none. */
export interface ManifestDocument {
  readonly text: string;
  readonly objects: readonly KubeObject[];
}

/** With `nameSeed`, an object that has only `generateName` gets a name, and what is no object is refused. */
export function parseManifest(manifest: string, nameSeed?: string): ManifestDocument[] {
  const texts = manifest.split(/^---(?:[ \t]*\r?\n|[ \t]+|$)/m).filter((text) => text.trim() !== '');
  return texts.flatMap((text, index) => {
    const source = sourceOf(text) ?? 'the manifest';
    const values = valuesIn(text, source);
    const objects = values.filter(isKubeObject);
    if (nameSeed === undefined || objects.length === values.length) return [{ text, objects }];
    return values.map((value, at) => documentOf(named(value, `${nameSeed} ${index} ${at}`, source), text));
  });
}

function valuesIn(text: string, source: string): Json[] {
  try {
    return withoutLists(parseYaml(text, source)).map((node) => valueOf(node));
  } catch (cause) {
    if (!hasCode(cause, 'invalid-repository')) throw cause;
    throw new FermataError('helm', `cannot read what the chart rendered: ${cause.message}`, { cause });
  }
}

function named(value: Json, seed: string, source: string): KubeObject {
  const prefix = textAt(value, 'metadata', 'generateName');
  const object =
    isObject(value) && isObject(value.metadata) && prefix && !value.metadata.name
      ? {
          ...value,
          metadata: { ...value.metadata, generateName: undefined, name: prefix + sha256(seed).slice(0, 5) },
        }
      : value;
  if (isKubeObject(object)) return object;
  throw new FermataError('helm', `${source} renders a document that is not a Kubernetes object`, {
    hint: 'Give it apiVersion, kind and metadata.name.',
  });
}

export function objectsOf(manifest: string): KubeObject[] {
  return parseManifest(manifest).flatMap((document) => document.objects);
}

/** The template that Helm names above a document. */
export function sourceOf(text: string): string | undefined {
  return /^# Source: (.+)$/m.exec(text)?.[1];
}

function documentOf(object: KubeObject, formerText: string): ManifestDocument {
  const source = sourceOf(formerText);
  return {
    text: `${source === undefined ? '' : `# Source: ${source}\n`}${emitYaml(object)}`,
    objects: [object],
  };
}

/** Replaces each object by what `change` gives, or leaves it out. A document that does not change keeps its text. */
export function editDocuments(
  documents: readonly ManifestDocument[],
  change: (object: KubeObject) => KubeObject | undefined,
): ManifestDocument[] {
  return documents.flatMap((document) => {
    const objects = document.objects.flatMap((object) => change(object) ?? []);
    return sameJson(objects, document.objects)
      ? [document]
      : objects.map((object) => documentOf(object, document.text));
  });
}

export function joinDocuments(documents: readonly ManifestDocument[]): string {
  return documents.map(({ text }) => `---\n${text.endsWith('\n') ? text : `${text}\n`}`).join('');
}

export const HOOK = 'helm.sh/hook';

export function isHook(object: KubeObject): boolean {
  return object.metadata.annotations?.[HOOK] !== undefined;
}

export function isSecret({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'v1' && kind === 'Secret';
}

/**
 * Moves a Secret's `stringData` into `data`. Under server-side apply a key that is removed from `stringData`
 * would stay for ever. A value that is no string stays where it is, for the API server to refuse.
 */
export function foldStringData(object: KubeObject): KubeObject {
  if (!isSecret(object) || !isObject(object.stringData)) return object;
  const { stringData, ...rest } = object;
  const data: JsonObject = isObject(object.data) ? { ...object.data } : {};
  const unfit: JsonObject = {};
  for (const [key, value = null] of Object.entries(stringData)) {
    if (typeof value === 'string' || value === null) data[key] = Buffer.from(value ?? '').toString('base64');
    else unfit[key] = value;
  }
  return { ...rest, data, ...(Object.keys(unfit).length > 0 && { stringData: unfit }) };
}

/** A Secret's values, as written and as decoded. */
export function secretValuesOf(object: KubeObject): unknown[] {
  if (!isSecret(object)) return [];
  const encoded = Object.values(isObject(object.data) ? object.data : {}).filter(
    (value) => typeof value === 'string',
  );
  return [
    object.data,
    object.stringData,
    encoded.map((value) => Buffer.from(value, 'base64').toString('utf8')),
  ];
}
