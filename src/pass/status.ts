import { sortedBy } from '../collections.ts';
import { failureOf } from '../decide/failure.ts';
import { isInstalled, isUnfinished, type History } from '../decide/history.ts';
import type { Ledger, ReleaseEntry } from '../decide/ledger.ts';
import { missedEvent } from '../decide/next-step.ts';
import type { ItemResult, Outcome } from '../decide/outcome.ts';
import { revisionOf, transition } from '../decide/states.ts';
import { FluxObjects } from '../flux/flux-objects.ts';
import { observe } from '../flux/state.ts';
import { HelmRecords } from '../helm/records.ts';
import type { KubeClient } from '../kube/client.ts';
import { observeRunningChart } from '../observe/running-chart.ts';
import { LedgerStore, type ClusterIdentity } from './state/ledger-store.ts';
import { suspensionIn, Suspensions } from './state/suspensions.ts';

export interface ClusterStatus {
  readonly cluster: string;
  /** What the last pass worked towards. Absent if there has been none. */
  readonly commit?: string | undefined;
  readonly digest?: string | undefined;
  /** Why nothing, or nothing recent, is known of the cluster. */
  readonly error?: string | undefined;
  readonly note?: string | undefined;
  readonly stage?: string | undefined;
  /** From a hub: when a pass last looked at the cluster, as an ISO time, and whether that is too long ago. */
  readonly lastSeen?: string | undefined;
  readonly stale?: boolean | undefined;
  readonly items: readonly ItemResult[];
}

/** A cluster as its ledger has it, corrected by what people have done since. It takes no lock. */
export async function readStatus(kube: KubeClient, identity: ClusterIdentity): Promise<ClusterStatus> {
  const { ledger, exists } = await LedgerStore.open(kube, identity);
  return exists
    ? statusOf(kube, identity, ledger)
    : { cluster: identity.cluster, note: 'no pass has run here yet', items: [] };
}

export async function statusOf(
  kube: KubeClient,
  identity: ClusterIdentity,
  ledger: Ledger,
): Promise<ClusterStatus> {
  const records = new HelmRecords(kube);
  const [histories, suspended] = await Promise.all([
    records.histories(),
    new Suspensions(kube, identity.fleet).read(),
  ]);

  const flux = new FluxObjects(kube, identity.fleet);
  const itemOf = async ([id, entry]: [string, ReleaseEntry]): Promise<ItemResult> => {
    const recorded = histories.get(id) ?? [];
    const observed =
      entry.engine === 'flux' ? observe(await flux.known(id), recorded) : { history: recorded };
    const { history } = observed;
    const missed = 'progress' in entry.state ? undefined : missedEvent(entry, history);
    if (missed) transition(entry, missed);
    const byEngine = observed.suspended && ({ by: 'person', ...observed.suspended } as const);
    const personal = entry.removal ? undefined : (suspensionIn(suspended, id) ?? byEngine);
    const resumed = suspended.resumed[id] !== undefined && suspended.resumed[id] !== entry.resumed;
    const outcome: Outcome = personal
      ? { state: 'suspended', suspension: personal, reason: failureOf(entry) }
      : outcomeOf(entry, history, resumed);
    const chart = await observeRunningChart(records, id, entry, history);
    const charts = { chart, failedChart: entry.failure?.chart };
    return { id, profile: entry.profile, ...charts, revision: history.at(-1)?.number, ...outcome };
  };
  const releases = await Promise.all(Object.entries(ledger.releases).map(itemOf));
  const configs = Object.entries(ledger.configs).map(([id, { profile, result }]) => ({
    id,
    profile,
    ...result,
  }));
  const items = sortedBy([...releases, ...configs], (item) => item.id);
  return { cluster: identity.cluster, commit: ledger.commit, digest: ledger.digest, items };
}

function outcomeOf(entry: ReleaseEntry, history: History, resumed: boolean): Outcome {
  const { suspension, state: known } = entry;
  const { state, reason } = entry.result;
  const latest = history.at(-1);
  if ('progress' in known && state !== 'failed') {
    const action =
      known.type === 'deploying' ? known.action : known.type === 'rolling-back' ? 'rollback' : 'uninstall';
    return { state: 'pending', reason: `its ${action} is running, or was interrupted` };
  }
  if (entry.removal) return { state, reason };
  if (suspension?.by === 'git') return { state: 'suspended', suspension, reason: failureOf(entry) };
  const isIntact =
    known.type === 'deployed' && latest?.number === known.revision && entry.applied === entry.definition;
  if (resumed || (state === 'suspended' && !suspension)) {
    if (isIntact && state === 'drifted') return { state, reason };
    return isIntact
      ? { state: 'ready' }
      : { state: 'pending', reason: 'it is resumed, and waits for the next pass' };
  }
  if (state !== 'ready' && state !== 'drifted')
    return { state, reason, suspension: state === 'suspended' ? suspension : undefined };
  if (!latest || !isInstalled(history))
    return { state: 'pending', reason: 'it was uninstalled by hand; the next pass installs it' };
  if (latest.number === revisionOf(known) && latest.stamped) return { state, reason };
  return isUnfinished(latest)
    ? { state: 'held', reason: `someone else's revision ${latest.number} is ${latest.status}` }
    : { state: 'overridden', reason: `revision ${latest.number} was made by hand` };
}
