import { posix } from 'node:path';

import { createPatch } from 'rfc6902';

import { groupBy } from '../../collections.ts';
import { scopeOf } from '../../fleet/kinds.ts';
import { idOf, inNamespace, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { addressOf, type Remote } from '../../fleet/recipe.ts';
import { OPENING } from '../../fleet/references.ts';
import { CIPHERTEXT_START } from '../../fleet/sops-marks.ts';
import { emitYaml } from '../../fleet/yaml/emit-yaml.ts';
import { isObject, toJson, type JsonObject } from '../../json.ts';
import type { Findings } from '../findings.ts';
import type { Config } from '../model.ts';
import type { Built } from './build.ts';
import { styleOf, type Document, type SealedSource } from './files.ts';

/** The config for these documents of a build, and for what the build would fetch. */
export async function configOf(
  findings: Findings,
  built: Built | undefined,
  documents: readonly Document[],
  [place, fields]: readonly [Place, JsonObject],
): Promise<Config[]> {
  const copy = built && (await copyOf(built, documents));
  if (copy) return [{ ...copy, place, fields }];
  const config: (Config | undefined)[] = [];
  for (const remote of built?.remotes ?? [])
    config.push(
      await findings.attempt(
        () =>
          ({
            type: 'remote',
            source: sourceOf(remote, built, place),
            place,
            fields: { ...fields, namespace: built?.namespace ?? fields.namespace },
          }) as const,
      ),
    );
  const [plain, sealed] = [documents.filter((one) => !one.sealedIn), documents.filter((one) => one.sealedIn)];
  for (const document of plain) config.push(await findings.attempt(() => plainObject(document, fields)));
  // A file that is applied to several namespaces has an entry for each.
  const byFile = groupBy(sealed, (document) => {
    const file = document.sealedIn?.[0];
    const copies = sealed.filter(({ sealedIn }) => sealedIn?.[0]?.original === file?.original);
    return file?.original ? `${file.path} ${copies.indexOf(document)}` : nameOf(document.object);
  });
  for (const group of byFile.values())
    config.push(await findings.attempt(() => encryptedFile(group, fields)));
  return config.filter((one) => one !== undefined);
}

/** A kustomization that needs no change is copied, with its bases. */
async function copyOf(
  built: Built,
  documents: readonly Document[],
): Promise<Omit<Config & { type: 'copy' }, 'place' | 'fields'> | undefined> {
  const { files, folder, read, isAsWritten, remotes = [] } = built;
  const isWhole =
    documents.length === built.documents.length && documents.every((one, at) => one === built.documents[at]);
  if (
    !isAsWritten ||
    !isWhole ||
    documents.length + remotes.length === 0 ||
    toJson(documents.map(({ object }) => object)).includes(OPENING)
  )
    return undefined;
  const copies = new Map<string, Uint8Array>();
  for (const path of read) {
    const found = await files.find(path);
    // In an artifact the files lie elsewhere than in the repository. Of a link, the target alone is read.
    if (files.originOf(path) !== path || found?.real !== path) return undefined;
    copies.set(`kustomize/${files.prefix}${path}`, await files.bytes(path));
  }
  return { type: 'copy', path: posix.join('kustomize', files.prefix, folder), files: copies };
}

function sourceOf(remote: Remote, built: Built | undefined, place: Place): JsonObject {
  if (built?.changesObjects) {
    const fix =
      'Add a config entry with that url or git, and with patches for what the kustomization changes.';
    refuse(place, `takes objects from ${addressOf(remote)}, and may change them`, fix);
  }
  if ('url' in remote) return { url: remote.url };
  return { git: remote.git, ref: remote.ref === 'HEAD' ? undefined : remote.ref, path: remote.path };
}

function plainObject(document: Document, fields: JsonObject): Config {
  const { object, place } = document;
  if (
    toJson(object).includes(CIPHERTEXT_START) &&
    !/^\s*sops:|sops_mac/m.test(
      Object.values(isObject(object.data) ? object.data : {})
        .filter((one) => typeof one === 'string')
        .join('\n'),
    )
  )
    refuse(
      place,
      `${nameOf(object)} takes values from an encrypted patch`,
      'Encrypt the whole object with sops, and add that file to config.',
    );
  if (scopeOf(idOf(object)) === 'namespace' && !object.metadata.namespace && !fields.namespace)
    refuse(place, `${nameOf(object)} has no namespace`, 'Give it one, and import again.');
  return { type: 'object', object, place, fields, style: styleOf(document) };
}

/** The file is copied as it is. What a build did to its objects becomes patches, or a generator. */
function encryptedFile([first, ...others]: readonly [Document, ...Document[]], given: JsonObject): Config {
  const { place, sealedIn: sources = [] } = first;
  const [file] = sources;
  if (!file?.original) return { ...generator(first.object, sources), place, fields: given };
  const namespace = first.object.metadata.namespace ?? given.namespace;
  const patches = [first, ...others].flatMap(({ object, sealedIn }) => {
    const original = sealedIn?.[0]?.original ?? object;
    const placed = (one: KubeObject): KubeObject =>
      typeof namespace === 'string' ? inNamespace(one, one.metadata.namespace ?? namespace) : one;
    const patch = createPatch(placed(original), placed(object)) as unknown as JsonObject[];
    return patch.length > 0 ? [{ target: `${original.kind}/${original.metadata.name}`, patch }] : [];
  });
  const path = `secrets/${file.path}`;
  const needsNamespace = patches.length > 0 || !file.original.metadata.namespace;
  const fields = {
    ...given,
    namespace: needsNamespace ? namespace : undefined,
    patches: patches.length > 0 ? patches : undefined,
  };
  return { type: 'copy', path, files: new Map([[path, file.bytes]]), place, fields };
}

function generator(
  { metadata, type, data }: KubeObject,
  sources: readonly SealedSource[],
): Pick<Config & { type: 'copy' }, 'type' | 'path' | 'files'> {
  const path = posix.join('secrets', metadata.namespace ?? '', metadata.name);
  const copied = ({ path: from }: SealedSource): string => posix.relative(path, `secrets/${from}`);
  const variables = sources.filter(({ key }) => key === undefined);
  const isInFile = (key: string): boolean =>
    variables.some(({ bytes }) =>
      Buffer.from(bytes)
        .toString()
        .split('\n')
        .some((line) => line.startsWith(`${key}=`)),
    );
  const literals = Object.entries(isObject(data) ? data : {})
    .filter(([key]) => !isInFile(key) && !sources.some((source) => source.key === key))
    .map(
      ([key, value]) => `${key}=${Buffer.from(typeof value === 'string' ? value : '', 'base64').toString()}`,
    );
  const { name, namespace, labels, annotations } = metadata;
  const files = sources.flatMap((source) =>
    source.key === undefined ? [] : [`${source.key}=${copied(source)}`],
  );
  const options = { disableNameSuffixHash: true, labels, annotations };
  const text = emitYaml({
    secretGenerator: [{ name, namespace, type, files, envs: variables.map(copied), literals, options }],
  });
  const copies = sources.map(({ path: from, bytes }) => [`secrets/${from}`, bytes] as const);
  return {
    type: 'copy',
    path,
    files: new Map([...copies, [`${path}/kustomization.yaml`, Buffer.from(text)]]),
  };
}
