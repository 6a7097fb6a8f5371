import { isObject, sameJson, valueAt, type Json } from '../../json.ts';

/** The names under which two evaluations, with two stand-ins for the secrets, have different values. */
export function secretNames(one: Json | undefined, other: Json | undefined, name = ''): string[] {
  if (sameJson(one, other)) return [];
  return isObject(one)
    ? Object.entries(one).flatMap(([key, child]) => secretNames(child, valueAt(other, key), key))
    : [name];
}

/** A stand-in cannot show what a template would do with the real value, if that decides a condition. */
export function decidesOn(template: string, names: readonly string[]): boolean {
  const actions = template.match(/\{\{.*?\}\}/gs) ?? [];
  const deciding = actions.filter((action) =>
    /\b(if|with|range|ternary|eq|ne|lt|le|gt|ge|has\w*|contains|regexMatch)\b|:=/.test(action),
  );
  return deciding.some((action) => action.split(/[^-\w]+/).some((word) => names.includes(word)));
}
