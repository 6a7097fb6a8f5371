import { departuresOf } from '../decide/departures.ts';
import { judgeRemovals } from '../decide/guards.ts';
import { DESCENDS, type Trace } from '../decide/trace.ts';
import { keyOf } from '../fleet/objects.ts';
import { BUILT, isReleaseThing, WRITTEN, type ListedThing } from '../fleet/resolve/listing.ts';
import type { Resolved } from '../fleet/resolve/resolve-cluster.ts';
import type { Removals } from '../plan/diff-sets.ts';
import { orNone, type Side } from './side.ts';

export type FleetCount = () => Promise<Trace['fleet']>;

type Readable = Resolved & { readonly side: Side };

/** Asks a pass's guards about the step from one commit to the next. */
export async function predictRemovals(
  before: Readable,
  after: Readable,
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

  const dropped = (await droppedThings(before, after)).map(async (thing) => {
    const cause = after.listing.causeOf(thing);
    const fleet = cause?.type === 'implied' && isReleaseThing(thing) ? await countFleet() : undefined;
    return { ...thing, mark: { commit: '' }, trace: { ...DESCENDS, cause, fleet } };
  });
  return judgeRemovals(departuresOf(await Promise.all(dropped), set), set);
}

/** Listings do not know the objects of built entries. A pass prunes nothing of an entry that it cannot build. */
async function droppedThings(before: Readable, after: Readable): Promise<ListedThing[]> {
  const missing = before.listing.missingFrom(after.listing);
  const configs = [...before.desired.set.configs, ...after.desired.set.configs];
  if (!configs.some(({ built }) => built) || missing.every(({ entry }) => entry === undefined))
    return missing;

  const things = await Promise.all(
    missing.map(async (thing) => {
      const config =
        thing.id.startsWith(BUILT) && before.desired.set.configs.find(({ id }) => id === thing.entry);
      if (!config) return thing.id.startsWith(WRITTEN) ? [] : [thing];
      return (await before.side.objectsOf(config).catch(orNone)).map((object) => ({
        ...thing,
        id: keyOf(object),
        origin: before.listing.originOf(keyOf(object), config.id) ?? {},
      }));
    }),
  );
  const unread = new Set<string>();
  for (const config of after.desired.set.configs)
    await after.side.contentOf(config).catch(() => unread.add(config.id));
  const { providers } = await after.side.known();
  return things.flat().filter(({ id, entry = '' }) => !providers.has(id) && !unread.has(entry));
}
