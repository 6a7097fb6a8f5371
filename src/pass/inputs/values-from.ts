import type { DesiredRelease } from '../../fleet/desired-set.ts';
import type { ValuesFrom } from '../../fleet/entries.ts';
import { nameOf, type KubeObject } from '../../fleet/objects.ts';
import { mergeValues, parseTargetPath, valuesOfDocuments, withValueAt } from '../../fleet/values.ts';
import { decodeText } from '../../fleet/yaml/decode-text.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { textAt, type JsonObject } from '../../json.ts';
import type { Redactor } from '../../redactor.ts';

/** One `valuesFrom` entry, as the cluster has it. */
export interface ValuesSource {
  readonly reference: ValuesFrom;
  /** For messages, such as `key token of Secret/web/tls`. */
  readonly name: string;
  /** Absent if the object or its key does not exist. */
  readonly text: string | undefined;
}

export function keyOfSource(release: DesiredRelease, { kind, name }: ValuesFrom): string {
  return `${kind}/${release.namespace}/${name}`;
}

/** A read that fails throws, even for an optional source: unreadable is not the same as absent. */
export function readSources(
  release: DesiredRelease,
  read: (key: string, optional: boolean) => Promise<KubeObject | undefined>,
): Promise<ValuesSource[]> {
  return Promise.all(
    release.valuesFrom.map(async (reference) => {
      const key = keyOfSource(release, reference);
      const name = `key ${reference.key} of ${nameOf(key)}`;
      const object = await read(key, reference.optional);
      const encoded = textAt(object, reference.kind === 'Secret' ? 'data' : 'binaryData', reference.key);
      if (encoded === undefined) return { reference, name, text: textAt(object, 'data', reference.key) };
      const bytes = Buffer.from(encoded, 'base64');
      return {
        reference,
        name,
        text: reference.targetPath === undefined ? decodeText(bytes, name) : bytes.toString('utf8'),
      };
    }),
  );
}

export function firstMissing(sources: readonly ValuesSource[]): ValuesSource | undefined {
  return sources.find(({ text, reference }) => text === undefined && !reference.optional);
}

export function mergeSources(
  base: JsonObject,
  sources: readonly ValuesSource[],
  redactor: Redactor,
): JsonObject {
  return sources.reduce((values, { reference, name, text }) => {
    if (text === undefined) return values;
    const path = reference.targetPath === undefined ? undefined : parseTargetPath(reference.targetPath);
    const read = path ? text : valuesOfDocuments(parseYaml(text, name), name);
    if (reference.kind === 'Secret' || redactor.isSecret(text)) redactor.learn(read);
    return typeof read === 'string'
      ? (withValueAt(values, path ?? [], read) as JsonObject)
      : mergeValues([values, read]);
  }, base);
}
