import { createInterface } from 'node:readline';
import { isDeepStrictEqual } from 'node:util';
import type { TestCluster } from '../testbed/cluster.ts';
import { createApiClient } from '../testbed/cluster/api-client.ts';
import { eventually } from '../testbed/eventually.ts';
import { Judge, type Sighting } from './judge.ts';
import type { Model } from './model.ts';

const WATCHED = [
  { kind: 'ConfigMap', api: 'api/v1', labels: '' },
  { kind: 'PersistentVolumeClaim', api: 'api/v1', labels: '' },
  { kind: 'Secret', api: 'api/v1', labels: 'owner=helm' },
  { kind: 'Deployment', api: 'apis/apps/v1', labels: '' },
  { kind: 'Job', api: 'apis/batch/v1', labels: '' },
];

export async function listWatched(cluster: TestCluster, namespace: string) {
  return (await Promise.all(WATCHED.map(({ kind, labels }) => cluster.list(kind, namespace, labels)))).flat();
}

/** Watches a fleet's namespace in each of its clusters, on connections of its own, which no fault touches. */
export async function startWitness(
  clusters: TestCluster[],
  namespace: string,
  commits: () => readonly Model[],
) {
  const clients = clusters.map(createApiClient);
  const judge = new Judge(namespace);
  const versions = new Map<string, string>();
  const unjudged: Sighting[] = [];
  const troubles: string[] = [];

  for (const [stage, client] of clients.entries()) {
    for (const { kind, api, labels } of WATCHED) {
      const query = new URLSearchParams({
        watch: 'true',
        resourceVersion: '0',
        timeoutSeconds: '86400',
        labelSelector: labels,
      });
      const events = await client.open(
        'GET',
        `/${api}/namespaces/${namespace}/${kind.toLowerCase()}s?${query}`,
      );
      const read = async () => {
        for await (const line of createInterface({ input: events })) {
          const { type, object } = JSON.parse(line);
          if (type === 'DELETED') versions.delete(object.metadata.uid);
          else versions.set(object.metadata.uid, object.metadata.resourceVersion);
          unjudged.push({ stage, type, object, commits: commits() });
        }
      };
      const ended = (why: unknown) => troubles.push(`the watch of ${kind} ended early: ${String(why)}`);
      read().then(ended, ended);
    }
  }

  return {
    /** All that has broken a promise since the last call. */
    async offences() {
      await eventually(async () => {
        const live = (await Promise.all(clusters.map((cluster) => listWatched(cluster, namespace)))).flat();
        return isDeepStrictEqual(
          new Map(live.map(({ metadata }) => [metadata.uid, metadata.resourceVersion])),
          versions,
        );
      });
      // The clusters share one etcd, so its versions put the events of all the watches in order.
      const versionOf = ({ object }: Sighting) => Number(object.metadata.resourceVersion);
      const sightings = unjudged.splice(0).sort((a, b) => versionOf(a) - versionOf(b));
      return [...troubles, ...sightings.flatMap((sighting) => judge.see(sighting) ?? [])];
    },
    stop: () => clients.forEach((client) => client.close()),
  };
}
