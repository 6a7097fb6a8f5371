import { posix } from 'node:path';

import { EXACT_VERSION } from '../../fleet/fields.ts';
import type { KubeObject } from '../../fleet/objects.ts';
import { refuse } from '../../fleet/problem.ts';
import { releaseNameOf } from '../../flux/state.ts';
import { objectsAt, textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Findings } from '../findings.ts';
import { idOfRelease, type Chart, type Release } from '../model.ts';
import { gitChart, localChart, ociChart, remoteChart } from '../read/charts.ts';
import { placeIn, type Document } from '../read/files.ts';
import { ignoredFields, patchesOf } from '../read/patches.ts';
import { Values } from '../read/values.ts';
import { accessTo, type Objects } from './sources.ts';
import { valuesOf, type FluxValues } from './values.ts';

const READ =
  'chart chartRef releaseName targetNamespace storageNamespace dependsOn timeout suspend driftDetection install upgrade test valuesFrom values postRenderers serviceAccountName'.split(
    ' ',
  );
const READ_OF_ACTIONS = ['timeout', 'disableWait', 'crds', 'skipCRDs', 'createNamespace', 'serverSideApply'];
/** Each of these changes what is deployed. */
const REFUSED = [
  [
    ['kubeConfig'],
    'it is for another cluster',
    "Add a Cluster for that one, and list the release in that cluster's profile.",
  ],
  [
    ['commonMetadata'],
    'it has commonMetadata',
    'Set the labels through the values, or with a patch for each kind.',
  ],
  [
    ['install', 'disableHooks'],
    'it runs no hooks',
    'Turn them off in the values, or remove each with a patch.',
  ],
  [
    ['upgrade', 'disableHooks'],
    'it runs no hooks',
    'Turn them off in the values, or remove each with a patch.',
  ],
  [
    ['upgrade', 'preserveValues'],
    'it keeps the values of earlier revisions',
    'Write them all in git, from helm get values.',
  ],
] as const;

export function identityOf(object: KubeObject): Pick<Release, 'namespace' | 'name'> {
  return {
    namespace: textAt(object, 'spec', 'targetNamespace') || (object.metadata.namespace ?? ''),
    name: releaseNameOf(object),
  };
}

/** `document` has its variables put in, but for those in its values that stay references. */
export async function convertRelease(
  findings: Findings,
  document: Document,
  objects: Objects,
): Promise<{ release: Release } & Pick<FluxValues, 'inlined' | 'copies'>> {
  const { object, place } = document;
  const at = (...path: string[]): Json | undefined => valueAt(object, 'spec', ...path);
  for (const [path, message, fix] of REFUSED)
    if (at(...path)) refuse(placeIn(document, 'spec', ...path), message, fix);
  findings.noteOtherFields(
    object.spec,
    READ,
    (field) => placeIn(document, 'spec', field),
    "a HelmRelease's ",
  );
  for (const action of ['install', 'upgrade'])
    findings.noteOtherFields(
      at(action),
      READ_OF_ACTIONS,
      (field) => placeIn(document, 'spec', action, field),
      `a HelmRelease's ${action}.`,
    );
  if (at('serviceAccountName'))
    findings.note(
      placeIn(document, 'spec', 'serviceAccountName'),
      'serviceAccountName is left out',
      'Fermata applies everything with its own rights.',
    );

  const identity = identityOf(object);
  const own = new Values();
  const chart = await chartOf(findings, document, objects, own);
  const { valuesFrom, inlined, copies, ...values } = valuesOf(
    findings,
    document,
    objects,
    identity.namespace,
    own,
  );
  const dependsOn = objectsAt(object, 'spec', 'dependsOn').map((entry) => {
    const other = objects.get({ ...entry, kind: 'HelmRelease' }, document);
    return idOfRelease(
      other
        ? identityOf(other.object)
        : {
            namespace: textAt(entry, 'namespace') ?? object.metadata.namespace ?? '',
            name: textAt(entry, 'name') ?? '',
          },
    );
  });
  const patches = objectsAt(object, 'spec', 'postRenderers').flatMap(({ kustomize }, index) => {
    const where = (...path: PropertyKey[]): typeof place =>
      placeIn(document, 'spec', 'postRenderers', index, 'kustomize', ...path);
    if (objectsAt(kustomize, 'images').length > 0)
      refuse(
        where('images'),
        'it changes images after rendering',
        'Set the image in the values, or with a merge patch for its container.',
      );
    return [
      ...objectsAt(kustomize, 'patches'),
      ...objectsAt(kustomize, 'patchesStrategicMerge').map((patch) => ({ patch: JSON.stringify(patch) })),
      ...objectsAt(kustomize, 'patchesJson6902').map(({ target, patch }) => ({
        target,
        patch: JSON.stringify(patch),
      })),
    ].flatMap((patch, step) => patchesOf(patch, where('patches', step)));
  });
  const fields = { valuesFrom, patches, ...settingsOf(findings, document) };
  return { release: { ...identity, place, chart, ...values, dependsOn, fields }, inlined, copies };
}

function settingsOf(findings: Findings, document: Document): JsonObject {
  const at = (...path: string[]): Json | undefined => valueAt(document.object, 'spec', ...path);
  const mode = textAt(at('driftDetection'), 'mode');
  const place = placeIn(document, 'spec', 'driftDetection');
  const rules = objectsAt(at('driftDetection'), 'ignore');
  const isSayable = rules.every(
    (rule) => textAt(rule, 'target', 'kind') && !/[*+?[]/.test(textAt(rule, 'target', 'name') ?? ''),
  );
  if (!isSayable)
    findings.note(
      place,
      'drift is only reported, since a rule names no single kind',
      'Write it under drift.ignore, and remove drift.mode.',
    );
  const skipsCrds = at('install', 'crds') === 'Skip' || at('install', 'skipCRDs') === true;
  return {
    crds: at('upgrade', 'crds') === 'CreateReplace' ? undefined : skipsCrds ? 'skip' : 'create',
    wait: at('upgrade', 'disableWait') === true || at('install', 'disableWait') === true ? false : undefined,
    timeout: at('upgrade', 'timeout') ?? at('timeout') ?? at('install', 'timeout'),
    serverSide:
      at('upgrade', 'serverSideApply') === 'disabled' || at('install', 'serverSideApply') === false
        ? false
        : undefined,
    test: (at('test', 'enable') === true && at('test', 'ignoreFailures') !== true) || undefined,
    suspend: at('suspend') === true || undefined,
    drift: {
      mode: mode === 'disabled' ? 'ignore' : mode === 'warn' || !isSayable ? 'report' : undefined,
      ignore: isSayable ? ignoredFields(rules, place) : undefined,
    },
  };
}

/** Adds the chart's own `valuesFiles` to `values`. */
async function chartOf(
  findings: Findings,
  release: Document,
  objects: Objects,
  values: Values,
): Promise<Chart> {
  const chartRef = valueAt(release.object, 'spec', 'chartRef');
  const place = placeIn(release, 'spec', chartRef ? 'chartRef' : 'chart');
  const named = chartRef ? objects.require(chartRef, release, place) : undefined;
  const noteSignature = (holder: Document, ...path: string[]): void => {
    if (valueAt(holder.object, ...path, 'verify'))
      findings.note(
        placeIn(holder, ...path, 'verify'),
        "a chart's signature is no longer checked",
        'If it is signed with a key, name that under registries, as cosign.',
      );
  };
  if (named?.object.kind === 'OCIRepository') {
    noteSignature(named, 'spec');
    return chartInRegistry(findings, named);
  }
  if (named?.object.kind === 'ArtifactGenerator') {
    const located = await objects.locate(chartRef, release, '.', place);
    const [top] =
      located.type === 'own'
        ? (await located.files.under('.')).filter((path) => /^([^/]+\/)?Chart\.yaml$/.test(path))
        : [];
    if (located.type === 'own') return localChart(located.files, posix.dirname(top ?? 'Chart.yaml'), place);
  }

  const [holder, path] = named ? [named, ['spec']] : [release, ['spec', 'chart', 'spec']];
  noteSignature(holder, ...path);
  const spec = valueAt(holder.object, ...path);
  const [name, sourceRef, valuesFiles] = [
    textAt(spec, 'chart'),
    valueAt(spec, 'sourceRef'),
    [valueAt(spec, 'valuesFiles') ?? valueAt(spec, 'valuesFile') ?? []].flat(),
  ];
  if (name === undefined) refuse(place, 'it names no chart', 'Give it chart or chartRef, and import again.');
  const located =
    textAt(sourceRef, 'kind') === 'HelmRepository'
      ? undefined
      : await objects.locate(sourceRef, holder, name, place);
  if (located?.type === 'own') {
    const top = located.path.slice(0, located.path.length - posix.normalize(name).replace(/\/$/, '').length);
    for (const file of valuesFiles
      .filter((one) => typeof one === 'string')
      .map((one) => posix.join(top, one))) {
      if (valueAt(spec, 'ignoreMissingValuesFiles') !== true || (await located.files.find(file)))
        await values.addFile(located.files, file, place);
    }
    return localChart(located.files, located.path, place);
  }
  if (
    valuesFiles.some(
      (file) =>
        typeof file === 'string' && !/^values\.yaml$/.test(posix.relative(located ? name : '.', file)),
    )
  )
    refuse(
      place,
      'it takes valuesFiles from a chart that is not in this repository',
      'Copy those values into the HelmRelease, and import again.',
    );
  if (located) return gitChart(located.git, located.ref, name, located.access);
  const repository = objects.require(sourceRef, holder, place);
  noteProvider(findings, repository);
  const version = valueAt(spec, 'version');
  return remoteChart(
    textAt(repository.object, 'spec', 'url') ?? '',
    name,
    typeof version === 'object' ? undefined : version?.toString(),
    accessTo(repository),
  );
}

function chartInRegistry(findings: Findings, source: Document): Chart {
  const at = (...path: string[]): string | undefined => textAt(source.object, 'spec', ...path);
  const [digest, tag] = [at('ref', 'digest'), at('ref', 'tag')];
  const version = digest ? tag : (at('ref', 'semver') ?? tag);
  if (
    (digest ?? !at('ref', 'semver')) &&
    !EXACT_VERSION.test(tag?.replace('_', '+').replace(/\ue0f0.*\ue0f1/, '1') ?? '')
  )
    refuse(
      placeIn(source, 'spec', 'ref'),
      `its source has the tag ${tag ?? 'latest'}, which is no version`,
      "Give it the chart's version as its tag, and import again.",
    );
  if (at('ref', 'semverFilter'))
    refuse(
      placeIn(source, 'spec', 'ref'),
      'its source has a semverFilter',
      'Give it a range or a tag alone, and import again.',
    );
  if (valueAt(source.object, 'spec', 'layerSelector'))
    findings.noteOtherFields(
      { layerSelector: true },
      [],
      (field) => placeIn(source, 'spec', field),
      "an OCIRepository's ",
    );
  noteProvider(findings, source);
  const chart = ociChart(at('url') ?? '', version, accessTo(source));
  return chart.type === 'remote' ? { ...chart, fields: { ...chart.fields, digest } } : chart;
}

function noteProvider(findings: Findings, source: Document): void {
  const provider = textAt(source.object, 'spec', 'provider') ?? 'generic';
  if (provider !== 'generic')
    findings.note(
      placeIn(source, 'spec', 'provider'),
      `Flux logs in to a registry through ${provider}`,
      'Add it under registries, with ecr: true or a secret.',
    );
}
