import { count, sortedSet } from '../collections.ts';
import { explain, FermataError } from '../errors.ts';
import type { DesiredConfig } from '../fleet/desired-set.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { InvalidRepository } from '../fleet/problem.ts';
import { addressOf, shortPin } from '../fleet/recipe.ts';
import { sealedKey } from '../fleet/resolve/resolve-config.ts';
import { sameJson } from '../json.ts';
import { diffObjects } from '../plan/diff-objects.ts';
import {
  changedSettings,
  holdsAmong,
  pairUp,
  sayingIfHeld,
  type Pair,
  type Removals,
} from '../plan/diff-sets.ts';
import {
  NO_DIFF,
  OLD_DOES_NOT_RENDER,
  type ItemChange,
  type ObjectDiff,
  type Warning,
} from '../plan/plan.ts';
import { NotBuilt, type Side } from './side.ts';

/** The changes to a cluster's config. An object that only passes to another entry is compared there. */
export async function configChanges(
  old: Side | undefined,
  current: Side,
  removals: Removals,
): Promise<ItemChange[]> {
  const pairs = pairUp(old?.desired.set.configs ?? [], current.desired.set.configs);
  const hasChanged = ({ before, after }: Pair<DesiredConfig>): boolean =>
    before?.content !== after?.content ||
    (Boolean(after?.built?.remotes.length) && old?.desired.set.scope !== current.desired.set.scope);
  const [was, is] = pairs.some(hasChanged) ? await Promise.all([old?.known(), current.known()]) : [];
  const loaded = await Promise.all(
    pairs.map(async (pair) => {
      const differs =
        hasChanged(pair) || !sameJson(was?.overlaps.get(pair.id)?.yields, is?.overlaps.get(pair.id)?.yields);
      return { ...pair, differs, ...(differs ? await readBoth(pair, old, current) : NOTHING) };
    }),
  );
  const everHad = new Map(loaded.flatMap(({ had }) => had.map((object) => [keyOf(object), object] as const)));
  const stillHas = new Set(loaded.flatMap(({ has }) => has.map(keyOf)));

  return loaded.flatMap(({ id, before, after, differs, had, has, unread }): ItemChange[] => {
    const entry = after ?? before;
    if (!entry) return [];
    const pins = movedPins(before, after);
    if (unread) {
      const leaves = entry.policy.onRemove === 'keep' ? 'keep' : 'prune';
      const summary = [before ? (after ? 'it changes' : 'it leaves git') : 'it is added', ...pins].join('; ');
      return [{ id, action: after ? 'apply' : leaves, summary, warnings: unread, notes: [], objects: [] }];
    }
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

    const isSealed =
      differs && objects.length === 0 && !entry.built && (before?.encrypted === true || entry.encrypted);
    const summary = [
      tallyObjects(objects),
      ...(objects.length > 0 ? pins : pins.map((moved) => `${moved}, and no object changes`)),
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

interface Both {
  readonly had: KubeObject[];
  readonly has: KubeObject[];
  /** Present if a side cannot be read. It is never taken as empty. */
  readonly unread?: Warning[];
}

const NOTHING: Both = { had: [], has: [] };

/** An entry that is invalid in the new commit throws, since a pass would refuse it too. */
async function readBoth(
  { before, after }: Pair<DesiredConfig>,
  old: Side | undefined,
  current: Side,
): Promise<Both> {
  let why = NO_DIFF;
  try {
    const has = after ? await current.objectsOf(after) : [];
    why = OLD_DOES_NOT_RENDER;
    return { has, had: before && old ? await old.objectsOf(before) : [] };
  } catch (error) {
    const isFault = why === NO_DIFF && error instanceof InvalidRepository;
    if (!(error instanceof FermataError) || isFault || error.code === 'interrupted') throw error;
    return {
      ...NOTHING,
      unread: error instanceof NotBuilt ? [] : [{ level: 'caution', text: `${why}: ${explain(error)}` }],
    };
  }
}

/** Such as `main@3f9c2ab → main@81d04e6`. */
function movedPins(before: DesiredConfig | undefined, after: DesiredConfig | undefined): string[] {
  const had = new Map(before?.built?.remotes.map((remote) => [addressOf(remote), shortPin(remote)]));
  const moves = after?.built?.remotes.flatMap((remote) => {
    const [from, to] = [had.get(addressOf(remote)), shortPin(remote)];
    return from === undefined || from === to ? [] : `${from} → ${to}`;
  });
  return sortedSet(moves ?? []);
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
