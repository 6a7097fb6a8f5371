import type { Listed, Mark, Trace } from '../decide/trace.ts';
import type { Origin, Thing } from '../fleet/resolve/listing.ts';

/** What a pass can ask about its commit's past. Git answers; or for an agent, the hub's index does. */
export interface Lineage {
  readonly head: Mark;
  originOf(id: string, entry?: string): Origin | undefined;
  /** Whether the pass's commit is an ancestor of a mark, or could be. It fetches nothing. */
  mayBeOlderThan(mark: Mark): Promise<boolean>;
  /** How a thing left the cluster. It throws if that cannot be found out now. */
  trace(thing: Thing, listed: Listed): Promise<Trace>;
}
