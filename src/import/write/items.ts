import { groupBy, remember } from '../../collections.ts';
import { scopeOf } from '../../fleet/kinds.ts';
import { idOf, inNamespace, keyOf, nameOf } from '../../fleet/objects.ts';
import { describePlace } from '../../fleet/problem.ts';
import { isObject, sameJson, toJson, type Json, type JsonObject } from '../../json.ts';
import type { Findings } from '../findings.ts';
import { idOfRelease, type Config, type Release, type Unit } from '../model.ts';
import { spell } from '../references.ts';
import { mapVariants, type Variables, type Variants } from './variables.ts';

/** An object with more differences than this, or longer ones, is written for each cluster. */
const [MOST_VARIABLES, LONGEST_VARIABLE] = [6, 300];

/** A release or a piece of config on one cluster, and the unit that has it there. */
export interface Variant<T> {
  readonly thing: T;
  readonly unit: Unit;
}

/** What is written once, for all the clusters that have it. */
export type Item<T> = Variants<Variant<T>>;

export function firstOf<T>(item: Variants<T>): T {
  return [...item.values()][0] as T;
}

export function releaseItems(
  units: readonly Unit[],
  variables: Variables,
  findings: Findings,
): Item<Release>[] {
  const byId = collect(
    units,
    ({ releases }) => releases,
    idOfRelease,
    (kept, { thing, unit }, cluster) => {
      if (sameJson([entryOf(kept.thing), kept.thing.values], [entryOf(thing), thing.values])) return;
      const id = spell(idOfRelease(thing));
      findings.problem(
        thing.place,
        `${id} of ${unit.id ?? unit.name} is not converted: ${cluster || 'a cluster'} also gets it, differently, from ${kept.unit.id ?? kept.unit.name} (${describePlace(kept.thing.place)}), which is the one written`,
        'Keep one of them, or import them apart: by folder, or with --environment.',
      );
      findings.unconverted.push({ id, place: thing.place, cluster: cluster || undefined });
    },
  );
  // One release may have another name or namespace on each cluster.
  const merged: Map<string, Variant<Release>>[] = [];
  const likeness = ({ thing: { chart }, unit }: Variant<Release>): string =>
    toJson([unit.name, chart.type === 'local' ? chart.path : { ...chart.fields, version: null, ref: null }]);
  for (const [, alike] of groupBy(byId, (item) => likeness(firstOf(item)))) {
    const clusters = alike.flatMap((item) => [...item.keys()]);
    merged.push(
      ...(new Set(clusters).size === clusters.length ? [alike.flatMap((item) => [...item])] : alike).map(
        (item) => new Map(item),
      ),
    );
  }
  return merged.flatMap((item) => apart(item, entryOf, (entries) => variables.canUnify(entries)));
}

export function configItems(
  units: readonly Unit[],
  variables: Variables,
  findings: Findings,
): Item<Config>[] {
  const byKey = collect(
    units,
    ({ config }) => config,
    keyOfConfig,
    (kept, { thing }) => {
      if (
        kept.thing.type !== 'object' ||
        thing.type !== 'object' ||
        sameJson(kept.thing.object, thing.object)
      )
        return;
      findings.note(
        thing.place,
        `${spell(nameOf(thing.object))} is also at ${describePlace(kept.thing.place)}, which is the one written`,
        'An object has one owner. Merge the two if you need both.',
      );
    },
  );
  return byKey.flatMap((item) =>
    apart(item, contentOf, (contents) => {
      const { thing } = firstOf(item);
      const isPlain =
        thing.type !== 'object' ||
        (thing.object.kind !== 'Secret' &&
          new Set([...contents.values()].map((one) => toJson(Object.keys(one.object ?? {}).sort()))).size ===
            1);
      return variables.canUnify(contents, isPlain ? MOST_VARIABLES : 0, LONGEST_VARIABLE);
    }),
  );
}

/** A release as a profile has it, but for its values files and its order. */
export function entryOf({ name, namespace, chart, overrides, fields }: Release): JsonObject {
  return tidy({
    name,
    namespace,
    chart: chart.type === 'local' ? { path: chart.path } : chart.fields,
    values: overrides,
    ...fields,
  });
}

function contentOf(config: Config): JsonObject {
  const own =
    config.type === 'object'
      ? { object: config.object }
      : config.type === 'copy'
        ? { path: config.path }
        : config.source;
  return { ...own, fields: tidy(config.fields) };
}

/** Without the fields that say nothing. */
export function tidy(fields: JsonObject): JsonObject {
  const isEmpty = (value: Json | undefined): boolean =>
    value === undefined || value === null || ['[]', '{}'].includes(toJson(value));
  const entries = Object.entries(fields).map(
    ([key, value]) => [key, key === 'drift' && isObject(value) ? tidy(value) : value] as const,
  );
  return Object.fromEntries(entries.filter(([, value]) => !isEmpty(value)));
}

function keyOfConfig(config: Config): string {
  const namespace = typeof config.fields.namespace === 'string' ? config.fields.namespace : undefined;
  if (config.type !== 'object')
    return toJson([config.type === 'copy' ? config.path : { ...config.source, ref: null }, namespace]);
  const { object } = config;
  return keyOf(
    inNamespace(
      object,
      scopeOf(idOf(object)) === 'cluster' ? undefined : (object.metadata.namespace ?? namespace),
    ),
  );
}

/** Units with a selector of their own may overlap, by priority. Any others have each thing once on a cluster. */
function collect<T>(
  units: readonly Unit[],
  thingsOf: (unit: Unit) => readonly T[],
  keyFor: (thing: T) => string,
  onTwice: (kept: Variant<T>, other: Variant<T>, cluster: string) => void,
): Item<T>[] {
  const items = new Map<string, Map<string, Variant<T>>>();
  for (const unit of units) {
    for (const thing of thingsOf(unit)) {
      const item = remember(
        items,
        toJson([keyFor(thing), unit.selector && unit.name]),
        () => new Map<string, Variant<T>>(),
      );
      for (const cluster of unit.clusters.length > 0 ? unit.clusters : ['']) {
        const kept = item.get(cluster);
        if (kept) onTwice(kept, { thing, unit }, cluster);
        else item.set(cluster, { thing, unit });
      }
    }
  }
  return [...items.values()];
}

/** The item, or if one text cannot stand for all its variants, an item for each text. */
function apart<T>(
  item: Item<T>,
  textOf: (thing: T) => JsonObject,
  canUnify: (texts: Variants<JsonObject>) => boolean,
): Item<T>[] {
  if (canUnify(mapVariants(item, ({ thing }) => textOf(thing)))) return [item];
  return [...groupBy(item, ([, { thing }]) => toJson(textOf(thing))).values()].map((group) => new Map(group));
}
