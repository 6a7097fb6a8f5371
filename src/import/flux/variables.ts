import { groupBy, someOf } from '../../collections.ts';
import { type Json, type JsonObject } from '../../json.ts';
import { idOfRelease, type Unit } from '../model.ts';
import type { Reading } from '../read/reading.ts';
import { referencesIn } from '../references.ts';
import type { Applied } from './kustomizations.ts';
import { readAsYaml } from './substitution.ts';

/** The variables that have one value on the whole cluster, and that mean the same as a value and as text. */
export function clusterVariables(applied: readonly Applied[]): JsonObject {
  const all = groupBy(
    applied.flatMap(({ variables }) => [...variables.values]),
    ([name]) => name,
  );
  const entries = [...all].flatMap(([name, [[, text], ...others]]): [string, Json][] => {
    if (!text || referencesIn(text).length > 0 || others.some(([, other]) => other !== text)) return [];
    const value = readAsYaml(text);
    return typeof value !== 'object' && String(value) === text ? [[name, value]] : [];
  });
  return Object.fromEntries(entries);
}

/** What uses a variable that git does not tell is written with a reference to it. Gives the names of all that are used. */
export function reportUnknownVariables(
  { findings }: Reading,
  cluster: string,
  units: readonly Unit[],
  applied: readonly Applied[],
  vars: JsonObject,
): Set<string> {
  const used = new Set<string>();
  for (const [index, { releases, config }] of units.entries()) {
    const { unseen, values } = applied[index]?.variables ?? {};
    const items = [
      ...releases.map((one) => ({
        place: one.place,
        id: idOfRelease(one),
        json: [
          one.name,
          one.namespace,
          one.values,
          one.overrides ?? {},
          one.fields,
          one.chart.type === 'remote' && one.chart.fields,
        ],
      })),
      ...config.map((one) => ({
        place: one.place,
        id: undefined,
        json: [one.fields, one.type === 'object' && one.object],
      })),
    ];
    for (const { place, id, json } of items) {
      const names = referencesIn(json).map((path) => path.slice('vars.'.length));
      for (const name of names) used.add(name);
      const unknown = names.filter((name) => !Object.hasOwn(vars, name));
      if (unknown.length === 0) continue;
      const why = unknown.some((name) => values?.get(name) === null)
        ? 'which git has only encrypted'
        : `which may come from ${unseen ?? 'an object'} in the cluster`;
      findings.problem(
        place,
        `${id ?? 'it'} uses ${someOf(unknown)}, ${why}`,
        "Set that in the Cluster's vars. If it is a secret, move what uses it to an encrypted file.",
      );
      if (id !== undefined) findings.unconverted.push({ id, place, cluster });
    }
  }
  return used;
}
