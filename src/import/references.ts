import { OPENING } from '../fleet/references.ts';
import { isObject, valueAt, type Json, type JsonObject } from '../json.ts';

// In the model, a reference to the cluster stands between two private-use characters. So it can pass through YAML
// and templates as plain text, and users' own `${cluster.…}` stays text.

const [OPEN, CLOSE] = ['\ue0f0', '\ue0f1'];
const REFERENCE = new RegExp(`${OPEN}([^${CLOSE}]*)${CLOSE}`, 'g');

/** `path` is such as `name`, `labels.env` or `vars.domain`. */
export function reference(path: string): string {
  return OPEN + path + CLOSE;
}

/** The paths of the references in a value. */
export function referencesIn(value: Json | undefined): string[] {
  const paths = new Set<string>();
  mapTexts(value ?? null, (text) => {
    for (const [, path = ''] of text.matchAll(REFERENCE)) paths.add(path);
    return text;
  });
  return [...paths];
}

/** With the variables put in, as Fermata would. Other references stay. */
export function resolved(value: Json, vars: JsonObject): Json {
  const lookUp = (path: string): Json | undefined =>
    path.startsWith('vars.') ? valueAt(vars, ...path.split('.').slice(1)) : undefined;
  return mapTexts(value, (text) => {
    const [only] = referencesIn(text);
    if (only !== undefined && text === reference(only)) return lookUp(only) ?? text;
    return text.replace(REFERENCE, (whole, path: string) => {
      const found = lookUp(path);
      return found === undefined || typeof found === 'object' ? whole : String(found);
    });
  });
}

/** As a profile repository spells it. */
export function spelledOut(value: Json): Json {
  return mapTexts(value, spell);
}

export function spell(text: string): string {
  return text
    .replaceAll(OPENING, () => `$${OPENING}`)
    .replace(REFERENCE, (_, path: string) => `${OPENING}${path}}`);
}

/** Changes each string, keys included. A key stays as it is if it would no longer be a scalar. */
export function mapTexts(value: Json, change: (text: string) => Json): Json {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).map(([key, child]) => {
    const changed = change(key);
    return [
      typeof changed === 'object' ? key : String(changed),
      child === undefined ? child : mapTexts(child, change),
    ] as const;
  });
  return Object.fromEntries(entries);
}
