import pLimit from 'p-limit';

import { objectsIn } from '../decide/helm-record.ts';
import type { Entry, Ledger } from '../decide/ledger.ts';
import { isSoaking, noteHealth, type SetLog } from '../decide/set-log.ts';
import { millisecondsOf } from '../fleet/duration.ts';
import { nameOf, type KubeObject } from '../fleet/objects.ts';
import { HelmRecords } from '../helm/records.ts';
import type { KubeClient } from '../kube/client.ts';
import { readinessInRelease } from '../kube/helm-readiness.ts';
import { readinessOf } from '../kube/readiness.ts';
import { waitReady } from '../kube/wait-ready.ts';

/** An autoscaler or a drained node makes a healthy workload unready for a moment. */
const GRACE = 15_000;
const RUNS_ONCE = /^(Job\.batch|Pod)\//;
const WORKLOAD = /^(Deployment|StatefulSet|DaemonSet)\.apps\//;

/** A log of sets, after a look at the cluster's health if it is soaking. */
export async function withHealth(
  kube: KubeClient,
  ledger: Ledger,
  sets: SetLog,
  { soak, signal }: { soak: number | undefined; signal: AbortSignal },
): Promise<SetLog> {
  if (!isSoaking(sets, soak)) return sets;
  // Taken before the look, so that a soak counts only time after which the cluster was seen healthy.
  const now = kube.transport.now();
  return noteHealth(sets, await findUnhealthy(kube, ledger, sets[0]?.setAside ?? [], signal), now);
}

/**
 * Whether all that a pass once waited for is still ready. It gives the first thing that is not, by names alone, so
 * the answer holds no secret. What people have set aside is left out.
 */
async function findUnhealthy(
  kube: KubeClient,
  ledger: Ledger,
  setAside: readonly string[],
  signal: AbortSignal,
): Promise<string | undefined> {
  const records = new HelmRecords(kube);
  const keysOf = async (id: string, entry: Entry): Promise<string[]> => {
    if (entry.state.type === 'deployed')
      return [...objectsIn(await records.read(id, entry.state.revision)).keys()];
    return Object.entries(ledger.objects).flatMap(([key, one]) =>
      one.entry === id && !one.dropped ? key : [],
    );
  };
  const look = async ([id, entry]: [string, Entry]): Promise<string | undefined> => {
    if (!entry.wait || entry.removal || setAside.includes(id)) return undefined;
    const keys = (await keysOf(id, entry)).filter((key) => !RUNS_ONCE.test(key));
    const found = await Promise.all(keys.map((key) => kube.get(key)));
    const missing = keys.find((key, index) => !found[index] && WORKLOAD.test(key));
    if (missing !== undefined) return `${id} is unhealthy: ${nameOf(missing)} is missing`;
    const until = Date.now() + Math.min(GRACE, millisecondsOf(entry.timeout));
    const live = found.filter((object): object is KubeObject => object !== undefined);
    const judge = 'engine' in entry ? readinessInRelease : readinessOf;
    const [unready] = await waitReady(kube, live, { until, signal }, judge);
    return unready && `${id} is unhealthy: ${unready.object} is not ready`;
  };
  const entries = [...Object.entries(ledger.releases), ...Object.entries(ledger.configs)];
  return (await pLimit(16).map(entries, look)).find(Boolean);
}
