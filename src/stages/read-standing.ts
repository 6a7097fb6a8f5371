import { endSet, soakEnd, type SetLog } from '../decide/set-log.ts';
import type { KubeClient } from '../kube/client.ts';
import { withHealth } from '../observe/health.ts';
import { setsIn } from '../pass/sets.ts';
import { LedgerStore, type ClusterIdentity } from '../pass/state/ledger-store.ts';
import { statusOf } from '../pass/status.ts';

/**
 * A cluster's log of sets, corrected by what people have done since its last pass. With `soak`, its health is looked
 * at if that has ended. It takes no lock, and writes nothing.
 */
export async function readSets(
  kube: KubeClient,
  identity: ClusterIdentity,
  { soak, signal }: { soak: number | undefined; signal: AbortSignal },
): Promise<SetLog> {
  const { ledger } = await LedgerStore.open(kube, identity);
  if (ledger.sets?.[0]?.state !== 'converged') return setsIn(ledger, kube);
  const { items } = await statusOf(kube, identity, ledger);
  const sets = endSet(ledger.sets, items, kube.transport.now());
  const isDue = (soakEnd(sets, soak) ?? Infinity) <= kube.transport.now();
  return setsIn(
    { ...ledger, sets: isDue ? await withHealth(kube, ledger, sets, { soak, signal }) : sets },
    kube,
  );
}
