import { posix } from 'node:path';

import { sortedBy } from '../../collections.ts';
import { annotationOf } from '../../decide/marks.ts';
import { isBuiltIn } from '../../fleet/kinds.ts';
import { idOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { objectsAt, textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import { idOfRelease, type Chart, type Config, type Release } from '../model.ts';
import { build, readPlain } from '../read/build.ts';
import { gitChart, gitSource, localChart, loginFor, ociChart, remoteChart } from '../read/charts.ts';
import { configOf } from '../read/config.ts';
import { dataOf } from '../read/data.ts';
import { documentsIn, placeIn, type Document, type Files } from '../read/files.ts';
import { ignoredFields, patchesOf } from '../read/patches.ts';
import type { Reading } from '../read/reading.ts';
import { IS_YAML } from '../read/survey.ts';
import { Values } from '../read/values.ts';
import { referencesIn, spell } from '../references.ts';
import { NeedsCluster, type Instantiate } from './templates.ts';

const READ =
  'clusterSelector clusterRefs tier dependsOn policyRefs helmCharts kustomizationRefs patches driftExclusions stopMatchingBehavior syncMode templateResourceRefs'.split(
    ' ',
  );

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

export async function contentOf(reading: ProfileReading): Promise<{ releases: Release[]; config: Config[] }> {
  const { findings, profile, clusters } = reading;
  const { spec } = profile.object;
  const at = (...path: PropertyKey[]): Place => placeIn(profile, 'spec', ...path);
  findings.noteOtherFields(
    spec,
    [...READ, 'patchesFrom', 'extraLabels', 'extraAnnotations', 'setRefs'],
    at,
    "a profile's ",
  );
  if (textAt(spec, 'syncMode') === 'OneTime')
    findings.note(
      at('syncMode'),
      'what Sveltos deployed once now follows each commit',
      'To hold a release as it is, give it suspend: true.',
    );
  const shared = async (): Promise<JsonObject> => {
    const unsupported = ['patchesFrom', 'extraLabels', 'extraAnnotations', 'setRefs'].find((field) =>
      valueAt(spec, field),
    );
    if (unsupported !== undefined)
      refuse(
        at(unsupported),
        `its profile has ${unsupported}`,
        unsupported === 'setRefs'
          ? 'Select the clusters by label, and import again.'
          : 'Write that under patches, and import again.',
      );
    const patches: JsonObject[] = [];
    for (const [index, entry] of objectsAt(spec, 'patches').entries())
      patches.push(
        ...patchesOf(
          { ...entry, patch: await reading.instantiate(textAt(entry, 'patch') ?? '', at('patches', index)) },
          at('patches', index),
        ),
      );
    const mode = textAt(spec, 'syncMode') === 'ContinuousWithDriftDetection' ? undefined : 'report';
    const onRemove = textAt(spec, 'stopMatchingBehavior') === 'LeavePolicies' ? 'keep' : undefined;
    return {
      patches,
      onRemove,
      drift: { mode, ignore: ignoredFields(objectsAt(spec, 'driftExclusions'), at('driftExclusions')) },
    };
  };

  const releases: Release[] = [];
  for (const [index, entry] of objectsAt(spec, 'helmCharts').entries()) {
    const place = at('helmCharts', index);
    if (entry.helmChartAction === 'Uninstall') {
      findings.note(
        place,
        'a chart that Sveltos uninstalls is left out',
        'A release that git does not list is not installed.',
      );
      continue;
    }
    const id = `${textAt(entry, 'releaseNamespace') ?? ''}/${textAt(entry, 'releaseName') ?? ''}`;
    const release = await findings.attempt(async () => releaseOf(reading, entry, place, await shared()), {
      id,
      place,
      cluster: clusters[0],
    });
    if (!release) findings.unconverted.push(...clusters.slice(1).map((cluster) => ({ id, place, cluster })));
    // Sveltos installs a profile's charts one after another.
    if (release) releases.push({ ...release, dependsOn: releases.slice(-1).map(idOfRelease) });
  }
  const config: Config[] = [];
  for (const field of ['policyRefs', 'kustomizationRefs']) {
    for (const [index, entry] of objectsAt(spec, field).entries()) {
      const read = async (): Promise<Config[]> =>
        policyOf(
          reading,
          entry,
          at(field, index),
          { adopt: ['*'], wait: false, namespace: 'default', ...(await shared()) },
          field === 'kustomizationRefs',
        );
      config.push(...((await findings.attempt(read)) ?? []));
    }
  }
  // Sveltos tries an object again until a chart has brought its kind.
  const isCustom = (one: Config): boolean =>
    one.type === 'object' &&
    !isBuiltIn(idOf(one.object)) &&
    !one.object.apiVersion.startsWith('external-secrets.io/');
  return {
    releases,
    config: config.map((one) => (isCustom(one) ? { ...one, after: releases.map(idOfRelease) } : one)),
  };
}

async function releaseOf(
  reading: ProfileReading,
  entry: JsonObject,
  place: Place,
  shared: JsonObject,
): Promise<Release> {
  const text = (field: string): Promise<string> =>
    reading.instantiate(typeof entry[field] === 'object' ? '' : String(entry[field] ?? ''), place);
  const { options } = entry;
  if (
    [[], ['installOptions'], ['upgradeOptions']].some(
      (path) => valueAt(options, ...path, 'disableHooks') === true,
    )
  )
    refuse(place, 'it runs no hooks', 'Turn them off in the values, or remove each with a patch.');
  reading.findings.noteOtherFields(
    options,
    ['skipCRDs', 'timeout', 'wait', 'runTests'],
    () => place,
    "a chart's options.",
  );
  if (entry.signatureVerification ?? entry.provenanceVerification)
    reading.findings.note(
      place,
      "a chart's signature is no longer checked",
      'If it is signed with a key, name that under registries, as cosign.',
    );

  const values = new Values();
  values.addText(await text('values'), place);
  const sources = [];
  for (const from of objectsAt(entry, 'valuesFrom')) sources.push(await referenced(reading, from, place));
  // Templates come last, whatever their place in the list.
  for (const source of sortedBy(
    sources.filter((one) => one !== undefined),
    (one) => String(isTemplate(one)),
  )) {
    if (source.object.kind === 'Secret')
      refuse(
        place,
        `it takes values from ${nameOf(source.object)} on the management cluster`,
        'Put them in a values file, encrypt that with sops, and list it under valuesFiles.',
      );
    for (const one of await textsOf(reading, source)) values.addText(one, source.place);
  }
  const crds =
    valueAt(options, 'skipCRDs') === true
      ? 'skip'
      : valueAt(options, 'upgradeOptions', 'upgradeCRDs') === true
        ? undefined
        : 'create';
  const fields = {
    ...shared,
    crds,
    timeout: valueAt(options, 'timeout'),
    wait: valueAt(options, 'wait') === false ? false : undefined,
    test: valueAt(options, 'runTests') === true || undefined,
  };
  const chart = await chartOf(reading, entry, text, place);
  return {
    name: await text('releaseName'),
    namespace: await text('releaseNamespace'),
    place,
    chart,
    ...values.result,
    dependsOn: [],
    fields,
  };
}

async function chartOf(
  reading: ProfileReading,
  entry: JsonObject,
  text: (field: string) => Promise<string>,
  place: Place,
): Promise<Chart> {
  const [url, alias, written, version] = [
    await text('repositoryURL'),
    await text('repositoryName'),
    await text('chartName'),
    await text('chartVersion'),
  ];
  const [, kind, namespace, name, path = '.'] =
    /^(gitrepository|ocirepository|bucket):\/\/([^/]+)\/([^/]+)\/?(.+)?/i.exec(url) ?? [];
  if (kind !== undefined) {
    const source = await inGit(
      reading,
      { kind: /^git/i.test(kind) ? 'GitRepository' : kind, namespace, name },
      path,
      place,
    );
    return 'files' in source ? localChart(source.files, path, place) : gitChart(source.git, source.ref, path);
  }
  const config = entry.registryCredentialsConfig;
  const access = {
    secret: textAt(config, 'credentials', 'name'),
    plainHttp: valueAt(config, 'plainHTTP') === true,
  };
  const chart = written.startsWith(`${alias}/`) ? written.slice(alias.length + 1) : written;
  if (chart.startsWith('oci://')) return ociChart(chart, version, access);
  return remoteChart(url, chart, version, access);
}

async function policyOf(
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

async function inGit(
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
async function referenced(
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

function isTemplate({ object }: Document): boolean {
  return annotationOf(object, 'projectsveltos.io/template') !== undefined;
}

async function textsOf({ instantiate }: ProfileReading, source: Document): Promise<string[]> {
  if (annotationOf(source.object, 'projectsveltos.io/lua') !== undefined)
    refuse(source.place, 'is a Lua script', 'Commit what it gives, and list that under config.');
  const texts: string[] = [];
  for (const [, text] of sortedBy(dataOf(source.object), ([key]) => key))
    texts.push(isTemplate(source) ? await instantiate(text, source.place) : text);
  return texts;
}
