import { posix } from 'node:path';

import { KUSTOMIZATION } from '../../decide/takeover/tool-marks.ts';
import { kindOf, withMetadata, type KubeObject } from '../../fleet/objects.ts';
import { Problems, refuse, type Place } from '../../fleet/problem.ts';
import { CIPHERTEXT_START } from '../../fleet/sops-marks.ts';
import { isObject, objectsAt, textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import { build, BuildFailed, hasKustomization, type Built } from '../read/build.ts';
import { dataOf } from '../read/data.ts';
import { placeIn, type Document, type Files } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import { IS_YAML } from '../read/survey.ts';
import { referencesIn, spell } from '../references.ts';
import { withoutIgnored } from './source-ignore.ts';
import { Objects, type Located } from './sources.ts';
import { substituted, type Variables } from './substitution.ts';

const MOST_KUSTOMIZATIONS = 5000;
const NONE: Variables = { values: new Map(), unseen: undefined };

/** One Kustomization of a cluster, and what it applies. */
export interface Applied {
  /** Absent for the cluster's own folder, if git does not have the Kustomization that applies that. */
  readonly kustomization: Document | undefined;
  readonly parent: Applied | undefined;
  readonly variables: Variables;
  /** Before substitution. Absent if it could not be built, or is in another repository. */
  readonly built?: Built | undefined;
  /** What its files say, if it could not be built. */
  readonly failed?: Built | undefined;
  readonly remote?: Extract<Located, { type: 'git' }>;
}

/** Follows the Kustomizations from a cluster's folder, as kustomize-controller would. */
export async function followKustomizations(
  reading: Reading,
  home: string,
): Promise<{ applied: Applied[]; objects: Objects }> {
  const { repository, findings } = reading;
  const objects = new Objects(repository, home);
  const [applied, seen] = [[] as Applied[], new Set<string>()];
  const waiting: { kustomization: Document; parent: Applied }[] = [];
  const take = async (one: Applied): Promise<void> => {
    applied.push(one);
    for (const raw of one.built?.documents ?? []) {
      // What is wrong with any other object is said when that is converted.
      const put = (): KubeObject => substituted(raw.object, one.variables, raw.place);
      const object =
        kindOf(raw.object) === KUSTOMIZATION ? await findings.attempt(put) : new Problems().attempt(put);
      if (!object) continue;
      objects.add({ ...raw, object });
      if (kindOf(object) !== KUSTOMIZATION || seen.has(idOf(object))) continue;
      seen.add(idOf(object));
      waiting.push({ kustomization: { ...raw, object }, parent: one });
    }
  };

  const attempt = async (read: () => Promise<Partial<Applied>>): Promise<Partial<Applied>> => {
    let failed: Built | undefined;
    const noting = (error: unknown): never => {
      if (error instanceof BuildFailed) failed = error.built;
      throw error;
    };
    return (await findings.attempt(() => read().catch(noting))) ?? { failed };
  };
  const atHome = (place: Place, spec?: Json): Promise<Partial<Applied>> =>
    attempt(async () => ({ built: await buildFolder(reading, repository.files, [home, place], spec) }));

  const { built: first, failed } = await atHome({ file: home });
  // After a bootstrap, one of its own Kustomizations applies the folder, perhaps with patches and variables.
  const own = first?.documents.find((one) => appliesFolder(one, home));
  if (own) {
    for (const document of first?.documents ?? []) objects.add(document);
    seen.add(idOf(own.object));
    const variables = variablesOf(own, objects);
    await take({
      kustomization: own,
      parent: undefined,
      variables,
      ...(await atHome(own.place, own.object.spec)),
    });
  } else await take({ kustomization: undefined, parent: undefined, variables: NONE, built: first, failed });

  // Its source and its variables may come from another one, and then it goes after that.
  const isReady = ({ kustomization: one }: (typeof waiting)[number]): boolean =>
    variablesOf(one, objects).unseen === undefined &&
    (objects.get(valueAt(one.object, 'spec', 'sourceRef'), one) !== undefined ||
      textAt(one.object, 'spec', 'sourceRef', 'name') === 'flux-system');
  const hasSource = ({ kustomization: one }: (typeof waiting)[number]): boolean =>
    textAt(one.object, 'spec', 'sourceRef', 'kind') !== 'ExternalArtifact' ||
    objects.get(valueAt(one.object, 'spec', 'sourceRef'), one) !== undefined;
  for (let next; (next = waiting.find(isReady) ?? waiting.find(hasSource) ?? waiting[0]);) {
    waiting.splice(waiting.indexOf(next), 1);
    const { kustomization } = next;
    if (applied.length > MOST_KUSTOMIZATIONS) {
      findings.problem(
        kustomization.place,
        `the cluster has over ${MOST_KUSTOMIZATIONS} Kustomizations`,
        'Import it in parts.',
      );
      break;
    }
    const content = await attempt(() => contentOf(reading, kustomization, objects));
    await take({ ...next, variables: variablesOf(kustomization, objects), ...content });
  }
  return { applied, objects };
}

export function idOf({ metadata }: KubeObject): string {
  return `${metadata.namespace ?? ''}/${metadata.name}`;
}

function appliesFolder(document: Document, home: string): boolean {
  if (kindOf(document.object) !== KUSTOMIZATION) return false;
  const sourceRef = valueAt(document.object, 'spec', 'sourceRef');
  if (textAt(sourceRef, 'kind') === 'ExternalArtifact') return false;
  const own = new Problems().attempt(() =>
    substituted(document.object, { values: ownVariables(document), unseen: undefined }, document.place),
  );
  const path = posix.normalize(`/${textAt(own, 'spec', 'path') ?? ''}/`);
  if (path === '/') return home === '.' && document.object.metadata.name === 'flux-system';
  // The first source may be an image of one folder of the repository.
  return path === `/${home}/` || (path.includes('/clusters/') && `/${home}/`.endsWith(path));
}

async function contentOf(
  reading: Reading,
  kustomization: Document,
  objects: Objects,
): Promise<Pick<Applied, 'built' | 'remote'>> {
  const { spec } = kustomization.object;
  const [path = '.', place] = [textAt(spec, 'path'), placeIn(kustomization, 'spec', 'path')];
  if (valueAt(spec, 'kubeConfig'))
    refuse(
      placeIn(kustomization, 'spec', 'kubeConfig'),
      'applies to another cluster',
      `Import that by itself, with --cluster NAME=${path}.`,
    );
  if (referencesIn(path).length > 0)
    refuse(
      place,
      `its path is ${spell(path)}, and git does not have that variable`,
      'Write its value there, and import again.',
    );
  const located = await objects.locate(valueAt(spec, 'sourceRef'), kustomization, path, place);
  if (located.type === 'git') return { remote: located };
  return { built: await buildFolder(reading, located.files, [located.path, place], spec, located.ignore) };
}

/** Flux adds its own fields to the folder's kustomization, and writes one if there is none. */
export async function buildFolder(
  reading: Reading,
  files: Files,
  at: readonly [string, Place],
  spec: Json | undefined,
  ignore?: string,
): Promise<Built> {
  const [folder] = at;
  const list = (holder: Json | undefined, field: string): Json[] => [valueAt(holder, field) ?? []].flat();
  const components: Json[] = [];
  for (const component of list(spec, 'components')) {
    const isSkipped =
      valueAt(spec, 'ignoreMissingComponents') === true &&
      typeof component === 'string' &&
      !(await files.find(posix.join(folder, component)));
    if (!isSkipped) components.push(component);
  }
  const names = {
    namespace: textAt(spec, 'targetNamespace'),
    namePrefix: textAt(spec, 'namePrefix'),
    nameSuffix: textAt(spec, 'nameSuffix'),
  };
  const [patches, images] = [list(spec, 'patches'), objectsAt(spec, 'images')];
  const edit = async (written: JsonObject | undefined): Promise<JsonObject> => ({
    ...(written ?? { resources: await resourcesIn(files, folder, ignore) }),
    ...Object.fromEntries(Object.entries(names).filter(([, value]) => value)),
    patches: [...list(written, 'patches'), ...patches],
    components: [...list(written, 'components'), ...components],
    images: [
      ...objectsAt(written, 'images').filter(({ name }) => !images.some((image) => image.name === name)),
      ...images.map((image) => ({
        ...objectsAt(written, 'images').find(({ name }) => name === image.name),
        ...image,
      })),
    ],
  });
  const isEdited =
    Object.values(names).some(Boolean) || patches.length + images.length + components.length > 0;
  const built = await build(
    reading,
    files,
    at,
    isEdited || !(await hasKustomization(files, folder)) ? edit : undefined,
  );
  const common = valueAt(spec, 'commonMetadata');
  if (!common) return built;
  const withCommon = (object: KubeObject): KubeObject =>
    (['labels', 'annotations'] as const).reduce((one, field) => {
      const added = valueAt(common, field);
      return isObject(added) ? withMetadata(one, field, added as Record<string, string>) : one;
    }, object);
  return {
    ...built,
    isAsWritten: false,
    documents: built.documents.map((one) => ({ ...one, object: withCommon(one.object) })),
  };
}

/** Each file of manifests, and each folder that has a kustomization of its own. */
async function resourcesIn(files: Files, folder: string, ignore: string | undefined): Promise<string[]> {
  const bases: string[] = [];
  const paths = await files.under(folder, async (path) => {
    if (posix.basename(path).startsWith('.')) return false;
    return !(await hasKustomization(files, path)) || bases.push(path) < 0;
  });
  const manifests: string[] = [];
  for (const path of await withoutIgnored(
    files,
    paths.filter((one) => IS_YAML.test(one)),
    ignore,
  ))
    if ((await files.documents(path)).length > 0) manifests.push(path);
  const kept = await withoutIgnored(
    files,
    bases.map((base) => `${base}/kustomization.yaml`),
    ignore,
  );
  return [...kept.map((path) => posix.dirname(path)), ...manifests].map(
    (path) => `./${posix.relative(folder, path)}`,
  );
}

function ownVariables({ object }: Document): Map<string, string> {
  const own = valueAt(object, 'spec', 'postBuild', 'substitute');
  return new Map(
    Object.entries(isObject(own) ? own : {}).map(([name, value]) => [
      name,
      typeof value === 'object' ? '' : String(value).replaceAll('\n', ''),
    ]),
  );
}

function variablesOf(kustomization: Document, objects: Objects): Variables {
  const values = new Map<string, string | null>();
  let unseen: string | undefined;
  for (const from of objectsAt(kustomization.object, 'spec', 'postBuild', 'substituteFrom')) {
    const source = objects.get(from, kustomization);
    if (!source) unseen ??= `${textAt(from, 'kind') ?? ''}/${textAt(from, 'name') ?? ''}`;
    for (const [name, text] of source ? dataOf(source.object) : [])
      values.set(name, text.includes(CIPHERTEXT_START) ? null : text.replaceAll('\n', ''));
  }
  return { values: new Map([...values, ...ownVariables(kustomization)]), unseen };
}
