import pLimit from 'p-limit';

import { someOf } from '../collections.ts';
import type { Standing } from '../decide/rollout/types.ts';
import { explain } from '../errors.ts';
import type { Cluster, Fleet } from '../fleet/load-fleet.ts';
import type { Stage } from '../fleet/stages.ts';
import type { Connector } from '../kube/connect.ts';
import { readSets } from '../stages/read-standing.ts';
import type { Host } from './console.ts';

export interface Sources {
  readonly host: Host;
  readonly fleet: Fleet;
  readonly connector: Connector;
  readonly hub: string | undefined;
  /** By default the hub is asked about pull clusters alone. */
  readonly asksHubOfAll?: boolean;
  /** The clusters that will get a pass, which looks at their health and records what it sees. */
  readonly getsPass?: (cluster: Cluster) => boolean;
}

export const NOT_READ: Standing = { type: 'unknown', reason: 'it has not been read' };

export function isPull({ connection }: Cluster): boolean {
  return connection.agent !== undefined;
}

/** The stages up to the last that has one of these clusters. No later one has a say in where they go. */
export function stagesUpTo(stages: readonly Stage[], clusters: readonly Cluster[]): Stage[] {
  const wanted = new Set(clusters.map(({ name }) => name));
  return stages.slice(
    0,
    stages.findLastIndex((stage) => stage.clusters.some(({ name }) => wanted.has(name))) + 1,
  );
}

export function needsHub(clusters: readonly Cluster[]): string {
  const names = someOf(clusters.map(({ name }) => name));
  return `only the hub knows what the pull ${clusters.length === 1 ? 'cluster' : 'clusters'} ${names} of an earlier stage ${clusters.length === 1 ? 'has' : 'have'} passed`;
}

/** What each cluster of these stages has passed: from its ledger, or for a pull cluster from the hub. */
export async function readStandings(
  stages: readonly Stage[],
  sources: Sources,
): Promise<Map<string, Standing>> {
  const { host, fleet, connector, hub, asksHubOfAll = false, getsPass } = sources;
  const members = stages.flatMap(({ clusters, soak }) =>
    clusters.flatMap((cluster) => (cluster.spec.suspend ? [] : { cluster, soak })),
  );
  const isOfHub = (cluster: Cluster): boolean => hub !== undefined && (asksHubOfAll || isPull(cluster));
  const told =
    hub !== undefined && members.some(({ cluster }) => isOfHub(cluster))
      ? await new (await import('./hub-reader.ts')).HubReader(hub, host).status()
      : undefined;
  const byHub = new Map(
    told?.fleet === fleet.name ? told.clusters.map((one) => [one.cluster, one.standing]) : [],
  );

  const read = async (cluster: Cluster, soak: number): Promise<Standing> => {
    const { name, connection, spec } = cluster;
    if (isOfHub(cluster))
      return byHub.get(name) ?? { type: 'unknown', reason: 'the hub does not know what it has passed' };
    if (isPull(cluster)) return { type: 'unknown', reason: 'it is in pull mode, so this needs --hub URL' };
    const identity = { fleet: fleet.name, cluster: name, previousName: spec.previousName };
    const look = { soak: getsPass?.(cluster) ? undefined : soak, signal: host.signal };
    try {
      const sets = await connector.using({ cluster: name, connection }, (kube) =>
        readSets(kube, identity, look),
      );
      return { type: 'known', sets };
    } catch (error) {
      return { type: 'unreachable', reason: explain(error) };
    }
  };
  return new Map(
    await pLimit(32).map(
      members,
      async ({ cluster, soak }) => [cluster.name, await read(cluster, soak)] as const,
    ),
  );
}
