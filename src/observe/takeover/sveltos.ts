import { SVELTOS } from '../../decide/takeover/tool-marks.ts';
import type { KubeObject } from '../../fleet/objects.ts';
import { textAt } from '../../json.ts';
import type { Places } from './places.ts';

export const SUMMARY = `ClusterSummary.${SVELTOS}`;
const CLUSTERS = ['SveltosCluster.lib.projectsveltos.io', 'Cluster.cluster.x-k8s.io'];

/** Sveltos has one summary for each profile on each cluster. */
export interface Summaries {
  readonly all: readonly KubeObject[];
  /** Those of this cluster. Absent if Sveltos has no cluster of its name. */
  readonly own: readonly KubeObject[] | undefined;
  /** The objects that stand for a cluster of that name. */
  readonly clusters: readonly KubeObject[];
}

export async function summariesOf(places: Places, cluster: string): Promise<Summaries> {
  const list = (type: string): Promise<KubeObject[]> => places.list(type, places.hasElsewhere);
  const all = await list(SUMMARY);
  const objects = all.length > 0 ? (await Promise.all(CLUSTERS.map(list))).flat() : [];
  const known = [...objects.map(({ metadata }) => metadata.name), ...all.map(clusterOfSummary)];
  // Sveltos calls the cluster that it runs in `mgmt`.
  const name = [cluster, ...(places.hasElsewhere ? [] : ['mgmt'])].find((one) => known.includes(one));
  return {
    all,
    own: name === undefined ? undefined : all.filter((one) => clusterOfSummary(one) === name),
    clusters: objects.filter(({ metadata }) => metadata.name === name),
  };
}

export function clusterOfSummary(summary: KubeObject): string {
  return textAt(summary, 'spec', 'clusterName') ?? '';
}
