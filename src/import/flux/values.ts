import { inNamespace, nameOf } from '../../fleet/objects.ts';
import { refuse } from '../../fleet/problem.ts';
import { CIPHERTEXT_START } from '../../fleet/sops-marks.ts';
import { mergeValues, parseTargetPath, withValueAt } from '../../fleet/values.ts';
import { isObject, objectsAt, textAt, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Findings } from '../findings.ts';
import type { Release } from '../model.ts';
import { dataOf } from '../read/data.ts';
import { placeIn, styleOf, type Document } from '../read/files.ts';
import { readSetValue, Values } from '../read/values.ts';
import { referencesIn } from '../references.ts';
import type { Objects } from './sources.ts';

export interface FluxValues extends Pick<Release, 'values' | 'styles' | 'overrides'> {
  readonly valuesFrom: JsonObject[];
  /** The ConfigMaps whose values are now the release's own. */
  readonly inlined: Document[];
  /** Copies, in the release's namespace, of objects that it still reads there. */
  readonly copies: Document[];
}

/**
 * A HelmRelease's values, after those that `values` has. A ConfigMap that is in git becomes plain values, unless it
 * stands between two things that have to be read from the cluster.
 */
export function valuesOf(
  findings: Findings,
  release: Document,
  objects: Objects,
  namespace: string,
  values: Values,
): FluxValues {
  const inline = valueAt(release.object, 'spec', 'values');
  if (toJson(inline).includes(CIPHERTEXT_START))
    refuse(
      placeIn(release, 'spec', 'values'),
      'its values are encrypted in place',
      'Move them to a values file, encrypt that, and list it under valuesFiles.',
    );
  const entries = objectsAt(release.object, 'spec', 'valuesFrom').map((entry, index) => {
    const source = objects.get(entry, release);
    const [key = 'values.yaml', targetPath] = [textAt(entry, 'valuesKey'), textAt(entry, 'targetPath')];
    const text =
      source?.object.kind === 'ConfigMap' && !source.sealedIn ? dataOf(source.object).get(key) : undefined;
    return { entry, source, key, targetPath, text, place: placeIn(release, 'spec', 'valuesFrom', index) };
  });
  const isLive = entries.map(({ text }) => text === undefined);
  const [live, before, after] = isLive.includes(true)
    ? [
        entries.slice(isLive.indexOf(true), isLive.lastIndexOf(true) + 1),
        entries.slice(0, isLive.indexOf(true)),
        entries.slice(isLive.lastIndexOf(true) + 1),
      ]
    : [[], entries, []];

  // With only single values to read from the cluster, nothing has to come after them.
  const top =
    live.every(({ targetPath }) => targetPath !== undefined) && after.length === 0 ? values : new Values();
  for (const [layer, group] of [
    [values, before],
    [top, after],
  ] as const)
    for (const { text = '', targetPath, place } of group)
      if (targetPath === undefined) layer.addText(text, place);
  top.add(isObject(inline) ? inline : {}, styleOf(release, 'spec', 'values'));
  for (const { entry, text = '', targetPath, place } of [...before, ...after])
    if (targetPath !== undefined)
      top.set(targetPath, entry.literal === true ? text : asFluxSets(text), place);

  let [base, overrides] = [values.result.values, top === values ? {} : top.result.values];
  const copies: Document[] = [];
  const valuesFrom = live.map(({ entry, source, key, targetPath, place }) => {
    const what = `${textAt(entry, 'kind') ?? ''}/${textAt(entry, 'name') ?? ''}`;
    if (namespace !== release.object.metadata.namespace) {
      if (!source)
        refuse(
          place,
          `it reads ${what} from another namespace than its own, ${namespace}`,
          `Have that made in ${namespace} too, add it to git, and import again.`,
        );
      copies.push({ ...source, object: inNamespace(source.object, namespace) });
      findings.note(
        place,
        `${nameOf(source.object)} is applied to ${namespace} too`,
        'Fermata reads valuesFrom in the namespace of the release.',
      );
    }
    if (targetPath !== undefined) {
      if (entry.literal !== true)
        findings.note(
          place,
          'a targetPath now gives text, where Flux read true, false, null, numbers and quotes',
          'If the value is one of those, put it in a values file.',
        );
      // In Flux a targetPath wins over `values`, and in Fermata it does not.
      const path = parseTargetPath(targetPath) ?? [];
      const keys = path.slice(0, path.findIndex((step) => typeof step === 'number') >>> 0).map(String);
      const under = valueAt(overrides, ...keys);
      if (under !== undefined) {
        base = mergeValues([base, withValueAt({}, keys, under) as JsonObject]);
        overrides = without(overrides, keys);
      }
    }
    return {
      kind: entry.kind,
      name: entry.name,
      key: key === 'values.yaml' ? undefined : key,
      targetPath,
      optional: entry.optional || undefined,
    };
  });
  const inlined = [...before, ...after].flatMap(({ source }) => source ?? []);
  return { values: base, styles: values.result.styles, overrides, valuesFrom, inlined, copies };
}

function asFluxSets(text: string): Json {
  const isQuoted = /^(".*"|'.*')$/s.test(text);
  return referencesIn(text).length > 0
    ? text
    : readSetValue(isQuoted ? text.replace(/^['"]+|['"]+$/g, '') : text, isQuoted);
}

function without(values: JsonObject, [key, ...rest]: readonly string[]): JsonObject {
  const child = valueAt(values, key ?? '');
  return { ...values, [key ?? '']: rest.length > 0 && isObject(child) ? without(child, rest) : undefined };
}
