import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TestCluster } from '../../testbed/cluster.ts';
import { createApiClient } from '../../testbed/cluster/api-client.ts';
import { eventually } from '../../testbed/eventually.ts';
import type { Contender, Release } from './contender.ts';

const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';

/** Seconds from a contender's start until Helm's records say that `changes` releases are deployed in that revision. */
export async function race(
  cluster: TestCluster,
  contender: Contender,
  { releases, changes, revision }: { releases: Release[]; changes: number; revision: number },
) {
  const start = await contender.prepare(releases);
  await settle(cluster);
  const early = await cluster.list('Secret', contender.namespace, `owner=helm,version=${revision}`);
  if (early.length > 0) throw new Error(`${contender.namespace} began before the clock did.`);
  const client = createApiClient(cluster);
  const selector = encodeURIComponent(`owner=helm,status=deployed,version=${revision}`);
  const path = `/api/v1/namespaces/${contender.namespace}/secrets?watch=true&timeoutSeconds=120&labelSelector=${selector}`;
  const events = await client.open('GET', path, { accept: METADATA_ONLY });
  const deployed = async () => {
    let count = 0;
    for await (const line of createInterface({ input: events }))
      if (JSON.parse(line).type === 'ADDED' && ++count === changes) return performance.now();
    throw new Error(`${contender.namespace} deployed ${count} of ${changes} releases in two minutes.`);
  };
  try {
    const began = performance.now();
    const [ended] = await Promise.all([deployed(), start()]);
    return (ended - began) / 1000;
  } finally {
    events.destroy();
    client.close();
  }
}

/** The controllers go on working after a change, which would slow whoever comes next. */
export async function settle(cluster: TestCluster) {
  const version = async () => (await cluster.request('GET', '/api/v1/nodes')).body.metadata.resourceVersion;
  await eventually(
    async () => {
      const before = await version();
      await sleep(500);
      return before === (await version());
    },
    { timeout: 120_000 },
  );
}
