import { tierOf } from '../../fleet/kinds.ts';
import { idOf as objectIdOf, nameOf } from '../../fleet/objects.ts';
import { refuse } from '../../fleet/problem.ts';
import { objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import { type Config, type Release, type Unit } from '../model.ts';
import { gitSource, loginFor } from '../read/charts.ts';
import { configOf } from '../read/config.ts';
import { placeIn, type Document } from '../read/files.ts';
import { patchesOf } from '../read/patches.ts';
import type { Reading } from '../read/reading.ts';
import { idOf, type Applied } from './kustomizations.ts';

const READ =
  'path sourceRef dependsOn prune wait healthChecks timeout targetNamespace namePrefix nameSuffix patches images components ignoreMissingComponents commonMetadata postBuild decryption suspend serviceAccountName'.split(
    ' ',
  );
export async function unitOf(
  { findings }: Reading,
  cluster: string,
  one: Applied,
  all: readonly Applied[],
  { releases, documents }: { releases: Release[]; documents: Document[] },
): Promise<Unit> {
  const { kustomization, built, remote } = one;
  const spec = kustomization?.object.spec;
  const place = kustomization?.place ?? { file: built?.folder ?? '.' };
  if (kustomization) {
    const at = (field: string): typeof place => placeIn(kustomization, 'spec', field);
    findings.noteOtherFields(spec, READ, at, "a Kustomization's ");
    if (valueAt(spec, 'suspend') === true)
      findings.note(
        at('suspend'),
        'it is suspended, so the cluster may be behind git',
        'Read fermata takeover --dry-run with care.',
      );
    if (valueAt(spec, 'serviceAccountName'))
      findings.note(
        at('serviceAccountName'),
        'serviceAccountName is left out',
        'Fermata applies everything with its own rights.',
      );
  }
  const onRemove = valueAt(spec, 'prune') === false ? 'keep' : undefined;
  // Config comes before the releases of its profile, and must not wait for what they will bring.
  const waits =
    releases.length === 0 && (valueAt(spec, 'wait') === true || objectsAt(spec, 'healthChecks').length > 0);
  const isInstant =
    !remote && !built?.remotes?.length && documents.every(({ object }) => tierOf(objectIdOf(object)) < 2);
  const ignore = documents.filter(isLeftAlone).map(({ object }) => ({ target: nameOf(object) }));
  const fields = {
    adopt: ['*'],
    wait: waits || isInstant ? undefined : false,
    timeout: waits ? valueAt(spec, 'timeout') : undefined,
    onRemove,
    drift: { ignore },
  };
  const config: Config[] = await configOf(findings, built, documents, [place, fields]);
  if (remote && kustomization)
    config.push(...((await findings.attempt(() => remoteConfig(kustomization, remote, fields))) ?? []));
  if (remote)
    findings.note(
      place,
      'it applies another repository, which was not read',
      'If that has HelmReleases or Kustomizations, import it too, and remove this entry.',
    );

  const namesake = all.some(
    (other) =>
      other !== one && other.kustomization?.object.metadata.name === kustomization?.object.metadata.name,
  );
  const { name = 'cluster', namespace = '' } = kustomization?.object.metadata ?? {};
  return {
    name: namesake ? `${namespace}-${name}` : name,
    id: kustomization && idOf(kustomization.object),
    clusters: [cluster],
    dependsOn: dependenciesOf(one, all),
    releases: releases.map((release) => ({ ...release, fields: { ...release.fields, onRemove } })),
    config,
  };
}

function isLeftAlone({ object }: Document): boolean {
  const setting = (name: string): string | undefined =>
    ({ ...object.metadata.labels, ...object.metadata.annotations })[
      `kustomize.toolkit.fluxcd.io/${name}`
    ]?.toLowerCase();
  return setting('reconcile') === 'disabled' || ['ignore', 'ifnotpresent'].includes(setting('ssa') ?? '');
}

function remoteConfig(
  kustomization: Document,
  { git, ref, access }: NonNullable<Applied['remote']>,
  fields: JsonObject,
): Config[] {
  const {
    object: { spec },
    place,
  } = kustomization;
  const unsupported = ['images', 'components', 'namePrefix', 'nameSuffix'].find((field) =>
    valueAt(spec, field),
  );
  if (unsupported !== undefined)
    refuse(
      placeIn(kustomization, 'spec', unsupported),
      `changes another repository's objects with ${unsupported}`,
      'Write a kustomization that has that repository as its base, and list it under config.',
    );
  const patches = objectsAt(spec, 'patches').flatMap((patch, index) =>
    patchesOf(patch, placeIn(kustomization, 'spec', 'patches', index)),
  );
  const source = gitSource(git, ref, textAt(spec, 'path') ?? '.');
  return [
    {
      type: 'remote',
      source,
      login: loginFor(git, access),
      place,
      fields: { ...fields, namespace: textAt(spec, 'targetNamespace'), patches },
    },
  ];
}

/** A Kustomization comes after what its parent does. One that waits is ready only once those that it applies are. */
function dependenciesOf({ kustomization, parent }: Applied, all: readonly Applied[]): string[] {
  const withChildren = (id: string): string[] => {
    const found = all.find((one) => one.kustomization && idOf(one.kustomization.object) === id);
    const children =
      valueAt(found?.kustomization?.object, 'spec', 'wait') === true
        ? all.filter((one) => one.parent === found)
        : [];
    return [
      id,
      ...children.flatMap((child) =>
        child.kustomization ? withChildren(idOf(child.kustomization.object)) : [],
      ),
    ];
  };
  const own = objectsAt(kustomization?.object, 'spec', 'dependsOn').map(
    (entry) =>
      `${textAt(entry, 'namespace') ?? kustomization?.object.metadata.namespace ?? ''}/${textAt(entry, 'name') ?? ''}`,
  );
  return [...own.flatMap(withChildren), ...(parent ? dependenciesOf(parent, all) : [])];
}
