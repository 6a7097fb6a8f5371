import { sortedBy } from '../collections.ts';
import type { KubeObject } from '../fleet/objects.ts';
import { isObject, objectsAt, sameJson, textAt, valueAt, type Json } from '../json.ts';
import type { HelmRecord } from './helm-record.ts';

// Whether a release that another tool deployed is the one that git wants, so that taking it over needs no revision.

/** Flux adds a digest or a commit to a chart's version, as build metadata. */
export function hasSameInputs(stored: HelmRecord, rendered: HelmRecord): boolean {
  const inputsOf = ({ json }: HelmRecord): unknown => [
    textAt(json, 'chart', 'metadata', 'name'),
    textAt(json, 'chart', 'metadata', 'version')?.replace(/^v|\+.*/g, ''),
    Object.fromEntries(objectsAt(json, 'chart', 'templates').map(({ name, data }) => [name, data])),
    json.config ?? {},
  ];
  return sameJson(inputsOf(stored), inputsOf(rendered));
}

/** Its objects and hooks, in an order that does not depend on the tool that stored them. */
export function objectsToCompare({ documents, hooks }: HelmRecord): KubeObject[] {
  const all = [...documents.flatMap(({ objects }) => objects), ...hooks.map(({ object }) => object)];
  const rank = ({ kind, metadata }: KubeObject): string => [kind, metadata.namespace, metadata.name].join();
  return sortedBy(all, rank);
}

/**
 * `first` and `second` are two renders of the same inputs. Where they differ, the chart makes up a value each time,
 * such as a password or a certificate, and the stored one is as good as any.
 */
export function agrees(stored: Json | undefined, first: Json | undefined, second: Json | undefined): boolean {
  if (sameJson(first, second)) return sameJson(stored, first);
  if (typeof first === 'string' && typeof second === 'string') return typeof stored === 'string';
  const sides = [stored, first, second];
  if (!sides.every(isObject) && !sides.every(Array.isArray)) return false;
  const keys = new Set(sides.flatMap((side) => Object.keys(side as object)));
  return [...keys].every((key) => agrees(valueAt(stored, key), valueAt(first, key), valueAt(second, key)));
}
