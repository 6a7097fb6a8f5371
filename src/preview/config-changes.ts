import { count } from '../collections.ts';
import type { DesiredConfig } from '../fleet/desired-set.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { sealedKey } from '../fleet/resolve/resolve-config.ts';
import { diffObjects } from '../plan/diff-objects.ts';
import { changedSettings, holdsAmong, pairUp, sayingIfHeld, type Removals } from '../plan/diff-sets.ts';
import type { ItemChange, ObjectDiff } from '../plan/plan.ts';
import type { Side } from './side.ts';

/** The changes to a cluster's config. An object that only passes to another entry is compared there. */
export async function configChanges(
  old: Side | undefined,
  current: Side,
  removals: Removals,
): Promise<ItemChange[]> {
  const pairs = pairUp(old?.desired.set.configs ?? [], current.desired.set.configs);
  const loaded = await Promise.all(
    pairs.map(async (pair) => {
      const differs = pair.before?.content !== pair.after?.content;
      const read = async (side: Side | undefined, config: DesiredConfig | undefined): Promise<KubeObject[]> =>
        (differs && config && (await side?.objectsOf(config))) || [];
      return { ...pair, differs, had: await read(old, pair.before), has: await read(current, pair.after) };
    }),
  );
  const everHad = new Map(loaded.flatMap(({ had }) => had.map((object) => [keyOf(object), object] as const)));
  const stillHas = new Set(loaded.flatMap(({ has }) => has.map(keyOf)));

  return loaded.flatMap(({ id, before, after, differs, had, has }): ItemChange[] => {
    const entry = after ?? before;
    if (!entry) return [];
    const earlier = [
      ...has.flatMap((object) => everHad.get(keyOf(object)) ?? []),
      ...had.filter((object) => !stillHas.has(keyOf(object))),
    ];
    const {
      objects: found,
      warnings,
      notes,
    } = diffObjects({ before: earlier, after: has }, { ...entry.policy, adopt: before?.policy.adopt ?? [] });
    const keeps = entry.policy.onRemove === 'keep';
    const objects = found.map((object): ObjectDiff =>
      keeps && object.change === 'removed' ? { ...object, change: 'kept', note: 'onRemove: keep' } : object,
    );

    const isSealed = differs && objects.length === 0 && (before?.encrypted === true || entry.encrypted);
    const summary = [
      tallyObjects(objects),
      isSealed ? 'an encrypted file changes' : '',
      ...(before && after ? changedSettings(before, after) : []),
    ]
      .filter(Boolean)
      .join('; ');
    if (summary === '') return [];
    const gone = objects.filter(({ change }) => change === 'removed' || change === 'kept');
    const sealed = [...removals.keys()].filter((key) =>
      key.startsWith(sealedKey(entry.namespace, entry.path)),
    );
    const stops = holdsAmong([...gone.map(({ key }) => key), ...sealed], removals);
    const action = !after
      ? keeps
        ? 'keep'
        : 'prune'
      : objects.length > 0 || isSealed
        ? 'apply'
        : 'settings';
    return [
      {
        id,
        action,
        summary: sayingIfHeld(summary, stops),
        warnings: [
          ...stops,
          ...(keeps ? warnings.filter(({ text }) => !text.startsWith('deletes')) : warnings),
        ],
        notes,
        objects,
      },
    ];
  });
}

export function tallyObjects(objects: readonly ObjectDiff[]): string {
  const amounts = (['added', 'changed', 'moved', 'removed', 'kept'] as const).flatMap((type) => {
    const amount = objects.filter(({ change }) => change === type).length;
    return amount > 0 ? [{ amount, type }] : [];
  });
  return amounts
    .map(({ amount, type }, index) => `${index === 0 ? count(amount, 'object') : amount} ${type}`)
    .join(', ');
}
