import type { KubeObject } from '../../fleet/objects.ts';
import { refuse } from '../../fleet/problem.ts';
import { releaseNameOf } from '../../flux/state.ts';
import { objectsAt, textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Findings } from '../findings.ts';
import { idOfRelease, type Release } from '../model.ts';
import { placeIn, type Document } from '../read/files.ts';
import { ignoredFields, patchesOf } from '../read/patches.ts';
import { Values } from '../read/values.ts';
import { chartOf } from './chart.ts';
import type { Objects } from './sources.ts';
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
