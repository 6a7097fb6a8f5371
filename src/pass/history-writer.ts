import { coalesce } from '../async.ts';
import { entriesMissed, withEntries, type HistoryEntry } from '../decide/cluster-history.ts';
import { describeDrift } from '../decide/drift-report.ts';
import { runningChart } from '../decide/failure.ts';
import { entryOf, type Entry, type Ledger } from '../decide/ledger.ts';
import type { ItemResult } from '../decide/outcome.ts';
import { isConfigId } from '../fleet/desired-set.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Results } from './results.ts';
import { HistoryStore } from './state/history-store.ts';

/** A pass that is over by then writes its history once. */
const SAVE_AFTER = 3000;

/** Adds what one pass does to the cluster's history. A pass with no news does not even read that, and none fails for it. */
export class HistoryWriter {
  readonly #kube: KubeClient;
  readonly #store: HistoryStore;
  readonly #ledger: Ledger;
  readonly #results: Results;
  /** As the last pass left each release and config entry. */
  readonly #before: ReadonlyMap<string, Entry['result'] & { chart: string | undefined }>;
  /** When each result came that is yet to be saved. */
  readonly #unsaved = new Map<string, string>();
  #timer: NodeJS.Timeout | undefined;
  #isOver = false;

  constructor(kube: KubeClient, ledger: Ledger, results: Results) {
    this.#kube = kube;
    this.#store = new HistoryStore(kube, ledger.fleet);
    this.#ledger = ledger;
    this.#results = results;
    this.#before = new Map([
      ...Object.entries(ledger.configs).map(
        ([id, { result }]) => [id, { ...result, chart: undefined }] as const,
      ),
      ...Object.entries(ledger.releases).map(
        ([id, entry]) => [id, { ...entry.result, chart: runningChart(entry) }] as const,
      ),
    ]);
    results.onAdded = (id) => {
      this.#unsaved.set(id, this.#now());
      this.#timer ??= setTimeout(() => void this.#save(), SAVE_AFTER);
    };
  }

  /** After a pass that was killed, and before this one changes the ledger. */
  async catchUp(): Promise<void> {
    await this.#update((entries) => withEntries(entries, entriesMissed(entries, this.#ledger, this.#now())));
  }

  close(): Promise<void> {
    this.#isOver = true;
    return this.#save();
  }

  readonly #save = coalesce(async () => {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    // A config entry gets a second result, from its prune.
    const due = new Map([...this.#unsaved].filter(([id]) => this.#isOver || !isConfigId(id)));
    const fresh = this.#results.items.flatMap((item) => this.#entryOf(item, due.get(item.id)) ?? []);
    if (fresh.length === 0 || (await this.#update((entries) => withEntries(entries, fresh))))
      for (const id of due.keys()) this.#unsaved.delete(id);
  });

  #entryOf(item: ItemResult, at: string | undefined): HistoryEntry | undefined {
    const { id, action, revision, suspension, notes = [], drift = [] } = item;
    const { state, reason } = entryOf(this.#ledger, id)?.result ?? item;
    const chart = state === 'overridden' ? (item.runningChart ?? item.chart) : item.chart;
    const before = this.#before.get(id);
    const isQuiet = !action && (state === 'pending' || (before?.state === state && before.reason === reason));
    if (at === undefined || isQuiet) return undefined;
    return {
      at,
      commit: this.#ledger.commit,
      id,
      state,
      action,
      chart,
      previousChart: before?.chart === chart ? undefined : before?.chart,
      revision,
      reason: state === 'drifted' ? undefined : reason,
      suspension,
      details: [...new Set([...notes, ...drift.map(describeDrift), ...this.#results.changesOf(id)])],
    };
  }

  async #update(change: Parameters<HistoryStore['update']>[0]): Promise<boolean> {
    try {
      await this.#store.update(change);
      return true;
    } catch (error) {
      this.#results.warn(`the cluster's history was not written: ${this.#results.reasonOf(error)}`);
      return false;
    }
  }

  #now(): string {
    return new Date(this.#kube.transport.now()).toISOString();
  }
}
