import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';
import type { TestCluster } from '../testbed/cluster.ts';
import { objectDifferences, recordDifferences } from './likeness.ts';
import type { Model } from './model.ts';
import { objectsOf } from './repository.ts';
import { listWatched } from './witness.ts';

/** All the ways in which a fleet's namespace and ledger differ from a commit. */
export async function differences(cluster: TestCluster, fleet: string, model: Model): Promise<string[]> {
  const objects = await listWatched(cluster, fleet);
  return [
    ...objectDifferences(objects, fleet, model),
    ...recordDifferences(objects, model),
    ...(await ofLedger(cluster, fleet, model)),
  ];
}

async function ofLedger(cluster: TestCluster, namespace: string, model: Model) {
  const secret = await cluster.get('Secret', 'fermata-system', `ledger-${namespace}`);
  if (!secret) return ['there is no ledger'];
  const ledger = JSON.parse(gunzipSync(Buffer.from(secret.data.ledger, 'base64')).toString());
  const found = Object.entries<any>({ ...ledger.releases, ...ledger.configs })
    .filter(
      ([, entry]) =>
        entry.result.state !== 'ready' ||
        !['deployed', 'applied'].includes(entry.state.type) ||
        entry.suspension ||
        entry.removal,
    )
    .map(([id, { state, result }]) => `${id} is ${state.type}, and ${result.state}: ${result.reason}`);
  const inventory = Object.keys(ledger.objects).map((key) => key.replace(`/${namespace}/`, '/'));
  const config = [...objectsOf(model)].flatMap(([key, { release }]) => (release ? [] : [key]));
  if (!isDeepStrictEqual(inventory.sort(), config.sort()))
    found.push(`the inventory is ${inventory.join(', ')}`);
  return [...found, ...Object.keys(ledger.leftovers).map((key) => `the ledger has not settled ${key}`)];
}
