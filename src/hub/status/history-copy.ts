import type { HistoryEntry } from '../../decide/cluster-history.ts';
import { historyRecord } from '../cluster-record.ts';
import { fleetRecord } from '../fleet-record.ts';
import type { Store } from '../ports.ts';

/** A cluster's history as of its last pass, with the subjects that the hub knows of its commits. */
export interface HistoryCopy {
  readonly version: 1;
  readonly entries: readonly HistoryEntry[];
  readonly subjects: Readonly<Record<string, string>>;
}

export async function readHistoryCopy(store: Store, cluster: string): Promise<HistoryCopy> {
  const [fleet, history] = await Promise.all([
    fleetRecord(store).read(),
    historyRecord(store, cluster).read(),
  ]);
  const entries = history?.entries ?? [];
  const commits = new Set(entries.map(({ commit }) => commit));
  const heads = fleet?.heads?.filter(({ commit }) => commits.has(commit)) ?? [];
  return {
    version: 1,
    entries,
    subjects: Object.fromEntries(heads.map(({ commit, subject }) => [commit, subject])),
  };
}
