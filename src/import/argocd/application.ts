import { posix } from 'node:path';

import { annotationOf } from '../../decide/marks.ts';
import { nameOf } from '../../fleet/objects.ts';
import { refuse } from '../../fleet/problem.ts';
import { isObject, objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import { parseManifest, sourceOf } from '../../plan/manifest.ts';
import { idOfRelease, type Config, type Release } from '../model.ts';
import { gitSource, isChart, loginFor } from '../read/charts.ts';
import { configOf } from '../read/config.ts';
import { placeIn, type Document } from '../read/files.ts';
import { renderChart } from '../read/go-templates.ts';
import { inflatedReleases } from '../read/inflated-charts.ts';
import type { Reading } from '../read/reading.ts';
import { driftOf } from './drift.ts';
import { releaseIdentity, releaseOf, type Source } from './helm-source.ts';
import { editsKustomization, manifestsOf } from './manifest-source.ts';

export const IS_APPLICATION =
  /^\s*"?kind"?:\s*["']?Application(Set)?["']?,?\s*(#.*)?$|\bkind"?:\s*"?Application(Set)?"?[,}]/m;

/** What one Application deploys. */
export interface Content {
  readonly releases: Release[];
  readonly config: Config[];
  /** The Applications and sets among it. */
  readonly children: Document[];
  readonly read: string[];
}

export function isApplication({ object }: Document): boolean {
  return object.apiVersion.startsWith('argoproj.io/') && /^Application(Set)?$/.test(object.kind);
}

export async function contentOf(
  reading: Reading,
  application: Document,
  cluster: string | undefined,
): Promise<Content> {
  const { findings } = reading;
  const { spec } = application.object;
  const content: Content = { releases: [], config: [], children: [], read: [] };
  const isSingle = objectsAt(spec, 'sources').length === 0;
  const written = isSingle ? [valueAt(spec, 'source')].filter(isObject) : objectsAt(spec, 'sources');
  if (written.length === 0)
    findings.problem(
      application.place,
      `${nameOf(application.object)} has no source`,
      'Give it source or sources, and import again.',
    );
  const sources = written.map((one, index): Source => {
    const steps = isSingle ? ['spec', 'source'] : ['spec', 'sources', index];
    const path = posix.normalize(textAt(one, 'path') || '.').replace(/^\/|(?<=.)\/$/g, '');
    return { application, spec: one, steps, place: placeIn(application, ...steps), files: undefined, path };
  });
  const shared = { adopt: ['*'], drift: driftOf(reading, application) };
  for (const given of sources.filter(({ spec: one }) => !one.ref || one.path || one.chart)) {
    const subject = { id: idOfRelease(releaseIdentity(given)), place: given.place, cluster };
    const isRemoteChart =
      Boolean(given.spec.chart) || textAt(given.spec, 'repoURL')?.startsWith('oci:') === true;
    const source = isRemoteChart
      ? given
      : await findings.attempt(() => located(reading, given), given.spec.helm ? subject : undefined);
    if (!source) continue;
    const { files, path } = source;
    if (
      isRemoteChart ||
      source.spec.helm ||
      (files && !source.spec.kustomize && !source.spec.directory && (await isChart(files, path)))
    )
      await findings.attempt(() => addRelease(reading, content, source, sources, shared), subject);
    else await findings.attempt(() => addManifests(reading, content, source, shared, cluster));
  }
  const [managed, name] = [
    valueAt(spec, 'syncPolicy', 'managedNamespaceMetadata'),
    textAt(spec, 'destination', 'namespace'),
  ];
  if (isObject(managed) && name) {
    const object = { apiVersion: 'v1', kind: 'Namespace', metadata: { ...managed, name } };
    content.config.push({ type: 'object', object, place: application.place, fields: shared });
  }
  // Config comes before the releases of its profile, and must not wait for what they will bring.
  const wait = content.releases.length > 0 ? false : undefined;
  return { ...content, config: content.config.map((one) => ({ ...one, fields: { ...one.fields, wait } })) };
}

async function located({ repository }: Reading, source: Source): Promise<Source> {
  const { spec, path, place } = source;
  if (spec.plugin)
    refuse(
      place,
      'a plugin renders it',
      'Commit what that gives, or make it a chart or a kustomization, and import again.',
    );
  const isOwn = await repository.isAt(textAt(spec, 'repoURL') ?? '', path);
  return { ...source, files: isOwn ? await repository.at(textAt(spec, 'targetRevision'), place) : undefined };
}

async function addRelease(
  reading: Reading,
  content: Content,
  source: Source,
  all: readonly Source[],
  shared: JsonObject,
): Promise<void> {
  const release = await releaseOf(reading, source, all);
  const { chart, place, values, name, namespace } = release;
  if (chart.type === 'remote' && chart.fields.name === 'argocd-apps')
    refuse(place, 'its chart makes Applications', 'Export those with kubectl, and import them.');
  const templates =
    chart.type === 'local' ? [...chart.files].filter(([path]) => /(^|\/)templates\//.test(path)) : [];
  const mayBeAppOfApps = templates.some(([, bytes]) => IS_APPLICATION.test(Buffer.from(bytes).toString()));
  const printed =
    chart.type === 'local' && mayBeAppOfApps
      ? await renderChart(reading, [chart.files, chart.path], { name, namespace, values }, place)
      : '';
  const documents = parseManifest(printed).flatMap(({ text, objects }) => {
    const file = posix.join(source.path, (sourceOf(text) ?? '').replace(/^[^/]*\//, ''));
    return objects.map((object) => ({ object, place: { file, line: 1 } }));
  });
  if (!documents.some(isApplication))
    return void content.releases.push({ ...release, fields: { ...release.fields, ...shared } });
  reading.findings.note(
    place,
    'a chart that makes Applications is written out',
    'What it rendered is imported, and the chart is not.',
  );
  content.read.push(...templates.map(([path]) => path));
  content.config.push(
    ...(await configOf(reading.findings, undefined, withoutArgo(reading, content, documents), [
      place,
      { ...shared, namespace },
    ])),
  );
}

async function addManifests(
  reading: Reading,
  content: Content,
  source: Source,
  shared: JsonObject,
  cluster: string | undefined,
): Promise<void> {
  const { files, spec, path, place } = source;
  const { namespace } = releaseIdentity(source);
  const fields = {
    ...shared,
    namespace: textAt(source.application.object, 'spec', 'destination', 'namespace') || undefined,
  };
  if (!files) {
    if (
      editsKustomization(source) ||
      valueAt(spec, 'directory', 'include') ||
      valueAt(spec, 'directory', 'exclude')
    )
      refuse(
        place,
        "changes or picks another repository's objects",
        'Write a kustomization that has them as its resources, and list it under config.',
      );
    const git = textAt(spec, 'repoURL') ?? '';
    reading.findings.note(
      place,
      'it applies another repository, which was not read',
      'If that folder is a chart, move the entry to releases. If it has Applications, import it too.',
    );
    return void content.config.push({
      type: 'remote',
      source: gitSource(git, textAt(spec, 'targetRevision'), path),
      login: loginFor(git, {}),
      place,
      fields,
    });
  }
  const built = await manifestsOf(reading, source, files);
  content.read.push(...built.read);
  content.config.push(
    ...(await configOf(reading.findings, built, withoutArgo(reading, content, built.documents), [
      place,
      fields,
    ])),
  );
  for (const release of await inflatedReleases(reading.findings, built, namespace, cluster))
    content.releases.push({ ...release, fields: { ...release.fields, ...shared } });
}

/** Takes out what only Argo CD understands. */
function withoutArgo({ findings }: Reading, content: Content, documents: readonly Document[]): Document[] {
  content.children.push(...documents.filter(isApplication));
  return documents.filter((document) => {
    const { object, place } = document;
    const hook = annotationOf(object, 'argocd.argoproj.io/hook');
    if (isApplication(document) || hook === 'Skip') return false;
    if (object.kind === 'AppProject')
      findings.note(
        place,
        "Argo CD's projects are left out",
        'Fermata applies everything with its own rights.',
      );
    else if (hook !== undefined)
      findings.problem(
        place,
        `${nameOf(object)} is a ${hook} hook`,
        'Make it a hook of a chart, or list it under config to run once.',
      );
    else if (annotationOf(object, 'argocd.argoproj.io/sync-wave') !== undefined)
      findings.note(
        place,
        'waves within one Application are left out',
        'Config is applied in the order of its kinds. For another order, split it and use dependsOn.',
      );
    return object.kind !== 'AppProject' && hook === undefined;
  });
}
