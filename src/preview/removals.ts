import { departuresOf } from '../decide/departures.ts';
import { judgeRemovals } from '../decide/guards.ts';
import { DESCENDS, type Trace } from '../decide/trace.ts';
import { isReleaseThing } from '../fleet/resolve/listing.ts';
import type { Resolved } from '../fleet/resolve/resolve-cluster.ts';
import type { Removals } from '../plan/diff-sets.ts';

export type FleetCount = () => Promise<Trace['fleet']>;

/** Asks a pass's guards about the step from one commit to the next. */
export async function predictRemovals(
  before: Resolved,
  after: Resolved,
  countFleet: FleetCount,
): Promise<Removals> {
  const [old, { set }] = [before.desired.set, after.desired];
  const stays = new Set([
    ...set.releases.map(({ id }) => id),
    ...set.configs.map(({ id, content }) => id + content),
  ]);
  if (
    old.releases.every(({ id }) => stays.has(id)) &&
    old.configs.every(({ id, content }) => stays.has(id + content))
  )
    return new Map();

  const dropped = before.listing.missingFrom(after.listing).map(async (thing) => {
    const cause = after.listing.causeOf(thing);
    const fleet = cause?.type === 'implied' && isReleaseThing(thing) ? await countFleet() : undefined;
    return { ...thing, mark: { commit: '' }, trace: { ...DESCENDS, cause, fleet } };
  });
  return judgeRemovals(departuresOf(await Promise.all(dropped), set), set);
}
