import { posix } from 'node:path';

import { HELM_RELEASE } from '../../decide/takeover/tool-marks.ts';
import { keyOf, kindOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { Problems } from '../../fleet/problem.ts';
import { sameJson, toJson, valueAt, type JsonObject } from '../../json.ts';
import { idOfRelease, type Cluster, type Model, type Release, type Unit } from '../model.ts';
import type { Document } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { filesWith, outermost } from '../read/survey.ts';
import { findHomes, type Home } from './clusters.ts';
import { convertRelease, identityOf } from './helm-release.ts';
import { followKustomizations, type Applied } from './kustomizations.ts';
import type { Objects } from './sources.ts';
import { substituted } from './substitution.ts';
import { unitOf } from './unit.ts';
import { clusterVariables, reportUnknownVariables } from './variables.ts';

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
