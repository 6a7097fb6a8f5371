import { HISTORY_FORMAT, type ClusterHistory, type HistoryEntry } from '../../decide/cluster-history.ts';
import type { KubeClient } from '../../kube/client.ts';
import { SideRecord } from './side-record.ts';

/** One fleet's history in one cluster. It is a record of its own, so that the ledger does not grow. */
export class HistoryStore {
  readonly #record: SideRecord<ClusterHistory>;

  constructor(kube: KubeClient, fleet: string) {
    this.#record = new SideRecord(kube, fleet, 'history', HISTORY_FORMAT);
  }

  async read(): Promise<readonly HistoryEntry[]> {
    return (await this.#record.read())?.entries ?? [];
  }

  /** For a hub, which keeps its last copy if this fails. */
  copy(): Promise<readonly HistoryEntry[] | undefined> {
    return this.read().catch(() => undefined);
  }

  /** For the holder of the lock. */
  update(change: (entries: readonly HistoryEntry[]) => readonly HistoryEntry[]): Promise<void> {
    return this.#record.update((current) => {
      const entries = change(current?.entries ?? []);
      return entries.length > 0 ? { version: 1, entries } : undefined;
    });
  }
}
