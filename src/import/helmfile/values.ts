import { refuse, type Place } from '../../fleet/problem.ts';
import { isObject, objectsAt, textAt, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Reading } from '../read/reading.ts';
import { typedSetValue, Values } from '../read/values.ts';
import { AMBIGUOUS, isAmbiguous, type Evaluated } from './evaluate.ts';

export type Placed = Evaluated & { readonly place: Place };

export async function valuesOf(
  { repository: { files } }: Reading,
  { spec, embedded, inOldYaml, place }: Placed,
  pathOf: (written: string) => string,
): Promise<Values> {
  const values = new Values();
  const [contents, oldContents] = [[embedded.values ?? []].flat(), [inOldYaml?.values ?? []].flat()];
  const prefix = textAt(spec, 'valuesPathPrefix') ?? '';
  const written = [spec.values ?? []].flat();
  const found = await Promise.all(
    written.map(async (entry) => (typeof entry === 'string' ? files.find(pathOf(prefix + entry)) : entry)),
  );
  if (found.filter((one) => one !== undefined).length !== contents.length)
    refuse(
      place,
      'it reads a values file that is ignored by git, outside the repository, or named by a pattern',
      'Commit it, encrypted if need be, and name it plainly.',
    );
  for (const [index, entry] of written.entries()) {
    if (found[index] === undefined) continue;
    const [content, old] = [contents.shift(), oldContents.shift()];
    const path = typeof entry === 'string' ? pathOf(prefix + entry) : undefined;
    if (path?.endsWith('.gotmpl') && old === undefined && isAmbiguous(content))
      refuse(
        place,
        `${path} gives a yes, no, on, off or date, which Helm and helmfile read differently`,
        'Write true or false there, or put it in a plain values file.',
      );
    if (path !== undefined && !path.endsWith('.gotmpl')) await values.addFile(files, path, place);
    else if (isObject(content))
      values.add(path === undefined ? content : (asHelmReads(content, old) as JsonObject));
  }
  for (const entry of [spec.secrets ?? []].flat()) {
    if (typeof entry !== 'string' || entry.endsWith('.gotmpl'))
      refuse(
        place,
        'its secrets are inline or a template',
        'Put them in a plain file that sops encrypted, and import again.',
      );
    // Helmfile has refused one that is missing and may not be.
    if (await files.find(pathOf(prefix + entry))) await values.addFile(files, pathOf(prefix + entry), place);
  }
  for (const field of ['set', 'setString']) {
    for (const entry of objectsAt(spec, field)) {
      const typed = (value: Json): Json =>
        typedSetValue(typeof value === 'object' ? '' : String(value), field === 'setString');
      const [name = '', file] = [textAt(entry, 'name'), textAt(entry, 'file')];
      if (entry.value !== undefined && entry.value !== '') values.set(name, typed(entry.value), place);
      else if (file) values.set(name, Buffer.from(await files.bytes(pathOf(file), place)).toString(), place);
      else if (Array.isArray(entry.values) && entry.values.length > 0)
        values.set(name, entry.values.map(typed), place);
    }
  }
  const { values: plain, overrides } = values.result;
  if (/\b(secret)?ref\+[a-z]+:\/\//.test(toJson([plain, overrides])))
    refuse(
      place,
      'its values fetch a secret with ref+',
      'Put that value in a file that sops encrypted, or read it with valuesFrom.',
    );
  return values;
}

/** Helmfile embeds a template's bare `yes` as text, but hands Helm the template's own text, where it is true. */
function asHelmReads(value: Json, inOldYaml: Json | undefined): Json {
  if (isObject(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, child = null]) => [key, asHelmReads(child, valueAt(inOldYaml, key))]),
    );
  if (Array.isArray(value))
    return value.map((item, index) => asHelmReads(item, valueAt(inOldYaml, String(index))));
  const isReadOtherwise =
    typeof value === 'string' &&
    AMBIGUOUS.test(value) &&
    (typeof inOldYaml === 'boolean' || value.length > 3);
  return isReadOtherwise ? (inOldYaml ?? value) : value;
}
