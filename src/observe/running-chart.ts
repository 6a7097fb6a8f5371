import { runningChart } from '../decide/failure.ts';
import { chartOf } from '../decide/helm-record.ts';
import { lastDeployed, type History } from '../decide/history.ts';
import type { ReleaseEntry } from '../decide/ledger.ts';
import { revisionOf } from '../decide/states.ts';
import type { HelmRecords } from '../helm/records.ts';

/** The ledger knows the charts of Fermata's own revisions. That of a later one, made by hand, is only in its record. */
export async function observeRunningChart(
  records: HelmRecords,
  id: string,
  entry: ReleaseEntry,
  history: History,
): Promise<string | undefined> {
  const deployed = lastDeployed(history)?.number ?? 0;
  if (deployed <= (revisionOf(entry.state) ?? Infinity)) return runningChart(entry);
  // It is only shown, so a record that cannot be read fails nothing.
  return records.read(id, deployed).then(chartOf, () => undefined);
}
