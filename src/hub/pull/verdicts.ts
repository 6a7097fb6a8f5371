import type { Index, Verdicts } from '../../agent/protocol.ts';
import { departuresOf, type Dropped } from '../../decide/departures.ts';
import { judgeRemovals } from '../../decide/guards.ts';
import { DESCENDS, type Mark, type Trace } from '../../decide/trace.ts';
import type { DesiredSet } from '../../fleet/desired-set.ts';
import type { ListedThing, Listing } from '../../fleet/resolve/listing.ts';
import type { GitLineage } from '../../lineage/git-lineage.ts';

export interface Judging {
  readonly lineage: GitLineage;
  readonly listing: Listing;
  readonly set: DesiredSet;
  readonly old: Index | undefined;
  /** A commit after `old`'s, and before the head, at which the cluster is known to have had the same set. */
  readonly unchangedUpTo: Mark | undefined;
}

export interface Judged {
  readonly verdicts: Verdicts;
  /** Whether an agent without the newer guards would remove what these hold or let go. */
  readonly needsGuards: boolean;
}

/** What an agent needs to know of all that its cluster had at one mark, and that git has dropped since. */
export async function verdictsOn(mark: Mark, judging: Judging): Promise<Judged> {
  const { lineage, listing, set, old } = judging;
  const earlier = mark.commit === old?.commit ? { ...DESCENDS, traces: [] } : old?.verdicts?.[mark.commit];
  // What the last index knew saves walking back to the mark, which may be thousands of commits old.
  const since = earlier?.descent === 'yes' ? (judging.unchangedUpTo ?? mark) : mark;
  const relation = await lineage.relationTo(since);
  const had = await lineage
    .listingAt(mark.commit === old?.commit ? since.commit : mark.commit)
    .catch((error: unknown) => {
      // After a force push the server may no longer have it.
      if (relation.descent === 'yes') throw error;
    });

  const known = new Map(earlier?.traces.map(({ id, trace }) => [id, trace]));
  const dropped = await Promise.all(
    (had?.listing.missingFrom(listing) ?? []).map(async (thing) => {
      const trace = known.get(thing.id);
      return { ...thing, mark, trace: await lineage.trace(thing, { mark: trace ? mark : since, trace }) };
    }),
  );
  const traces = dropped.map(({ id, entry, trace }) => ({ id, entry, trace }));
  const ids = new Set([...set.releases, ...set.configs].map(({ id }) => id));
  const losesUntraced =
    !had && [...(old?.set.releases ?? []), ...(old?.set.configs ?? [])].some(({ id }) => !ids.has(id));
  return {
    verdicts: { ...relation, traces },
    needsGuards: losesUntraced || differsWithoutHistory(dropped, set),
  };
}

/** The first release's agent takes every removal for a stated one, under the policy that it last saw. */
function differsWithoutHistory(
  dropped: readonly (ListedThing & Dropped & { trace: Trace })[],
  set: DesiredSet,
): boolean {
  const naive = dropped.map((thing) => ({
    ...thing,
    trace: { ...DESCENDS, cause: { type: 'stated' } as const },
  }));
  const [right, blind] = [dropped, naive].map((things) => judgeRemovals(departuresOf(things, set), set));
  const losesAllowance = dropped.some(({ allowDelete, trace }) =>
    allowDelete.some((reference) => trace.last?.allowDelete.includes(reference) === false),
  );
  return (
    losesAllowance ||
    [...(blind ?? [])].some(([id, { type }]) => type === 'remove' && right?.get(id)?.type !== 'remove')
  );
}
