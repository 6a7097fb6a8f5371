import { sortedBy } from '../../collections.ts';
import { annotationOf } from '../../decide/marks.ts';
import { nameOf, type KubeObject } from '../../fleet/objects.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import { dataOf } from '../read/data.ts';
import { type Document, type Files } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { referencesIn, spell } from '../references.ts';
import { NeedsCluster, type Instantiate } from './templates.ts';

/** What it takes to read one profile, for all its clusters or for one. */
export interface ProfileReading extends Reading {
  readonly profile: Document;
  /** All that the management cluster has, as far as git shows. */
  readonly objects: readonly Document[];
  readonly instantiate: Instantiate;
  readonly cluster: KubeObject | undefined;
  /** The names of the clusters that it is read for. */
  readonly clusters: readonly string[];
}

export async function inGit(
  reading: ProfileReading,
  reference: JsonObject,
  path: string,
  place: Place,
): Promise<{ files: Files } | { git: string; ref: string | undefined }> {
  if (reference.kind !== 'GitRepository')
    refuse(
      place,
      `takes its files from a ${textAt(reference, 'kind') ?? 'source'}, which Fermata does not read`,
      'Put them in git or at an address, and list that.',
    );
  const source = await referenced(reading, { ...reference, optional: false }, place);
  if (source && isTemplate(source))
    refuse(
      place,
      'its files are templates',
      'Write ${cluster.…} references in them, and list them under config.',
    );
  const spec = source?.object.spec;
  const [git = '', ref] = [
    textAt(spec, 'url'),
    ['commit', 'tag', 'branch'].map((field) => textAt(spec, 'ref', field)).find(Boolean),
  ];
  return (await reading.repository.isAt(git, path))
    ? { files: await reading.repository.at(ref, place) }
    : { git, ref };
}

/** An object of the management cluster. With no namespace, it is in that of each cluster. */
export async function referenced(
  reading: ProfileReading,
  reference: Json,
  place: Place,
): Promise<Document | undefined> {
  const { objects, profile, cluster, instantiate } = reading;
  const [kind, written = '', given = ''] = ['kind', 'name', 'namespace'].map((field) =>
    textAt(reference, field),
  );
  let name = await instantiate(written, place);
  if (
    (referencesIn(name).length > 0 || !(given || profile.object.metadata.namespace)) &&
    !cluster &&
    reading.clusters.length > 0
  )
    throw new NeedsCluster();
  if (cluster) name = await instantiate(`{{ "" }}${written}`, place);
  const namespace =
    profile.object.kind === 'Profile'
      ? profile.object.metadata.namespace
      : (await instantiate(given, place)) || cluster?.metadata.namespace;
  const found = objects.find(
    ({ object }) =>
      object.kind === kind &&
      object.metadata.name === name &&
      [object.metadata.namespace ?? namespace, undefined].includes(namespace),
  );
  if (found?.sealedIn)
    refuse(
      place,
      `${nameOf(found.object)} is encrypted as a whole`,
      'Put what it holds in files of its own, encrypt those with sops, and list them.',
    );
  if (found ?? valueAt(reference, 'optional') === true) return found;
  return refuse(
    place,
    `needs ${kind ?? ''}/${spell(name)}, which git does not have`,
    'Save it from the management cluster beside this file, and import again.',
  );
}

export function isTemplate({ object }: Document): boolean {
  return annotationOf(object, 'projectsveltos.io/template') !== undefined;
}

export async function textsOf({ instantiate }: ProfileReading, source: Document): Promise<string[]> {
  if (annotationOf(source.object, 'projectsveltos.io/lua') !== undefined)
    refuse(source.place, 'is a Lua script', 'Commit what it gives, and list that under config.');
  const texts: string[] = [];
  for (const [, text] of sortedBy(dataOf(source.object), ([key]) => key))
    texts.push(isTemplate(source) ? await instantiate(text, source.place) : text);
  return texts;
}
