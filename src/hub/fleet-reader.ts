import pLimit from 'p-limit';

import { coalesce } from '../async.ts';
import { sameJson } from '../json.ts';
import { clusterRecord, recordKeyOf, type ClusterRecord } from './cluster-record.ts';
import { fleetRecord, type FleetRecord } from './fleet-record.ts';
import type { Store } from './ports.ts';

export interface FleetSnapshot {
  readonly fleet: FleetRecord | undefined;
  readonly records: ReadonlyMap<string, ClusterRecord>;
}

/** Reads the records of the whole fleet, for those who do so often. One listing tells which have changed. */
export class FleetReader {
  readonly #store: Store;
  #tags = new Map<string, string | undefined>();
  #last: FleetSnapshot = { fleet: undefined, records: new Map() };

  constructor(store: Store) {
    this.#store = store;
  }

  /** It gives the very same snapshot while nothing has changed. */
  readonly read: () => Promise<FleetSnapshot> = coalesce(async () => {
    const fleet = await fleetRecord(this.#store).read();
    const listed = new Map((await this.#store.list('clusters/')).map(({ key, tag }) => [key, tag]));
    const tags = new Map(fleet?.clusters.map(({ name }) => [name, listed.get(recordKeyOf(name))]));
    const changed = [...tags.keys()].filter((name) => tags.get(name) !== this.#tags.get(name));
    if (changed.length === 0 && sameJson(fleet, this.#last.fleet)) return this.#last;

    const records = new Map([...this.#last.records].filter(([name]) => tags.has(name)));
    await pLimit(32).map(changed, async (name) => {
      const record = await clusterRecord(this.#store, name).read();
      if (record) records.set(name, record);
      else records.delete(name);
    });
    this.#tags = tags;
    return (this.#last = { fleet, records });
  });
}
