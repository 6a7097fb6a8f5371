import { setImmediate } from 'node:timers/promises';

import type { Cluster, Fleet } from '../fleet/load-fleet.ts';
import { resolveCluster, type Resolved } from '../fleet/resolve/resolve-cluster.ts';
import { counterpartOf } from '../fleet/resolve/resolve-earlier.ts';

/** What another commit wants of a cluster. Nothing if it lacks the cluster, or is invalid for it. */
export async function counterpartIn(fleet: Fleet, other: Cluster): Promise<Resolved | undefined> {
  const cluster = counterpartOf(fleet, other);
  const resolution = cluster && (await resolveCluster(fleet, cluster, false));
  return resolution?.valid ? resolution : undefined;
}

/** For each release, on how many clusters the step from one commit to another uninstalls it without stating that. */
export async function countImplied(before: Fleet, after: Fleet): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for (const cluster of after.clusters) {
    // A large fleet takes seconds, in which Leases must be renewed.
    await setImmediate();
    const [old, current] = [await counterpartIn(before, cluster), await counterpartIn(after, cluster)];
    if (!old || !current) continue;
    const staying = new Set(
      current.desired.set.releases.flatMap(({ id, policy }) => [id, ...policy.replaces]),
    );
    for (const release of old.listing.releases()) {
      if (staying.has(release.id) || release.onRemove === 'keep') continue;
      if (current.listing.causeOf(release)?.type !== 'stated')
        counts[release.id] = (counts[release.id] ?? 0) + 1;
    }
  }
  return counts;
}
