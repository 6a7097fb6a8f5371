import type { ListedCluster } from './fleet-record.ts';
import { PLANS } from './plan/plan-record.ts';
import type { Store } from './ports.ts';
import { BUNDLES, bundlesIn, publication } from './pull/publication.ts';

/** An agent may still be working from an index that has been replaced since. */
const UNUSED_BUNDLE_LIFE = 24 * 3_600_000;
/** A plan's record only serves to skip jobs that were queued before it. */
const PLAN_LIFE = 3_600_000;

/**
 * Removes the records of old plans and of clusters that have left the fleet, and bundles that no index
 * names. It runs in the same queue group as publishing, so a bundle cannot come back into use meanwhile.
 */
export async function tidyStore(
  store: Store,
  clusters: readonly ListedCluster[],
  now = Date.now(),
): Promise<void> {
  const byName = new Map(clusters.map((cluster) => [cluster.name, cluster]));
  for (const { key } of await store.list('clusters/')) {
    const [, name = '', file] = key.split('/');
    const cluster = byName.get(name);
    if (!cluster || (file === 'index.json' && !cluster.pull)) await store.delete(key);
  }

  for (const { key, modified } of await store.list(PLANS))
    if (now - modified > PLAN_LIFE) await store.delete(key);

  const expired = (await store.list(BUNDLES)).filter(({ modified }) => now - modified > UNUSED_BUNDLE_LIFE);
  const unused = new Set(expired.map(({ key }) => key));
  for (const { name } of unused.size > 0 ? clusters.filter(({ pull }) => pull) : []) {
    const published = await publication(store, name).read();
    for (const address of published ? bundlesIn(published) : []) unused.delete(BUNDLES + address);
  }
  for (const key of unused) await store.delete(key);
}
