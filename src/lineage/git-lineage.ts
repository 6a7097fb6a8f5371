import { remember } from '../collections.ts';
import { DESCENDS, saferOf, type Listed, type Mark, type Relation, type Trace } from '../decide/trace.ts';
import type { Cluster } from '../fleet/load-fleet.ts';
import { isReleaseThing, type Listing, type Origin, type Thing } from '../fleet/resolve/listing.ts';
import type { Span } from '../git/ancestry.ts';
import { counterpartIn } from './fleet-count.ts';
import type { Lineage } from './lineage.ts';
import type { Past } from './past.ts';

/** A commit that had a thing, and a later one that dropped it. */
interface Drop extends Pick<Trace, 'last' | 'droppedIn' | 'fleet'> {
  readonly commit: string;
}

/** One cluster's past, read from git. */
export class GitLineage implements Lineage {
  readonly head: Mark;
  readonly #past: Past;
  readonly #cluster: Cluster;
  readonly #listing: Listing;
  readonly #earlier = new Map<string, Promise<{ listing: Listing; isValid: boolean } | undefined>>();

  constructor(past: Past, cluster: Cluster, listing: Listing) {
    this.head = past.head;
    this.#past = past;
    this.#cluster = cluster;
    this.#listing = listing;
  }

  originOf(id: string, entry?: string): Origin | undefined {
    return this.#listing.originOf(id, entry);
  }

  mayBeOlderThan(mark: Mark): Promise<boolean> {
    return this.#past.mayBeOlderThan(mark);
  }

  async relationTo(mark: Mark): Promise<Relation> {
    const { descent } = await this.#past.since(mark);
    return descent === 'yes' ? DESCENDS : { descent, mayBeOlder: await this.mayBeOlderThan(mark) };
  }

  /** What a commit listed for the cluster. Nothing if it cannot be read. */
  listingAt(commit: string): Promise<{ listing: Listing; isValid: boolean } | undefined> {
    return remember(this.#earlier, commit, async () => {
      const read = await this.#past.fleetAt(commit);
      const resolved = read && (await counterpartIn(read.fleet, this.#cluster));
      return resolved && { listing: resolved.listing, isValid: read.isValid };
    });
  }

  async trace(thing: Thing, { mark, trace: known }: Listed): Promise<Trace> {
    const isKnown = known?.descent === 'yes' && (await this.relationTo(known.upTo)).descent === 'yes';
    const base = isKnown ? known.upTo : mark;
    const relation = await this.relationTo(base);
    const drops =
      relation.descent === 'yes' ? await this.#dropsOf(thing, base, isKnown ? known : undefined) : [];
    const [first] = drops.flatMap(({ last }) => last ?? []);
    const last = first && { ...first, ...drops.flatMap((drop) => drop.last ?? []).reduce(saferOf, first) };
    const origin = last?.origin ?? thing.origin;
    const cause = this.#listing.causeOf({ ...thing, origin });
    const trace = { ...relation, upTo: this.head, last, droppedIn: drops[0]?.droppedIn, cause };
    if (cause?.type !== 'implied' || !isReleaseThing(thing)) return trace;

    const counts = await Promise.all(drops.map((drop) => this.#fleetCount({ ...thing, origin }, drop)));
    const sum = (count: Trace['fleet']): number => Object.values(count ?? {}).reduce((a, b) => a + b, 0);
    const fleet = counts.includes(undefined) ? undefined : counts.sort((a, b) => sum(b) - sum(a))[0];
    return { ...trace, fleet, clusters: fleet ? undefined : this.#past.fleet.clusters.length };
  }

  /** Walks back from the head to the last commits that had the thing. There are several if branches were merged. */
  async #dropsOf({ id, entry, origin = {} }: Thing, base: Mark, known: Trace | undefined): Promise<Drop[]> {
    if (base.commit === this.head.commit) return [{ ...known, commit: base.commit }];
    const span = await this.#past.since(base);
    const drops: Drop[] = [];
    // By each commit, the nearest valid one after it. An invalid commit has reached no cluster, so it drops nothing.
    const successors = new Map([[this.head.commit, this.head.commit]]);
    // No listing says which commits built an object, so any that had its entry keep things counts.
    let kept: Drop['last'];
    for (const [commit, successor] of successors) {
      const isBase = commit === base.commit;
      const read =
        (isBase && known) || commit === this.head.commit ? undefined : await this.listingAt(commit);
      const had = read?.listing.find(id);
      if (entry !== undefined && read?.listing.keepsWhatItBuilds(entry))
        kept ??= { commit, origin, onRemove: 'keep', allowDelete: [] };
      if (had ?? isBase) {
        const last = had && {
          commit,
          origin: had.origin,
          onRemove: had.onRemove,
          allowDelete: had.allowDelete,
        };
        drops.push(isBase && known ? { ...known, commit } : { commit, last, droppedIn: successor });
        continue;
      }
      for (const parent of span.commits.get(commit)?.parents ?? []) {
        if ((span.commits.has(parent) || parent === base.commit) && !successors.has(parent))
          successors.set(parent, read?.isValid ? commit : successor);
      }
    }
    const superseded = ancestorsOf(span, drops);
    return drops
      .filter(({ commit }) => !superseded.has(commit))
      .map((drop) => (kept ? { ...drop, last: kept } : drop));
  }

  /** If the commit that dropped the release stated that, then a later one put its text back, and that is what counts. */
  async #fleetCount(release: Thing, { last, droppedIn, fleet }: Drop): Promise<Trace['fleet']> {
    if (fleet || !last || droppedIn === undefined) return fleet;
    const wasStated = (await this.listingAt(droppedIn))?.listing.causeOf(release)?.type === 'stated';
    return this.#past.impliedBetween(last.commit, wasStated ? this.head.commit : droppedIn);
  }
}

function ancestorsOf({ commits }: Span, drops: readonly Drop[]): Set<string> {
  const parentsOf = (commit: string): readonly string[] => commits.get(commit)?.parents ?? [];
  const ancestors = new Set(drops.length > 1 ? drops.flatMap(({ commit }) => parentsOf(commit)) : []);
  for (const commit of ancestors) for (const parent of parentsOf(commit)) ancestors.add(parent);
  return ancestors;
}
