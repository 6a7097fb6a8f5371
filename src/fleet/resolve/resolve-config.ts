import { groupBy, sortedBy } from '../../collections.ts';
import { digestOf, sha256 } from '../../json.ts';
import { decode, placeOf, type Source } from '../decode.ts';
import { configId, type ConfigContent, type EncryptedManifests } from '../desired-set.ts';
import { configEntry, configSpec, type ConfigEntry } from '../entries.ts';
import { CRD, kindDefinedBy } from '../kinds.ts';
import { readManifests, withoutLists } from '../manifests.ts';
import { keyOf, kindOf, type KubeObject } from '../objects.ts';
import { Problems, type Place } from '../problem.ts';
import { cleanPath } from '../repo-files.ts';
import { hasEncryptedName, NAMING_FIELDS } from '../sops-marks.ts';
import { substitute, type Scope } from '../substitution.ts';
import type { MapNode, YamlNode } from '../yaml/nodes.ts';
import { locationOf, resolveBuilt, type BuiltDefinition } from './resolve-built.ts';
import type { Sources, YamlFile } from './sources.ts';
import { FROM_A_LIST, objectTemplates } from './written.ts';

/** How the key begins of a whole file whose objects' names are encrypted. */
export const SEALED = 'encrypted/';
export const sealedKey = (namespace: string | undefined, path: string): string =>
  `${SEALED}${namespace ?? ''}/${path}`;

/** One object of a config entry, or a whole encrypted file whose objects cannot be told yet. */
export interface ConfigPart {
  readonly key: string;
  readonly digest: string;
  readonly place: Place;
  readonly body:
    { readonly object: KubeObject } | { readonly file: EncryptedManifests; readonly named: boolean };
  /** For a CRD, the kind that it defines, as `Kind.group`. */
  readonly defines?: string | undefined;
  /** How the file spells its name, if a variable goes into that. */
  readonly template?: string | undefined;
}

/** One profile's definition of a config entry, for one cluster. */
export interface ConfigDefinition {
  readonly id: string;
  /** For another source, `path` is its address. */
  readonly entry: ConfigEntry & { readonly path: string };
  readonly files: readonly YamlFile[];
  readonly parts: readonly ConfigPart[];
  /** In place of files and parts. */
  readonly built?: BuiltDefinition | undefined;
}

export async function resolveConfig(
  source: Source,
  scope: Scope,
  sources: Sources,
): Promise<ConfigDefinition> {
  const entry = sources.shared(source, 'entry', [source.node], scope, () => {
    const written = decode(configSpec, { ...source, node: substitute(source.node, scope, source.file) });
    const full = typeof written === 'string' ? configEntry.parse({ path: written }) : written;
    return { ...full, path: cleanPath(full.path ?? '.', placeOf(source)) };
  });
  const built = await resolveBuilt(entry, scope, sources, placeOf(source));
  if (built) {
    const path = locationOf(entry);
    return { id: configId(path, entry.namespace), entry: { ...entry, path }, files: [], parts: [], built };
  }
  const problems = new Problems();
  const files = await sources.configFiles(entry.path, placeOf(source));
  const parts = files.flatMap((file) => {
    const read = (): ConfigPart[] => readParts(file, entry.namespace, scope);
    return (
      problems.attempt(() => sources.shared(file, `in ${entry.namespace}`, file.documents, scope, read)) ?? []
    );
  });
  problems.throwIfAny();
  return { id: configId(entry.path, entry.namespace), entry, files, parts };
}

function readParts(file: YamlFile, namespace: string | undefined, scope: Scope): ConfigPart[] {
  const { path, ciphertext } = file;
  const read = (documents: readonly YamlNode[]): ReturnType<typeof readManifests> =>
    readManifests(
      documents.map((node) => substitute(node, scope, path)),
      path,
      namespace,
    );

  const templates = objectTemplates(file);
  const templateAt = (index: number, all: readonly unknown[]): string | undefined =>
    all.length === templates.length ? templates[index] : FROM_A_LIST;

  if (ciphertext === undefined) {
    return read(file.documents).map(({ object, place }, index, all) => ({
      key: keyOf(object),
      digest: digestOf(object),
      place,
      template: templateAt(index, all),
      body: { object },
      defines: kindOf(object) === CRD ? kindDefinedBy(object) : undefined,
    }));
  }
  const encrypted = { path, text: ciphertext, namespace };
  const digest = digestOf(encrypted);
  const identities = withoutLists(file.documents).map(clearIdentity);
  if (!identities.every((identity) => identity !== undefined)) {
    const body = { file: encrypted, named: false };
    return [{ key: sealedKey(namespace, path), digest, place: { file: path }, body }];
  }
  return read(identities).map(({ object, place }, index, all) => ({
    key: keyOf(object),
    digest,
    template: templateAt(index, all),
    place,
    body: { file: encrypted, named: true },
  }));
}

/** The naming fields of an encrypted object, if SOPS left them readable. */
function clearIdentity(node: YamlNode): MapNode | undefined {
  if (node.kind !== 'map' || hasEncryptedName(node)) return undefined;
  return { ...node, entries: node.entries.filter(({ text }) => NAMING_FIELDS.some(([top]) => top === text)) };
}

/** Puts together what an entry applies, once overlaps are settled. */
export function contentOf(unsorted: readonly ConfigPart[]): { content: ConfigContent; digest: string } {
  const parts = sortedBy(unsorted, (part) => part.key);
  const sealed = parts.flatMap(({ key, digest, body }) => ('file' in body ? [{ key, digest, ...body }] : []));
  const encrypted = [...groupBy(sealed, (part) => part.digest).values()].map((group) => ({
    ...group[0].file,
    keys: group[0].named ? group.map((part) => part.key) : undefined,
  }));
  const objects = parts.flatMap(({ body }) => ('object' in body ? [body.object] : []));
  return {
    content: { objects, encrypted },
    digest: sha256(parts.map((p) => `${p.key} ${p.digest}`).join('\n')),
  };
}
