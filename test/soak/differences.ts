import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { parseAllDocuments } from 'yaml';
import type { TestCluster } from '../testbed/cluster.ts';
import { releasesOf, type Model } from './model.ts';
import { objectsOf, valuesOf } from './repository.ts';
import { KINDS } from './witness.ts';

const keyOf = ({ kind, metadata }: any) => `${kind}/${metadata.name}`;
const contains = (live: any, wanted: any): boolean =>
  typeof wanted === 'object'
    ? Object.entries(wanted).every(([name, value]) => contains(live?.[name], value))
    : live === wanted;

/** All the ways in which a fleet's namespace and ledger differ from a commit. */
export async function differences(cluster: TestCluster, namespace: string, model: Model): Promise<string[]> {
  const checks = [ofObjects, ofRecords, ofLedger];
  return (await Promise.all(checks.map((check) => check(cluster, namespace, model)))).flat();
}

async function ofObjects(cluster: TestCluster, namespace: string, model: Model) {
  const wanted = objectsOf(model);
  const lists = await Promise.all(Object.keys(KINDS).map((kind) => cluster.list(kind, namespace)));
  const live = new Map(lists.flat().map((object) => [keyOf(object), object]));
  const found = [...live]
    .filter(([key, { kind }]) => !wanted.has(key) && kind !== 'PersistentVolumeClaim')
    .map(([key]) => `${key} is leaked`);
  for (const [key, { object, release }] of wanted) {
    const marks = live.get(key)?.metadata.annotations ?? {};
    const owners = [marks['meta.helm.sh/release-name'], marks['fermata/fleet']];
    if (!contains(live.get(key), object)) found.push(`${key} ${live.has(key) ? 'differs' : 'is missing'}`);
    else if (!isDeepStrictEqual(owners, release ? [release, undefined] : [undefined, namespace]))
      found.push(`${key} is marked for ${owners.join(' ').trim()}, not for ${release ?? 'config'}`);
  }
  return found;
}

async function ofRecords(cluster: TestCluster, namespace: string, model: Model) {
  const releases = releasesOf(model);
  const recorded = (await cluster.list('Secret', namespace)).map(({ metadata }) => metadata.labels.name);
  const found = [...new Set(recorded)]
    .filter((name) => !releases.some((release) => release.name === name))
    .map((name) => `the release ${name} is leaked`);
  for (const release of releases) {
    const history = await cluster.helmHistory(namespace, release.name);
    const [latest, values] = [history.at(-1), valuesOf(model, release)];
    const statuses = history.map(({ status }) => status).join(' ');
    const listed = parseAllDocuments(latest?.manifest ?? '').flatMap((document) => document.toJS() ?? []);
    if (!/^((superseded|failed) )*deployed$/.test(statuses))
      found.push(`the revisions of ${release.name} are: ${statuses}`);
    else if (!isDeepStrictEqual(latest?.values, values)) found.push(`${release.name} has other values`);
    else if (!isDeepStrictEqual(listed.map(keyOf).sort(), values.objects.map(keyOf).sort()))
      found.push(`the manifest of ${release.name} lists ${listed.map(keyOf).join(', ')}`);
  }
  return found;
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
