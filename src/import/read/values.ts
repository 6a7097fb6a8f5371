import { refuse, type Place } from '../../fleet/problem.ts';
import { isEncrypted } from '../../fleet/sops-marks.ts';
import { mergeValues, parseTargetPath, valuesOfDocuments, withValueAt } from '../../fleet/values.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { fromJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Release, Style } from '../model.ts';
import type { Files } from './files.ts';

/** Gathers a release's values in the order in which the old tool merges them. */
export class Values {
  #values: JsonObject = {};
  #overrides: JsonObject = {};
  readonly #styles: Style[] = [];
  readonly #files = new Set<string>();
  readonly #encrypted = new Map<string, Uint8Array>();

  get result(): Pick<Release, 'values' | 'styles' | 'valuesFiles' | 'encrypted' | 'overrides'> {
    return {
      values: this.#values,
      styles: this.#styles,
      valuesFiles: this.#files,
      encrypted: this.#encrypted,
      overrides: this.#overrides,
    };
  }

  add(values: JsonObject, style?: Style): void {
    if (this.#encrypted.size > 0) this.#overrides = mergeValues([this.#overrides, values]);
    else this.#values = mergeValues([this.#values, values]);
    if (style) this.#styles.push(style);
  }

  /** `place` is that of the field whose text it is. */
  addText(text: string, place: Place): void {
    const name = `${place.file} (the values at line ${place.line ?? 1})`;
    this.add(valuesOfDocuments(parseYaml(text, name), name), { text, line: 0, path: [] });
  }

  async addFile(files: Files, path: string, place: Place): Promise<void> {
    const [text, file] = [await files.text(path, place), files.originOf(path)];
    const documents = parseYaml(text, file);
    this.#files.add(files.prefix + path);
    if (!isEncrypted(documents, file)) {
      this.add(valuesOfDocuments(documents, file), { text, line: 0, path: [] });
      return;
    }
    if (Object.keys(this.#overrides).length > 0)
      refuse(
        place,
        'has plain values between two encrypted files',
        'Put the encrypted files next to each other, and import again.',
      );
    this.#encrypted.set(files.prefix + file, await files.bytes(path));
  }

  /** As `helm --set NAME=VALUE`, for a value that has been read already. */
  set(name: string, value: Json, place: Place): void {
    const path = parseTargetPath(name);
    if (!path)
      refuse(place, `sets ${name}, which is not a path into the values`, 'Write it in a values file.');
    // An item is set in the list that the values have so far.
    const keys = path.slice(0, path.findIndex((step) => typeof step === 'number') >>> 0).map(String);
    const all = withValueAt(mergeValues([this.#values, this.#overrides]), path, value);
    this.add(withValueAt({}, keys, valueAt(all, ...keys) ?? null) as JsonObject);
  }
}

/** What `helm --set` makes of a value whose commas are escaped. `{a,b}` is a list. */
export function readSetValue(text: string, asString = false): Json {
  const [, items] = /^\{(.*)\}$/s.exec(text) ?? [];
  if (items === undefined) return typedSetValue(text.replace(/\\(.)/gs, '$1'), asString);
  return items.split(/(?<!\\),/).map((item) => typedSetValue(item.replace(/\\(.)/gs, '$1'), asString));
}

export function typedSetValue(text: string, asString = false): Json {
  if (asString) return text;
  if (/^(true|false|null)$/i.test(text)) return fromJson(text.toLowerCase());
  const isInteger = /^(0|[+-]\d+|[1-9]\d*)$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
  return isInteger ? fromJson(String(BigInt(text))) : text;
}
