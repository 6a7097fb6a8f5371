import { isDeepStrictEqual } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { parseAllDocuments } from 'yaml';
import { releasesOf, type Model } from './model.ts';
import { objectsOf, valuesOf } from './repository.ts';

// How the objects and Helm's records in a fleet's namespace compare with a commit.

export const keyOf = ({ kind, metadata }: any) => `${kind}/${metadata.name}`;
const contains = (live: any, wanted: any): boolean =>
  typeof wanted === 'object'
    ? Object.entries(wanted).every(([name, value]) => contains(live?.[name], value))
    : live === wanted;

export const recordIn = ({ data }: any) =>
  JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')).toString());

export function objectDifferences(objects: readonly any[], fleet: string, model: Model): string[] {
  const wanted = objectsOf(model);
  const live = new Map(objects.map((object) => [keyOf(object), object]));
  const found = [...live]
    .filter(([key, { kind }]) => !wanted.has(key) && (kind === 'ConfigMap' || kind === 'Deployment'))
    .map(([key]) => `${key} is leaked`);
  for (const [key, { object, release }] of wanted) {
    const marks = live.get(key)?.metadata.annotations ?? {};
    const owners = [marks['meta.helm.sh/release-name'], marks['fermata/fleet']];
    if (!contains(live.get(key), object)) found.push(`${key} ${live.has(key) ? 'differs' : 'is missing'}`);
    else if (!isDeepStrictEqual(owners, release ? [release, undefined] : [undefined, fleet]))
      found.push(`${key} is marked for ${owners.join(' ').trim()}, not for ${release ?? 'config'}`);
  }
  return found;
}

export function recordDifferences(objects: readonly any[], model: Model): string[] {
  const releases = releasesOf(model);
  const secrets = objects.filter(({ kind }) => kind === 'Secret');
  const found = [...new Set(secrets.map(({ metadata }) => metadata.labels.name))]
    .filter((name) => !releases.some((release) => release.name === name))
    .map((name) => `the release ${name} is leaked`);
  for (const release of releases) {
    const history = secrets
      .filter(({ metadata }) => metadata.labels.name === release.name)
      .sort((a, b) => a.metadata.labels.version - b.metadata.labels.version);
    const statuses = history.map(({ metadata }) => metadata.labels.status).join(' ');
    if (!/^((superseded|failed) )*deployed$/.test(statuses)) {
      found.push(`the revisions of ${release.name} are: ${statuses}`);
      continue;
    }
    const [latest, values] = [recordIn(history.at(-1)), valuesOf(model, release)];
    const listed = parseAllDocuments(latest.manifest).flatMap((document) => document.toJS() ?? []);
    if (!isDeepStrictEqual(latest.config, values)) found.push(`${release.name} has other values`);
    else if (!isDeepStrictEqual(listed.map(keyOf).sort(), values.objects.map(keyOf).sort()))
      found.push(`the manifest of ${release.name} lists ${listed.map(keyOf).join(', ')}`);
  }
  return found;
}
