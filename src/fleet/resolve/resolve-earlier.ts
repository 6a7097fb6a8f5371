import type { DesiredSet } from '../desired-set.ts';
import type { Cluster, Fleet } from '../load-fleet.ts';
import { resolveCluster, type Resolution } from './resolve-cluster.ts';

/** A cluster as the branch's head has it. */
export interface AtHead {
  readonly fleet: Fleet;
  readonly cluster: Cluster;
  /** Without it, each release keeps the `suspend` of the earlier commit. */
  readonly set?: DesiredSet | undefined;
}

/** A cluster as another commit has it, under either of its names. */
export function counterpartOf(fleet: Fleet, { name, spec }: Cluster): Cluster | undefined {
  return (
    fleet.clusters.find((other) => other.name === name) ??
    fleet.clusters.find((other) => other.name === spec.previousName || other.spec.previousName === name)
  );
}

/**
 * What an earlier commit wants of a cluster. What waits for no stage is the head's: names, connection, suspensions,
 * registries, limits and approvals, and the whole document of a cluster that the commit lacks.
 */
export function resolveEarlier(earlier: Fleet, head: AtHead): Promise<Resolution> {
  const then = counterpartOf(earlier, head.cluster) ?? head.cluster;
  const { name, connection, spec } = head.cluster;
  const { suspend, previousName } = spec;
  const fleet: Fleet = {
    ...earlier,
    name: head.fleet.name,
    spec: head.fleet.spec,
    scopeOf: () => earlier.scopeOf(then),
  };
  const cluster: Cluster = { ...then, name, connection, spec: { ...then.spec, suspend, previousName } };
  const suspended = new Map(head.set?.releases.map(({ id, policy }) => [id, policy.suspend]));
  return resolveCluster(fleet, cluster, true, suspended);
}
