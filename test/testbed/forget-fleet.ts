import type { TestCluster } from './cluster.ts';

/**
 * Deletes the ledger of a fleet that a test is done with, and Helm's records in the namespace of its name. Every pass on a
 * shared cluster reads all of both, so each test would be slower than the one before.
 */
export async function forgetFleet(cluster: TestCluster, fleet: string) {
  await cluster.request('DELETE', `/api/v1/namespaces/${fleet}/secrets?labelSelector=owner%3Dhelm`);
  await cluster.request(
    'DELETE',
    `/api/v1/namespaces/fermata-system/secrets?labelSelector=fermata/fleet%3D${fleet}`,
  );
}
