import type { TestCluster } from '../../testbed/cluster.ts';

export interface Release {
  name: string;
  values: object;
}

/** One way to get releases onto the cluster. Each has a namespace of its own. */
export interface Contender {
  namespace: string;
  /** Does all that comes before the clock starts. The function that it gives is timed, and may outlast the records. */
  prepare(releases: Release[]): Promise<() => Promise<unknown>>;
  /** Removes its releases. */
  clear(): Promise<unknown>;
}

/** Deletes the chart's objects and Helm's records. */
export function emptyNamespace(cluster: TestCluster, namespace: string) {
  const selectors = ['app.kubernetes.io/managed-by=Helm', 'owner=helm'];
  const kinds = 'deployments,services,serviceaccounts,secrets';
  return Promise.all(
    selectors.map((one) => cluster.kubectl(['delete', kinds, '-n', namespace, '-l', one, '--wait=false'])),
  );
}
