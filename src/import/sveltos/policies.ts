import { posix } from 'node:path';

import { refuse, type Place } from '../../fleet/problem.ts';
import { textAt, valueAt, type JsonObject } from '../../json.ts';
import type { Config } from '../model.ts';
import { build, readPlain } from '../read/build.ts';
import { gitSource, loginFor } from '../read/charts.ts';
import { configOf } from '../read/config.ts';
import { documentsIn } from '../read/files.ts';
import { IS_YAML } from '../read/survey.ts';
import { referencesIn } from '../references.ts';
import { type ProfileReading, inGit, referenced, textsOf } from './references.ts';
import { NeedsCluster } from './templates.ts';

export async function policyOf(
  reading: ProfileReading,
  entry: JsonObject,
  place: Place,
  fields: JsonObject,
  isKustomization: boolean,
): Promise<Config[]> {
  const { findings } = reading;
  if (entry.deploymentType === 'Local')
    refuse(
      place,
      'deploys to the management cluster',
      'Add a Cluster for that, and list the objects in its profile.',
    );
  const url = textAt(entry, 'remoteURL', 'url');
  if (url !== undefined && !isKustomization && !valueAt(entry, 'remoteURL', 'template'))
    return [{ type: 'remote', source: { url }, login: loginFor(url, {}), place, fields }];
  if (
    url ??
    (isKustomization &&
      (entry.kind !== 'GitRepository' || entry.values || entry.valuesFrom || entry.components))
  )
    refuse(
      place,
      'is a template, or a kustomization that is not plainly in git',
      'Commit what it gives, and list that under config.',
    );

  if (entry.kind === 'ConfigMap' || entry.kind === 'Secret') {
    const source = await referenced(reading, entry, place);
    if (!source) return [];
    const documents = (await textsOf(reading, source)).flatMap((text) =>
      documentsIn(text, `${source.place.file} (the data at line ${source.place.line ?? 1})`),
    );
    const placed = documents.map((one) => ({ ...one, place: source.place }));
    if (entry.kind === 'Secret')
      findings.note(
        source.place,
        'the objects of a Secret are now plain files',
        'Encrypt them with sops before you commit.',
      );
    return configOf(findings, undefined, placed, [place, fields]);
  }
  const path = posix.normalize(await reading.instantiate(textAt(entry, 'path') ?? '.', place));
  if (referencesIn(path).length > 0 && !reading.cluster && reading.clusters.length > 0)
    throw new NeedsCluster();
  const source = await inGit(reading, entry, path, place);
  const own = { ...fields, namespace: textAt(entry, 'targetNamespace') ?? fields.namespace };
  if (!('files' in source))
    return [{ type: 'remote', source: gitSource(source.git, source.ref, path), place, fields: own }];
  const { files } = source;
  await files.repo.require(path, place, 'the top of the repository');
  const namespace = textAt(entry, 'targetNamespace');
  const built = isKustomization
    ? await build(
        reading,
        files,
        [path, place],
        namespace ? (written) => ({ ...written, namespace }) : undefined,
      )
    : await readPlain(
        files,
        path,
        (await files.under(path)).filter((file) => IS_YAML.test(file)),
      );
  return configOf(findings, built, built.documents, [place, own]);
}
