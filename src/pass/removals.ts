import {
  departuresOf,
  rememberHolds,
  unlistedIn,
  type Dropped,
  type Unlisted,
} from '../decide/departures.ts';
import { judgeRemovals, type Removal } from '../decide/guards.ts';
import type { History } from '../decide/history.ts';
import { entryOf, isUnsettled, type Ledger } from '../decide/ledger.ts';
import { markUnmarked, marksIn, relisted, type Lister } from '../decide/relist.ts';
import { explainQuoting, FermataError } from '../errors.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import { finderOf } from '../fleet/objects.ts';
import type { Lineage } from '../lineage/lineage.ts';
import type { Inputs } from './inputs/inputs.ts';

/** How the pass's commit stands to the ledger's marks. */
export async function listerFor(ledger: Ledger, lineage: Lineage): Promise<Lister> {
  markUnmarked(ledger);
  const newer = new Set<string>();
  for (const mark of marksIn(ledger)) if (await lineage.mayBeOlderThan(mark)) newer.add(mark.commit);
  return { head: lineage.head, newer, originOf: (id, entry) => lineage.originOf(id, entry) };
}

export interface Leaving {
  readonly set: DesiredSet;
  /** It has taken in `set`. */
  readonly ledger: Ledger;
  readonly histories: ReadonlyMap<string, History>;
  readonly inputs: Inputs;
  readonly lineage: Lineage;
  readonly lister: Lister;
  readonly allowUninstalls: boolean;
  readonly now: number;
}

/** Finds all that has left git, asks how it did, and has the guards judge it. The result is by release id or object key. */
export async function judgeLeaving(leaving: Leaving): Promise<Map<string, Removal>> {
  const { set, ledger, lineage } = leaving;
  const unlisted = unlistedIn({ ...leaving, droppedKeys: await relistObjects(leaving) });
  const dropped = await Promise.all(unlisted.map((thing) => traced(thing, ledger, lineage)));
  const removals = judgeRemovals(departuresOf(dropped, set), set, leaving.allowUninstalls);
  rememberHolds(unlisted, removals);
  return removals;
}

/** Moves the marks of the config objects that git lists, and gives the keys of the others. */
async function relistObjects({ set, ledger, inputs, lister }: Leaving): Promise<string[]> {
  const changing = set.configs.filter(({ id }) => {
    const entry = ledger.configs[id];
    return entry !== undefined && isUnsettled(entry);
  });
  if (Object.keys(ledger.objects).length === 0) return [];
  // An entry that cannot be read is not applied either, and its own step says why.
  const keys = new Map(
    await Promise.all(
      changing.map(async (one) => [one.id, await inputs.keysOf(one).catch(() => undefined)] as const),
    ),
  );
  const find = finderOf([...keys.values()].flatMap((found = []) => found.map((key) => [key, true] as const)));

  const droppedKeys: string[] = [];
  for (const [key, object] of Object.entries(ledger.objects)) {
    const isAsApplied = !keys.has(object.entry) && !ledger.configs[object.entry]?.removal && !object.dropped;
    // The entry that left it to this one lists it still, even if that cannot be built just now.
    const provider = inputs.known.providers.get(key) ?? object.entry;
    if (isAsApplied || find(key) || provider !== object.entry)
      object.listed = relisted(lister, key, object.listed, provider);
    else if (!keys.has(object.entry) || keys.get(object.entry)) droppedKeys.push(key);
  }
  return droppedKeys;
}

async function traced({ listed, ...thing }: Unlisted, ledger: Ledger, lineage: Lineage): Promise<Dropped> {
  const { mark, heldFor } = listed;
  try {
    const trace = await lineage.trace(thing, listed);
    // A stale checkout must not cost a held removal what was found out about it.
    if (trace.descent === 'yes') listed.trace = trace;
    const entry = entryOf(ledger, thing.id);
    if (entry && trace.last)
      Object.assign(entry, { onRemove: trace.last.onRemove, allowDelete: trace.last.allowDelete });
    return { ...thing, mark, heldFor, trace };
  } catch (error) {
    if (!(error instanceof FermataError)) throw error;
    return { ...thing, mark, trace: { doubt: explainQuoting(error).replace(/\.$/, '') } };
  }
}
