import { posix } from 'node:path';

import { groupBy, someOf } from '../../collections.ts';
import { HELM_RELEASE } from '../../decide/takeover/tool-marks.ts';
import { tierOf } from '../../fleet/kinds.ts';
import { idOf as objectIdOf, keyOf, kindOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { Problems, refuse } from '../../fleet/problem.ts';
import { objectsAt, sameJson, textAt, toJson, valueAt, type Json, type JsonObject } from '../../json.ts';
import { idOfRelease, type Cluster, type Config, type Model, type Release, type Unit } from '../model.ts';
import { gitSource, loginFor } from '../read/charts.ts';
import { configOf } from '../read/config.ts';
import { placeIn, type Document } from '../read/files.ts';
import { patchesOf } from '../read/patches.ts';
import type { Reading } from '../read/reading.ts';
import { filesWith, outermost } from '../read/survey.ts';
import { referencesIn } from '../references.ts';
import { findHomes, type Home } from './clusters.ts';
import { convertRelease, identityOf } from './helm-release.ts';
import { followKustomizations, idOf, type Applied } from './kustomizations.ts';
import type { Objects } from './sources.ts';
import { readAsYaml, substituted } from './substitution.ts';

const READ =
  'path sourceRef dependsOn prune wait healthChecks timeout targetNamespace namePrefix nameSuffix patches images components ignoreMissingComponents commonMetadata postBuild decryption suspend serviceAccountName'.split(
    ' ',
  );
/** These have done their work once the import has read them. */
const READ_KINDS = /\.(source|kustomize|helm)\.toolkit\.fluxcd\.io$|^ArtifactGenerator\./;

/** `homes` are the clusters' folders, if the user has named them. */
export async function readFlux(reading: Reading, homes: readonly Home[]): Promise<Model> {
  const { repository, findings } = reading;
  const { manifests } = await filesWith(reading, /\.toolkit\.fluxcd\.io\/v/);
  const starts = homes.length > 0 ? homes : manifests.length > 0 ? await findHomes(reading, manifests) : [];
  const marks = new Map<Home, string[]>();
  for (const home of homes.length > 0 ? [] : starts) {
    const inside = await repository.files.under(home.folder, () => false);
    const own = inside.filter((path) => /^kustomization\.ya?ml$/.test(posix.basename(path)));
    marks.set(home, own.length > 0 ? own : inside.filter((path) => manifests.includes(path)));
  }
  const explored = await outermost(
    reading,
    starts,
    (home) => marks.get(home) ?? [],
    async (home, own) => {
      const { applied, objects } = await followKustomizations(own, home.folder);
      const builds = applied.flatMap(({ built, failed }) => built ?? failed ?? []);
      const read = builds.flatMap((one) => [...one.read].map(one.files.originOf));
      return { value: await convertCluster(own, home, applied, objects), read: new Set(read) };
    },
  );

  // What a Kustomization that could not be read applies is not known.
  const isUnused = explored.every(({ value }) => value.isWhole);
  for (const path of manifests.filter((one) => !explored.some(({ read }) => read.has(one)))) {
    const documents = await new Problems().settle(repository.files.documents(path));
    for (const { object, place } of documents?.filter(definesRelease) ?? []) {
      findings.note(
        place,
        'no Kustomization that was read applies this HelmRelease',
        'If a cluster has it, mend any problem above, or name its folder with --cluster NAME=FOLDER.',
      );
      findings.unconverted.push({ id: idOfRelease(identityOf(object)), place, isUnused });
    }
  }
  const found = explored.map(({ value }) => value).filter(({ units }) => units.length > 0);
  return { clusters: found.map(({ cluster }) => cluster), units: found.flatMap(({ units }) => units) };
}

async function convertCluster(
  reading: Reading,
  { name }: Home,
  applied: readonly Applied[],
  objects: Objects,
): Promise<{ cluster: Cluster; units: Unit[]; isWhole: boolean }> {
  const { findings } = reading;
  const vars = clusterVariables(applied);
  const inlined = new Set<string>();
  const parts = [];
  for (const one of applied) {
    const [releases, others] = [[] as Release[], [] as Document[]];
    for (const raw of one.built?.documents ?? []) {
      const put = (kept?: JsonObject): KubeObject => substituted(raw.object, one.variables, raw.place, kept);
      if (kindOf(raw.object) !== HELM_RELEASE) {
        const object =
          isForFermata(reading, raw) && (await findings.attempt(() => withIdentityOf(put(), put(vars))));
        if (object) others.push(sameJson(object, raw.object) ? raw : { ...raw, object });
        continue;
      }
      const plain = new Problems().attempt(put);
      const subject = { id: idOfRelease(identityOf(plain ?? raw.object)), place: raw.place, cluster: name };
      const converted = await findings.attempt(() => {
        const spec = { ...(put().spec as JsonObject), values: valueAt(put(vars), 'spec', 'values') };
        return convertRelease(findings, { ...raw, object: { ...put(), spec } }, objects);
      }, subject);
      if (!converted) continue;
      releases.push(converted.release);
      others.push(...converted.copies);
      for (const { object } of converted.inlined) inlined.add(keyOf(object));
    }
    for (const { object, place } of one.failed?.documents.filter(definesRelease) ?? [])
      findings.unconverted.push({ id: idOfRelease(identityOf(object)), place, cluster: name });
    parts.push({ one, releases, others });
  }

  // A ConfigMap whose values are now in a file goes, unless something else names it.
  const mentions = toJson(
    parts.map(({ releases, others }) => [
      releases.map(({ values, overrides, fields }) => [values, overrides, fields]),
      others.map(({ object }) => (inlined.has(keyOf(object)) ? null : object)),
    ]),
  );
  const isSpent = ({ object }: Document): boolean =>
    inlined.has(keyOf(object)) && !mentions.includes(JSON.stringify(object.metadata.name));
  const units: Unit[] = [];
  for (const { one, releases, others } of parts) {
    for (const { place } of others.filter(isSpent))
      findings.note(
        place,
        'a ConfigMap of values is now a values file',
        'Delete the ConfigMap from the cluster once you no longer need the way back.',
      );
    const documents = others.filter((document) => !isSpent(document));
    units.push(await unitOf(reading, name, one, applied, { releases, documents }));
  }
  const used = reportUnknownVariables(reading, name, units, applied, vars);
  const isEmpty = units.every(({ releases, config }) => releases.length + config.length === 0);
  return {
    cluster: { name, vars: Object.fromEntries(Object.entries(vars).filter(([key]) => used.has(key))) },
    units: isEmpty ? [] : units,
    isWhole: applied.every(({ built, remote }) => built ?? remote),
  };
}

/** A patch for a HelmRelease has its kind too. */
function definesRelease({ object }: Document): boolean {
  const chart = valueAt(object, 'spec', 'chart', 'spec', 'sourceRef') ?? valueAt(object, 'spec', 'chartRef');
  return kindOf(object) === HELM_RELEASE && chart !== undefined;
}

/** Objects are told apart by name and namespace, so those hold no reference that can be avoided. */
function withIdentityOf({ metadata: { name, namespace } }: KubeObject, object: KubeObject): KubeObject {
  return { ...object, metadata: { ...object.metadata, name, namespace } };
}

/** The variables that have one value on the whole cluster, and that mean the same as a value and as text. */
function clusterVariables(applied: readonly Applied[]): JsonObject {
  const all = groupBy(
    applied.flatMap(({ variables }) => [...variables.values]),
    ([name]) => name,
  );
  const entries = [...all].flatMap(([name, [[, text], ...others]]): [string, Json][] => {
    if (!text || referencesIn(text).length > 0 || others.some(([, other]) => other !== text)) return [];
    const value = readAsYaml(text);
    return typeof value !== 'object' && String(value) === text ? [[name, value]] : [];
  });
  return Object.fromEntries(entries);
}

/** Flux itself is left out, and so are the objects that only it understands. */
function isForFermata({ findings }: Reading, { object, place }: Document): boolean {
  if (READ_KINDS.test(kindOf(object))) return false;
  const { labels = {} } = object.metadata;
  if (
    labels['app.kubernetes.io/part-of'] === 'flux' &&
    labels['app.kubernetes.io/instance'] === 'flux-system'
  ) {
    findings.note(
      { file: place.file, line: 1 },
      "Flux's own controllers are left out",
      'Remove them with flux uninstall once you no longer need the way back.',
    );
  } else if (object.kind === 'ResourceSet' && object.apiVersion.includes('fluxcd')) {
    findings.problem(
      place,
      `${nameOf(object)} makes objects from templates`,
      'Write out what it makes, with flux-operator build, and import again.',
    );
  } else if (/fluxcd\.(controlplane\.)?io\//.test(object.apiVersion)) {
    findings.note(
      place,
      `Flux's ${object.kind} objects are left out`,
      'They configure Flux, and deploy nothing.',
    );
  } else return true;
  return false;
}

async function unitOf(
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

/** What uses a variable that git does not tell is written with a reference to it. Gives the names of all that are used. */
function reportUnknownVariables(
  { findings }: Reading,
  cluster: string,
  units: readonly Unit[],
  applied: readonly Applied[],
  vars: JsonObject,
): Set<string> {
  const used = new Set<string>();
  for (const [index, { releases, config }] of units.entries()) {
    const { unseen, values } = applied[index]?.variables ?? {};
    const items = [
      ...releases.map((one) => ({
        place: one.place,
        id: idOfRelease(one),
        json: [
          one.name,
          one.namespace,
          one.values,
          one.overrides ?? {},
          one.fields,
          one.chart.type === 'remote' && one.chart.fields,
        ],
      })),
      ...config.map((one) => ({
        place: one.place,
        id: undefined,
        json: [one.fields, one.type === 'object' && one.object],
      })),
    ];
    for (const { place, id, json } of items) {
      const names = referencesIn(json).map((path) => path.slice('vars.'.length));
      for (const name of names) used.add(name);
      const unknown = names.filter((name) => !Object.hasOwn(vars, name));
      if (unknown.length === 0) continue;
      const why = unknown.some((name) => values?.get(name) === null)
        ? 'which git has only encrypted'
        : `which may come from ${unseen ?? 'an object'} in the cluster`;
      findings.problem(
        place,
        `${id ?? 'it'} uses ${someOf(unknown)}, ${why}`,
        "Set that in the Cluster's vars. If it is a secret, move what uses it to an encrypted file.",
      );
      if (id !== undefined) findings.unconverted.push({ id, place, cluster });
    }
  }
  return used;
}
