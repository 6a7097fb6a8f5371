import { isConfigId, type DesiredSet } from '../fleet/desired-set.ts';
import type { RemovalPolicy, Thing } from '../fleet/resolve/listing.ts';
import { TRIAL_DAYS, type Departure, type Removal } from './guards.ts';
import { isInstalled, isLetGo, type History } from './history.ts';
import { isOwned, type Ledger, type ReleaseEntry } from './ledger.ts';
import type { Listed } from './trace.ts';

/** A thing that has left git, with the policy that was last seen of it. An object has its entry's. */
export type Dropped = Thing &
  RemovalPolicy &
  Pick<
    Departure,
    'name' | 'mark' | 'trace' | 'heldFor' | 'adopted' | 'staysBecause' | 'isUnderway' | 'isTrial'
  >;

/** What the guards judge. A config entry is judged by its objects, for which it speaks if it has left as a whole. */
export function departuresOf(dropped: readonly Dropped[], set: DesiredSet): Departure[] {
  const entries = new Map(dropped.filter(({ id }) => isConfigId(id)).map((entry) => [entry.id, entry]));
  const lastOf = (thing: Dropped | undefined): RemovalPolicy | undefined =>
    thing && !('doubt' in thing.trace) ? thing.trace.last : undefined;

  return dropped.flatMap((thing): Departure[] => {
    const { id, entry, trace } = thing;
    if (entries.has(id)) return [];
    if (entry === undefined) return [{ ...thing, ...lastOf(thing), type: 'release' }];

    const gone = entries.get(entry);
    const policy = set.configs.find((config) => config.id === entry)?.policy ?? lastOf(gone) ?? gone ?? thing;
    const ofEntry = gone && !('doubt' in gone.trace) ? gone.trace : undefined;
    return [
      {
        ...thing,
        type: gone ? 'object-with-entry' : 'object',
        onRemove: lastOf(thing)?.onRemove === 'keep' ? 'keep' : policy.onRemove,
        allowDelete: policy.allowDelete,
        trace: 'doubt' in trace ? trace : { ...trace, cause: trace.cause ?? ofEntry?.cause },
      },
    ];
  });
}

/** What the ledger has and git no longer lists, yet to be traced. `listed` is the ledger's own. */
export type Unlisted = Omit<Dropped, 'trace' | 'mark' | 'heldFor'> & { readonly listed: Listed };

export interface Seen {
  readonly ledger: Ledger;
  readonly histories: ReadonlyMap<string, History>;
  /** The keys of the config objects that git no longer lists. */
  readonly droppedKeys: readonly string[];
  readonly now: number;
}

export function unlistedIn({ ledger, histories, droppedKeys, now }: Seen): Unlisted[] {
  const entries = [...Object.entries(ledger.releases), ...Object.entries(ledger.configs)];
  const left = entries.flatMap(([id, entry]): Unlisted[] => {
    const { removal, listed, profile, onRemove, allowDelete } = entry;
    if (!removal || !listed) return [];
    const standing = 'engine' in entry && standingOf(entry, histories.get(id) ?? [], ledger.fleet, now);
    const name = 'path' in entry ? entry.path : id;
    return [{ id, name, listed, origin: listed.origin ?? { profile }, onRemove, allowDelete, ...standing }];
  });
  const objects = droppedKeys.flatMap((id): Unlisted[] => {
    const { entry = '', listed, adopted } = ledger.objects[id] ?? {};
    const { path: name = '', onRemove = 'block', allowDelete = [] } = ledger.configs[entry] ?? {};
    return listed ? [{ id, name, entry, listed, origin: listed.origin, adopted, onRemove, allowDelete }] : [];
  });
  return [...left, ...objects];
}

/** Notes in the ledger which count holds each thing. */
export function rememberHolds(unlisted: readonly Unlisted[], removals: ReadonlyMap<string, Removal>): void {
  for (const { id, listed } of unlisted) {
    const removal = removals.get(id);
    if (removal?.type === 'hold' && removal.excess) listed.heldFor = removal.excess;
  }
}

function standingOf(entry: ReleaseEntry, history: History, fleet: string, now: number): Partial<Dropped> {
  const { state, engine, takeover, definition } = entry;
  if (!isOwned(entry)) return { staysBecause: 'Fermata never wrote it' };
  if (entry.isTakeoverPending) return { staysBecause: 'taking it over never succeeded' };
  // These two happen if the ledger is from a backup. Helm hands a record's labels on to the next.
  if (isLetGo(history, fleet)) return { staysBecause: 'it was let go earlier' };
  const isStranger = engine === 'helm' && state.type === 'deployed' && history.every((one) => !one.fleet);
  if (isStranger && isInstalled(history)) return { staysBecause: 'someone else has installed it anew' };
  return {
    isUnderway: state.type === 'uninstalling' || !isInstalled(history),
    isTrial: takeover?.definition === definition && now - takeover.at < TRIAL_DAYS * 24 * 3_600_000,
  };
}
