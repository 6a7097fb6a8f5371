import { mergeValues, withValueAt } from '../../fleet/values.ts';
import { isObject, sameJson, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Cluster } from '../model.ts';
import { reference, referencesIn, resolved } from '../references.ts';

/** One thing as each cluster has it, by the cluster's name. The name is empty for any cluster that a selector picks. */
export type Variants<T> = ReadonlyMap<string, T>;

export function mapVariants<T, U>(
  variants: Variants<T>,
  change: (one: T, cluster: string) => U,
): Map<string, U> {
  return new Map([...variants].map(([cluster, one]) => [cluster, change(one, cluster)]));
}

/** What all have alike. */
export function commonTo([first = {}, ...others]: readonly JsonObject[]): JsonObject {
  const entries = Object.entries(first).flatMap(([key, value]): [string, Json | undefined][] => {
    const all = [value, ...others.map((other) => valueAt(other, key))];
    if (all.every((one) => one !== undefined && sameJson(one, value))) return [[key, value]];
    const inner = all.every(isObject) ? commonTo(all) : {};
    return Object.keys(inner).length > 0 ? [[key, inner]] : [];
  });
  return Object.fromEntries(entries);
}

/** What has to be merged over `common` to get `values`. */
export function beyond(values: JsonObject, common: JsonObject): JsonObject {
  const entries = Object.entries(values).flatMap(([key, value]): [string, Json | undefined][] => {
    const under = valueAt(common, key);
    if (value === undefined || (under !== undefined && sameJson(under, value))) return [];
    return [[key, isObject(value) && isObject(under) ? beyond(value, under) : value]];
  });
  return Object.fromEntries(entries);
}

/** The places in which variants differ, each with its value on every cluster. */
type Differences = { readonly path: readonly string[]; readonly values: Variants<Json> }[];

/** The clusters' variables, which grow as the differences between clusters are written as references. */
export class Variables {
  readonly #vars: Map<string, JsonObject>;
  readonly #taken: Set<string>;

  constructor(clusters: readonly Cluster[]) {
    this.#vars = new Map(clusters.map(({ name, vars = {} }) => [name, vars]));
    this.#taken = new Set(clusters.flatMap(({ vars = {} }) => Object.keys(vars)));
  }

  of(cluster: string): JsonObject {
    return this.#vars.get(cluster) ?? {};
  }

  /** Whether one text can stand for all, with at most that many variables of at most that size. */
  canUnify(variants: Variants<Json | undefined>, most = Infinity, longest = Infinity): boolean {
    const differences: Differences = [];
    this.#generalise(variants, [], differences, () => '');
    const values = differences.flatMap((one) => [...one.values.values()]);
    // A variable cannot hold a reference, and is not kept secret.
    return (
      differences.length <= most &&
      values.every((value) => referencesIn(value).length === 0 && toJson(value).length <= longest)
    );
  }

  /** One text for all, whose differences are variables under `subject`. */
  unify(variants: Variants<JsonObject>, subject: string): JsonObject {
    const clean = (name: string): string => name.replace(/[^-\w]+/g, '-');
    let group: string | undefined;
    const names = new Set<string>();
    const unified = this.#generalise(variants, [], [], ({ path, values }) => {
      group ??= unique(clean(subject), this.#taken);
      const name = unique(clean(path.findLast((step) => !/^\d+$/.test(step)) ?? 'value'), names);
      for (const [cluster, value] of values)
        this.#vars.set(
          cluster,
          mergeValues([this.of(cluster), withValueAt({}, [group, name], value) as JsonObject]),
        );
      return reference(`vars.${group}.${name}`);
    });
    return unified as JsonObject;
  }

  #generalise(
    variants: Variants<Json | undefined>,
    path: readonly string[],
    differences: Differences,
    nameOf: (difference: Differences[number]) => string,
  ): Json | undefined {
    const all = [...variants.values()];
    const [first] = all;
    if (all.every((one) => sameJson(one, first) && (one === undefined) === (first === undefined)))
      return first;
    const keysOf = (one: Json | undefined): string[] =>
      Object.entries(one ?? {}).flatMap(([key, child]) => (child === undefined ? [] : [key]));
    const child = (key: string): Json | undefined =>
      this.#generalise(
        mapVariants(variants, (one) => valueAt(one, key)),
        [...path, key],
        differences,
        nameOf,
      );
    const isAlike = all.every((one) => sameJson(keysOf(one).sort(), keysOf(first).sort()));
    // At the top, a field that some lack is null there, and takes its default.
    if (all.every(isObject) && (isAlike || path.length === 0))
      return Object.fromEntries([...new Set(all.flatMap(keysOf))].map((key) => [key, child(key)]));
    if (all.every(Array.isArray) && isAlike) return keysOf(first).map((index) => child(index) ?? null);

    const values = mapVariants(variants, (one, cluster) => resolved(one ?? null, this.of(cluster)));
    const [named, ...others] = [...values].map(([cluster, one]) =>
      typeof one === 'string' ? one.replaceAll(cluster, reference('name')) : undefined,
    );
    if (named !== undefined && others.every((other) => other === named)) return named;
    differences.push({ path, values });
    return nameOf({ path, values });
  }
}

/** The name, or the first of `name-2`, `name-3` and so on that is free, in any letter case. It is then taken. */
export function unique(name: string, taken: Set<string>): string {
  for (let number = 1; ; number++) {
    const candidate = number === 1 ? name : `${name}-${number}`;
    if (taken.has(candidate) || taken.has(candidate.toLowerCase())) continue;
    taken.add(candidate.toLowerCase());
    return candidate;
  }
}
