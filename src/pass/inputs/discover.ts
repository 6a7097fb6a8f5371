import { groupBy } from '../../collections.ts';
import { appliedOf, type Ledger } from '../../decide/ledger.ts';
import { transition } from '../../decide/states.ts';
import { definitionOf, type DesiredSet } from '../../fleet/desired-set.ts';
import { asResolved, withKnownObjects, type KnownObjects } from '../../fleet/known-objects.ts';
import { sameJson } from '../../json.ts';
import type { Inputs } from './inputs.ts';

/**
 * Finds the objects that resolving could not see, and what follows from them. Only an entry that has changed is built
 * or decrypted for this: the ledger knows the others'.
 */
export async function discover(set: DesiredSet, ledger: Ledger, inputs: Inputs): Promise<KnownObjects> {
  const readsValues = set.releases.some((release) => release.valuesFrom.length > 0);
  const configs = set.configs.some(({ built }) => built)
    ? set.configs
    : set.configs.filter(({ encrypted }) => encrypted && readsValues);
  if (configs.length === 0) return asResolved(set);

  const applied = groupBy(
    Object.entries(ledger.objects).filter(([, { dropped }]) => !dropped),
    ([, { entry }]) => entry,
  );
  const keys = await Promise.all(
    configs.map(async (config) => {
      const entry = ledger.configs[config.id];
      const known = [...(applied.get(config.id) ?? []).map(([key]) => key), ...(entry?.yields ?? [])];
      const isChanged = appliedOf(entry) !== definitionOf(config, set);
      // If it cannot be read, its own step says so, and holds those that need what it had before.
      return [config.id, isChanged ? await inputs.listedKeys(config).catch(() => known) : known] as const;
    }),
  );
  return withKnownObjects(set, new Map(keys), (key) => ledger.objects[key]?.entry);
}

/** An entry that now leaves other objects to its rivals has changed, though its definition has not. */
export function doubtWhereOverlapsMoved(ledger: Ledger, { set, overlaps }: KnownObjects): void {
  for (const { id } of set.configs) {
    const entry = ledger.configs[id];
    if (entry && !sameJson(entry.yields ?? [], overlaps.get(id)?.yields ?? []))
      transition(entry, { type: 'doubted' });
  }
}
