import { remember } from '../collections.ts';
import { FermataError } from '../errors.ts';
import type { Cluster } from '../fleet/load-fleet.ts';
import { hasStages } from '../fleet/stages.ts';
import type { Commit } from '../lineage/commits.ts';
import type { Loaded } from '../pass/run-pass.ts';
import { Branch, notApplied } from '../stages/branch.ts';
import type { Order } from '../stages/ordered-pass.ts';
import type { Hub } from './hub.ts';
import { rolloutRecord } from './stages/rollout-record.ts';

// Where the hub sends a cluster that it reaches itself.

/** Whether a pass that waits has to make way: for another commit, or for what the head changes at once. */
export async function mustMakeWay(order: Order, next: Promise<Order>): Promise<boolean> {
  const { commit, load } = await next;
  if (commit === undefined || order.commit === undefined) return false;
  const [before, after] = [await order.load(order.commit), await load(commit)];
  return commit !== order.commit || before.desired.set.digest !== after.desired.set.digest;
}

export function clusterIn({ reading }: Commit, name: string): Cluster | undefined {
  return reading.valid
    ? reading.fleet.clusters.find((cluster) => cluster.name === name && !cluster.connection.agent)
    : undefined;
}

/** With no stages, the head. Otherwise what the last round said, and without that the cluster stays where it is. */
export async function orderAt(hub: Hub, head: Commit, name: string): Promise<Order> {
  const { commit, reading } = head;
  const cluster = clusterIn(head, name);
  if (!reading.valid) throw notApplied(commit, reading.problems);
  if (!cluster)
    throw new FermataError(
      'invalid-repository',
      `commit ${commit.slice(0, 7)} is not applied: it no longer has this cluster`,
    );
  const branch = new Branch(await hub.pastOf(commit, reading.fleet));
  const loaded = new Map<string, Promise<Loaded>>();
  const load = (chosen: string): Promise<Loaded> =>
    remember(loaded, chosen, () => branch.load(cluster, chosen));
  if (!hasStages(reading.fleet)) return { commit, from: 'anywhere', load };
  const [, assignment] =
    (await rolloutRecord(hub.store).read())?.assignments.find(([one]) => one === name) ?? [];
  const { commit: sent, from = [], soak, isAhead } = assignment ?? {};
  return { commit: sent, from, soak, isAhead, load };
}
