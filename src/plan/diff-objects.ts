import { count, sortedSet } from '../collections.ts';
import { describeRecreate, judgeDeletion, type DeletionRules } from '../decide/deletion.ts';
import { CRD } from '../fleet/kinds.ts';
import { adoptionOf, usualAliases } from '../fleet/object-ref.ts';
import { idOf, keyOf, kindOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { toJson, valueAt, type Json } from '../json.ts';
import { diffFields, formatPath, type FieldChange } from './field-diff.ts';
import { immutableFieldsOf } from './immutable-fields.ts';
import { diffLines } from './line-diff.ts';
import { isHook, isSecret } from './manifest.ts';
import type { FieldDiff, ItemChange, ObjectDiff, Warning } from './plan.ts';

export interface Renders {
  readonly before: readonly KubeObject[];
  readonly after: readonly KubeObject[];
  /** Second renders of the same inputs, which show what is generated. */
  readonly beforeAgain?: readonly KubeObject[] | undefined;
  readonly afterAgain?: readonly KubeObject[] | undefined;
}

export type Differences = Pick<ItemChange, 'objects' | 'warnings' | 'notes'>;

export const HIDDEN = '(hidden)';
const OWN = { type: 'self', marked: true } as const;
const CHART_LABELS = new Set(['helm.sh/chart', 'chart', 'app.kubernetes.io/version']);

const byKey = (objects: readonly KubeObject[]): Map<string, KubeObject> =>
  new Map(objects.map((object) => [keyOf(object), object]));

/** What a reviewer needs to know about two renders of a release, or two versions of its config. */
export function diffObjects(renders: Renders, policy: DeletionRules['policy']): Differences {
  const [before, after] = [byKey(renders.before), byKey(renders.after)];
  const [beforeAgain, afterAgain] = [
    byKey(renders.beforeAgain ?? renders.before),
    byKey(renders.afterAgain ?? renders.after),
  ];
  const objects: ObjectDiff[] = [];
  const warnings: Warning[] = [];
  const quiet = { labels: 0, names: 0 };

  for (const key of sortedSet([...before.keys(), ...after.keys()])) {
    const [old, current] = [before.get(key), after.get(key)];
    if ((old && !beforeAgain.has(key)) || (current && !afterAgain.has(key))) quiet.names += current ? 1 : 0;
    else if (!old)
      objects.push({
        key,
        change: 'added',
        fields: [],
        note: current && isHook(current) ? 'hook' : undefined,
      });
    else if (!current) objects.push(removal(old, policy, warnings));
    else {
      const generated = new Set(diffFields(current, afterAgain.get(key)).map(({ path }) => formatPath(path)));
      const changes = diffFields(old, current);
      const real = changes.filter(({ path }) => !generated.has(formatPath(path)));
      warnings.push(...immutableWarnings(old, current, real, policy));
      const shown = changes.filter((change) => !isChartLabel(change));
      if (shown.length < changes.length) quiet.labels++;
      if (shown.length > 0) objects.push(describeChanges(current, shown, { generated }));
    }
  }
  const notes = [
    ...(quiet.labels > 0 ? [`chart and version labels change on ${count(quiet.labels, 'object')}`] : []),
    ...(quiet.names > 0 ? [`${count(quiet.names, 'object')} with a generated name`] : []),
  ];
  return { objects, warnings, notes };
}

/** Git cannot tell whether an object that `adopt` names ever was adopted, so a plan does not count on it. */
function removal(object: KubeObject, policy: DeletionRules['policy'], warnings: Warning[]): ObjectDiff {
  const key = keyOf(object);
  if (isHook(object)) return { key, change: 'kept', fields: [], note: 'hook; no longer run' };
  const [rules, cause] = [{ policy, aliasesOf: usualAliases }, { type: 'dropped' }] as const;
  const ruling = judgeDeletion({ object, owner: OWN }, cause, rules);
  if (ruling.type !== 'delete') return { key, change: 'kept', fields: [], note: 'stays in the cluster' };

  const adopted = adoptionOf(policy.adopt, idOf(object), usualAliases) !== undefined;
  const ifAdopted = judgeDeletion({ object, owner: OWN, adopted }, cause, rules);
  if (ifAdopted.type !== 'delete')
    return { key, change: 'removed', fields: [], note: 'stays where it was adopted' };
  if (ifAdopted.wasKept)
    warnings.push({ level: 'danger', text: `deletes ${nameOf(key)}, which allowDelete names` });
  return { key, change: 'removed', fields: [] };
}

function immutableWarnings(
  old: KubeObject,
  current: KubeObject,
  changes: readonly FieldChange[],
  policy: DeletionRules['policy'],
): Warning[] {
  const paths = changes.map(({ path }) => formatPath(path));
  const fields = immutableFieldsOf(old).filter((field) => {
    // Stating a default, or leaving a field to the server, need not change it.
    const sides = [old, current].map((object) => valueAt(object, ...field.split('.')));
    const mayBeDefault =
      sides.some((side) => side === undefined) &&
      sides.every((side) => typeof side !== 'object') &&
      !sides.includes('None');
    return (
      !mayBeDefault &&
      paths.some((path) => path === field || path.startsWith(`${field}.`) || path.startsWith(`${field}[`))
    );
  });
  if (fields.length === 0 || isHook(current)) return [];
  const cause = { type: 'recreate', replacement: current } as const;
  const ruling = judgeDeletion({ object: old, owner: OWN }, cause, { policy, aliasesOf: usualAliases });
  return [
    { level: ruling.type === 'delete' ? 'danger' : 'stop', text: describeRecreate(current, fields, ruling) },
  ];
}

function isChartLabel({ path }: FieldChange): boolean {
  const label = path.at(-1);
  return path.at(-2) === 'labels' && typeof label === 'string' && CHART_LABELS.has(label);
}

export interface Showing {
  readonly generated?: ReadonlySet<string>;
  /** Makes a value fit to show, or hides it. */
  readonly censor?: (text: string, side: 'before' | 'after') => string;
}

/** A Secret shows which keys change, never to what. A CRD's schema is only counted. */
export function describeChanges(
  object: KubeObject,
  changes: readonly FieldChange[],
  { generated, censor = (text) => text }: Showing,
): ObjectDiff {
  const isSchema = ({ path }: FieldChange): boolean =>
    kindOf(object) === CRD && path.includes('openAPIV3Schema');
  const fields = changes
    .filter((change) => !isSchema(change))
    .map((change): FieldDiff => {
      const path = formatPath(change.path);
      if (generated?.has(path)) return { path, generated: true };
      const isHidden =
        (isSecret(object) && change.path[1] !== 'labels' && change.path[0] !== 'type') ||
        path.includes('last-applied-configuration');
      const [before, after] = (['before', 'after'] as const).map((side) => {
        const value = change[side];
        return value === undefined ? undefined : isHidden ? HIDDEN : censor(textOf(value, change), side);
      });
      return { path, ...diffLines(before, after) };
    });
  const schema = changes.length - fields.length;
  const note =
    schema > 0 ? `its schema changes in ${count(schema, 'place')}` : isHook(object) ? 'hook' : undefined;
  return { key: keyOf(object), change: 'changed', fields, note };
}

/** A string is shown bare, unless that would hide a change of type or make it invisible. */
function textOf(value: Json, { before, after }: FieldChange): string {
  const isClear = [before, after].every((side) => side === undefined || typeof side === 'string');
  return typeof value === 'string' &&
    isClear &&
    (value.includes('\n') || (value !== '' && value === value.trim()))
    ? value
    : toJson(value);
}
