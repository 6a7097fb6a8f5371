import { posix } from 'node:path';

import { digestOf, isObject, sha256, textAt, toJson, type Json, type JsonObject } from '../../json.ts';
import { inMiB, LIMITS } from '../limits.ts';
import { commitOf, type Pins } from '../lock-file.ts';
import { withoutLists } from '../manifests.ts';
import { refuse, type Place } from '../problem.ts';
import type { Remote, SealedFile, TextFile, Workspace } from '../recipe.ts';
import type { Found, RepoFiles } from '../repo-files.ts';
import { standInFor } from '../sealed-values.ts';
import { decodeText } from '../yaml/decode-text.ts';
import { itemsOf, lineOf, textOf, valueOf, type MapNode, type YamlNode } from '../yaml/nodes.ts';
import { parseYaml } from '../yaml/parse-yaml.ts';
import { addFile, hasContent } from './files.ts';
import {
  KUSTOMIZATION_FIELDS,
  PLUGIN_FIELDS,
  splitsASecret,
  withReferences,
  type Reference,
} from './references.ts';
import { parseRemoteReference, type RemoteReference } from './remote-reference.ts';

// Kustomize would fetch any address and read any folder. So it gets a copy of only what a build needs, in which each
// kustomization is written anew from what was checked here, with every reference a relative path inside that copy.

const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
/** Beside a kustomization, for files from elsewhere or with other content: Kustomize reads none outside its folder. */
const COPIES = '.fermata';

/** A repository, and the folder of the workspace that its files go into. */
export interface Origin {
  readonly repo: RepoFiles;
  readonly root: string;
  readonly pins: Pins;
  /** See the lock file. */
  readonly via?: string | undefined;
}

export interface Gathered extends Workspace {
  /** The files of manifests, as they are in the repository. */
  readonly manifests: readonly TextFile[];
  /** Whether it has an object, a generator, a component or a remote. */
  readonly givesSomething: boolean;
}

export function rootOf({ git, commit }: { git: string; commit: string }): string {
  return `git-${digestOf([git, commit]).slice(0, 16)}`;
}

/** Nothing if the folder has none. */
export async function kustomizationIn(
  repo: RepoFiles,
  folder: Found,
  place: Place,
): Promise<Found | undefined> {
  const found = await Promise.all(
    KUSTOMIZATION_NAMES.map((name) => repo.find(posix.join(folder.path, name), place)),
  );
  const [first, second] = found.filter((file) => file?.type === 'file');
  if (second)
    refuse(
      { file: second.path },
      `is a second kustomization beside ${first?.path ?? ''}`,
      'Keep one of them.',
    );
  return first;
}

/** All that the kustomization of a folder can read in its own repository. */
export async function gatherWorkspace(origin: Origin, folder: Found, place: Place): Promise<Gathered> {
  const gatherer = new Gatherer(origin);
  await gatherer.addFolder(folder, place, []);
  if (gatherer.split && gatherer.sealed.length > 0) {
    const message = "has a replacement that splits a Secret's value, and the build sees only ciphertext";
    refuse(gatherer.split, message, 'Give that part a key of its own, and copy it whole.');
  }
  return gatherer;
}

/** Where a reference stands. */
interface Site {
  readonly folder: Found;
  readonly place: Place;
  /** The folders that led here, by their real paths. */
  readonly trail: readonly string[];
}

class Gatherer implements Gathered {
  readonly files = new Map<string, Uint8Array>();
  readonly remotes: Workspace['remotes'][number][] = [];
  readonly sealed: SealedFile[] = [];
  readonly manifests: TextFile[] = [];
  givesSomething = false;
  split: Place | undefined;
  readonly #origin: Origin;
  readonly #folders = new Set<string>();
  #bytes = 0;

  constructor(origin: Origin) {
    this.#origin = origin;
  }

  async addFolder(folder: Found, place: Place, before: readonly string[]): Promise<void> {
    if (before.includes(folder.real)) refuse(place, `${folder.path} includes itself`, 'Remove the cycle.');
    if (this.#folders.has(folder.path)) return;
    this.#folders.add(folder.path);
    const { file, node } = await this.#kustomizationOf(folder, place);
    const trail = [...before, folder.real];
    this.#noteSplit(valueOf(node), { file: file.path });
    this.givesSomething ||=
      textOf(node, 'kind') === 'Component' || node.entries.some(({ key }) => /generator/i.test(key));
    const rewritten = await withReferences(valueOf(node), KUSTOMIZATION_FIELDS, (reference) =>
      this.#follow(reference, {
        folder,
        trail,
        place: { file: file.path, line: lineOf(node, reference.path) },
      }),
    );
    this.#put(folder, posix.basename(file.path), Buffer.from(toJson(rewritten)), place);
  }

  async #kustomizationOf(folder: Found, place: Place): Promise<{ file: Found; node: MapNode }> {
    const file = await kustomizationIn(this.#origin.repo, folder, place);
    if (!file) refuse(place, `${folder.path} has no kustomization.yaml`, 'Add one, or list its files.');
    const [node] = await this.#parse(file);
    if (node?.kind !== 'map')
      refuse({ file: file.path }, node ? 'is not a map' : 'is empty', 'List its manifests under resources.');
    return { file, node };
  }

  /** Brings what a reference names into the workspace, and gives the reference that finds it there. */
  async #follow(reference: Reference, site: Site): Promise<string> {
    const { text, use } = reference;
    if (use === 'merge-key')
      refuse(site.place, 'has a key that is the text <<', 'Remove its quotes, or write the fields out.');
    if (use === 'helm')
      refuse(site.place, 'has Kustomize run Helm', 'List the chart under releases instead.');
    if (use === 'plugin') return this.#copy(site, 'settings.yaml', await this.#plugins(text, site, site));
    if (use === 'patch-or-text' && isText(text)) return this.#copy(site, 'patch.yaml', Buffer.from(text));
    const [, key = '', path = text] = (use === 'generator-file' && /^([^=]*=)(.*)$/s.exec(text)) || [];

    const remote = parseRemoteReference(path, use === 'resource', site.place);
    if (remote) return key + (await this.#addRemote(remote, use === 'resource', site));
    const found = await this.#find(path, site);
    if (found.type === 'file') return key + (await this.#addFile(found, reference, site));
    if (use !== 'resource') refuse(site.place, `${found.path} is a folder`, 'Name a file.');
    await this.addFolder(found, site.place, site.trail);
    return this.#from(site, this.#at(found));
  }

  #find(path: string, { folder, place }: Site): Promise<Found> {
    const inRepository = posix.isAbsolute(path) ? path : posix.join(folder.real, path);
    return this.#origin.repo.require(inRepository, place, 'the kustomization');
  }

  async #addFile(file: Found, { use, field }: Reference, site: Site): Promise<string> {
    const bytes = await this.#origin.repo.read(file);
    const isData = use === 'generator-file' || use === 'generator-variables';
    const text = isData ? Buffer.from(bytes).toString() : decodeText(bytes, file.path);
    const sealed: SealedFile = {
      path: file.path,
      text,
      use: isData ? (use === 'generator-file' ? 'whole' : 'variables') : 'manifests',
    };
    // A ConfigMap is no place for a secret, so there the file stays encrypted.
    const standIn = field.startsWith('configMap') ? undefined : standInFor(sealed);
    if (standIn !== undefined) this.sealed.push(sealed);
    if (use === 'resource') this.manifests.push({ path: file.path, text });
    this.givesSomething ||= use === 'resource' && hasContent(text);
    if (field === 'replacements.path')
      this.#noteSplit(
        (await this.#parse(file)).map((node) => valueOf(node)),
        { file: file.path },
      );

    const content = isData && standIn === undefined ? bytes : Buffer.from(standIn ?? text);
    const [inFolder, name] = [posix.relative(site.folder.real, file.path), posix.basename(file.path)];
    const mayStay =
      !inFolder.startsWith('../') &&
      !KUSTOMIZATION_NAMES.includes(name) &&
      Buffer.compare(content, bytes) === 0;
    return mayStay ? this.#put(site.folder, inFolder, content, site.place) : this.#copy(site, name, content);
  }

  async #addRemote(reference: RemoteReference, isResource: boolean, site: Site): Promise<string> {
    const { pins, via } = this.#origin;
    let remote: Remote, at: string;
    if ('git' in reference) {
      const { path, ...source } = reference;
      remote = { ...(await commitOf({ ...source, via }, pins, site.place)), path };
      at = posix.join(rootOf(remote), path);
    } else {
      remote = { ...reference, via, digest: await pins.valueOf({ ...reference, via }, site.place) };
      const name = posix.basename(new URL(remote.url).pathname) || 'download';
      at = posix.join(this.#at(site.folder), COPIES, sha256(remote.url).slice(0, 16), name);
    }
    this.remotes.push({ remote, at, isResource });
    this.givesSomething ||= isResource;
    return this.#from(site, at);
  }

  /** Their paths are relative to the kustomization that uses them, wherever they stand themselves. */
  async #plugins(text: string, site: Site, user: Site): Promise<Uint8Array> {
    const documents: JsonObject[] = [];
    for (const { node, file } of await this.#pluginDocuments(text, site)) {
      // What is checked is what is written out. Kustomize would take `items` for further plugins.
      const { items, ...settings } = node.kind === 'map' ? valueOf(node) : ({} as JsonObject);
      const kind = textAt(settings, 'kind') ?? '';
      const fields = settings.apiVersion === 'builtin' ? PLUGIN_FIELDS.get(kind) : undefined;
      if (!fields) {
        const fix = 'Commit what it generates. SOPS needs no plugin, and a chart belongs under releases.';
        refuse({ file, line: node.line }, `asks for the plugin ${kind}, and Fermata runs none`, fix);
      }
      this.#noteSplit(settings, { file, line: node.line });
      const rewritten = await withReferences(settings, fields, (reference) =>
        this.#follow(
          kind === 'ConfigMapGenerator' ? { ...reference, field: 'configMapGenerator' } : reference,
          { ...user, place: { file, line: lineOf(node, reference.path) } },
        ),
      );
      if (isObject(rewritten)) documents.push(rewritten);
    }
    return Buffer.from(documents.map(toJson).join('\n---\n'));
  }

  async #pluginDocuments(text: string, site: Site): Promise<{ node: YamlNode; file: string }[]> {
    const { place, trail } = site;
    const within = (nodes: YamlNode[], file: string): { node: YamlNode; file: string }[] =>
      withoutLists(nodes).map((node) => ({ node, file }));
    if (isText(text)) return within(parseYaml(text, place.file), place.file);
    if (parseRemoteReference(text, true, place))
      refuse(place, 'takes a generator or transformer from elsewhere', 'Commit its file.');
    const found = await this.#find(text, site);
    if (found.type === 'file') return within(await this.#parse(found), found.path);

    // What a build made of them could name files that were not checked.
    const { file, node } = await this.#kustomizationOf(found, place);
    const other = node.entries.find(
      ({ key }) => !['apiVersion', 'kind', 'metadata', 'resources'].includes(key),
    );
    if (other ?? trail.includes(found.real)) {
      const message = 'changes the generators or transformers that it lists';
      refuse({ file: file.path, line: other?.line }, message, 'Let it have only resources.');
    }
    const documents = [];
    for (const item of itemsOf(node, 'resources')) {
      const inner = {
        folder: found,
        trail: [...trail, found.real],
        place: { file: file.path, line: item.line },
      };
      this.#spend(0, inner.place);
      documents.push(...(await this.#pluginDocuments(textOf(item) ?? '', inner)));
    }
    return documents;
  }

  #noteSplit(settings: Json, place: Place): void {
    if (splitsASecret(settings)) this.split ??= place;
  }

  async #parse(file: Found): Promise<YamlNode[]> {
    return parseYaml(decodeText(await this.#origin.repo.read(file), file.path), file.path);
  }

  #copy({ folder, place }: Site, name: string, content: Uint8Array): string {
    return this.#put(folder, posix.join(COPIES, sha256(content).slice(0, 16), name), content, place);
  }

  #put(folder: Found, name: string, content: Uint8Array, place: Place): string {
    const path = posix.join(this.#at(folder), name);
    if (!this.files.has(path)) this.#spend(content.length, place);
    addFile(this.files, path, content);
    return `./${name}`;
  }

  /** Each file counts for at least its share of the limit on their number. */
  #spend(bytes: number, place: Place): void {
    this.#bytes += Math.max(bytes, LIMITS.unpackedBytes / LIMITS.folderFiles);
    if (this.#bytes <= LIMITS.unpackedBytes) return;
    const message = `the build would read over ${LIMITS.folderFiles} files or ${inMiB(LIMITS.unpackedBytes)}`;
    refuse(place, message, 'Split it into several config entries.');
  }

  #at(folder: Found): string {
    return posix.join(this.#origin.root, folder.path);
  }

  /** With `./` before it, Kustomize cannot take a path for an address. */
  #from({ folder }: Site, path: string): string {
    return `./${posix.relative(`/${this.#at(folder)}`, `/${path}`)}`;
  }
}

/** YAML, where a path could stand too. */
function isText(reference: string): boolean {
  return /\n|^\s*\{/.test(reference);
}
