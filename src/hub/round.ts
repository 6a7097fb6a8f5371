import { setImmediate } from 'node:timers/promises';

import pLimit from 'p-limit';

import { lazy } from '../collections.ts';
import { explain } from '../errors.ts';
import type { Fleet } from '../fleet/load-fleet.ts';
import type { Refusal } from '../fleet/problem.ts';
import { resolveCluster } from '../fleet/resolve/resolve-cluster.ts';
import { hasStages } from '../fleet/stages.ts';
import { clusterRecord, hasConverged } from './cluster-record.ts';
import type { FleetRecord, ListedCluster } from './fleet-record.ts';
import type { Hub, Invocation } from './hub.ts';
import type { Publisher } from './pull/publisher.ts';

/** One look at the whole fleet, at a valid head. */
export interface Round {
  /** An `advance` follows a pass or a soak, at a head that the hub has seen before. */
  readonly kind: 'push' | 'sweep' | 'advance';
  /** When it began. */
  readonly at: number;
  readonly fleet: Fleet;
  readonly commit: string;
  /** The commit to compare with, if one is known. */
  readonly base: string | undefined;
  readonly last: FleetRecord | undefined;
  readonly publisher: Publisher;
}

export interface Survey extends Pick<FleetRecord, 'stages'> {
  readonly clusters: ListedCluster[];
  readonly refusals: Refusal[];
}

/** For a fleet with no stages: publishes the head to pull clusters, and says which clusters need a pass. */
export async function surveyAll(
  { kind, fleet, commit, base, last, publisher }: Round,
  hub: Hub,
  { log, signal }: Invocation,
): Promise<Survey> {
  const baseFleet = lazy(async () => {
    const read = await (base === undefined ? undefined : hub.commits.at(base))?.catch((error: unknown) => {
      log.warn(`every cluster counts as changed: ${explain(error)}`);
    });
    return read?.reading.valid ? read.reading.fleet : undefined;
  });
  const awaited = new Set(last?.clusters.flatMap(({ name, due }) => (due ? [name] : [])));
  // What a cluster was last seen to reach says more than what the old commit wanted of it.
  const needsPass = async (name: string, digest: string): Promise<boolean> => {
    const known = await clusterRecord(hub.store, name).read();
    if (known) return !hasConverged(known, digest);
    if (awaited.has(name)) return true;
    const old = await baseFleet();
    const cluster = old?.clusters.find((candidate) => candidate.name === name);
    // Under stages, the cluster may not have had the old commit.
    const before = old && cluster && !hasStages(old) ? await resolveCluster(old, cluster) : undefined;
    return !before?.valid || before.desired.set.digest !== digest;
  };

  const past = await hub.pastOf(commit, fleet);
  const refusals: Refusal[] = [];
  const clusters = await pLimit(16).map(fleet.clusters, async (cluster): Promise<ListedCluster> => {
    // Resolving a large fleet takes seconds, in which Leases must be renewed and webhooks answered.
    await setImmediate();
    signal.throwIfAborted();
    const { name, labels, connection } = cluster;
    const pull = connection.agent !== undefined;
    const resolution = await resolveCluster(fleet, cluster);
    const needsAgent = pull
      ? await (resolution.valid
          ? publisher.publish(cluster, { ...resolution, past })
          : publisher.hold(cluster))
      : undefined;
    const listed = { name, labels, pull, needsAgent };
    if (!resolution.valid) {
      refusals.push({ cluster: name, problems: resolution.problems });
      return { ...listed, due: false };
    }
    const { digest } = resolution.desired.set;
    return { ...listed, digest, due: (kind === 'sweep' && !pull) || (await needsPass(name, digest)) };
  });
  return { clusters, refusals };
}
