import { posix } from 'node:path';

import { remember, sortedBy } from '../../collections.ts';
import { FermataError } from '../../errors.ts';
import type { FileTree, TreeEntry } from '../../fleet/file-tree.ts';
import { withoutLists } from '../../fleet/manifests.ts';
import { isKubeObject, type KubeObject } from '../../fleet/objects.ts';
import { Problems, type Place } from '../../fleet/problem.ts';
import { RepoFiles, type Found } from '../../fleet/repo-files.ts';
import { isEncrypted, withoutSopsMarks } from '../../fleet/sops-marks.ts';
import { decodeText } from '../../fleet/yaml/decode-text.ts';
import { lineOf, valueOf, type YamlNode } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { sha256 } from '../../json.ts';
import type { Style } from '../model.ts';

export const MOST_FILES = 100_000;

/** An object of the old repository, and where it was written. A build may have changed it since. */
export interface Document {
  readonly object: KubeObject;
  readonly place: Place;
  readonly written?: { readonly node: YamlNode; readonly text: string } | undefined;
  /** The files that SOPS encrypted, from which it has ciphertext. */
  readonly sealedIn?: readonly SealedSource[] | undefined;
}

export interface SealedSource {
  readonly path: string;
  readonly bytes: Uint8Array;
  /** As the file has the object. Absent if a generator read the file. */
  readonly original?: KubeObject;
  /** For a generator: the key that the whole file became. Absent for a file of variables. */
  readonly key?: string | undefined;
}

export function placeIn({ place, written }: Document, ...path: readonly PropertyKey[]): Place {
  return written ? { file: place.file, line: lineOf(written.node, path) } : place;
}

export function styleOf({ written }: Document, ...path: string[]): Style | undefined {
  return written && { text: written.text, line: written.node.line, path };
}

/** The files of the old repository at one commit, or of an artifact that is made from them. */
export class Files {
  readonly tree: FileTree;
  readonly repo: RepoFiles;
  /** A file's path in the repository, for messages. */
  readonly originOf: (path: string) => string;
  /** Where its files go among the copies. The working tree's keep their paths. */
  readonly prefix: string;
  readonly #documents = new Map<string, Promise<Document[]>>();

  constructor(tree: FileTree, prefix = '', originOf = (path: string) => path) {
    this.tree = tree;
    this.repo = new RepoFiles(tree);
    this.prefix = prefix;
    this.originOf = originOf;
  }

  /** Nothing for what is absent, or outside the repository. */
  find(path: string): Promise<Found | undefined> {
    return new Problems().settle(this.repo.find(path || '.', { file: path }));
  }

  async bytes(path: string, place: Place = { file: path }): Promise<Uint8Array> {
    return this.repo.read(await this.repo.require(path, place, 'the top of the repository'));
  }

  async text(path: string, place?: Place): Promise<string> {
    return decodeText(await this.bytes(path, place), this.originOf(path));
  }

  /** The paths of the files under a folder, sorted. A link that leads nowhere, or to a folder above, is passed over. */
  async under(
    folder: string,
    mayEnter: (path: string) => boolean | Promise<boolean> = () => true,
  ): Promise<string[]> {
    const paths: string[] = [];
    const visit = async (found: Found | undefined, above: readonly string[]): Promise<void> => {
      if (found?.type === 'file' && paths.push(found.path) > MOST_FILES) {
        throw new FermataError('usage', `${folder} holds over ${MOST_FILES} files`, {
          hint: 'Name a smaller folder.',
        });
      }
      if (found?.type !== 'folder' || above.includes(found.real)) return;
      if (above.length > 0 && !(await mayEnter(found.path))) return;
      for (const { name } of sortedBy(await this.tree.list(found.real), (entry) => entry.name))
        if (!/^\.[_#]/.test(name))
          await visit(await this.find(posix.join(found.path, name)), [...above, found.real]);
    };
    await visit(await this.find(folder), []);
    return paths;
  }

  /** The Kubernetes objects among a file's documents. */
  documents(path: string): Promise<Document[]> {
    return remember(this.#documents, path, async () => {
      const bytes = await this.bytes(path);
      return documentsIn(decodeText(bytes, this.originOf(path)), this.originOf(path), {
        path: this.prefix + this.originOf(path),
        bytes,
      });
    });
  }
}

/** `copy` is the file to copy, should it be encrypted. */
export function documentsIn(
  text: string,
  file: string,
  copy?: Pick<SealedSource, 'path' | 'bytes'>,
): Document[] {
  const nodes = parseYaml(text, file);
  const isSealed = copy !== undefined && isEncrypted(nodes, file);
  return withoutLists(isSealed ? nodes.map(withoutSopsMarks) : nodes).flatMap((node) => {
    const object = valueOf(node);
    if (!isKubeObject(object)) return [];
    const sealedIn = isSealed ? [{ ...copy, original: object }] : undefined;
    return [{ object, place: { file, line: node.line }, written: { node, text }, sealedIn }];
  });
}

/** A tree of these files, over those of `base`. */
export function treeOf(
  files: ReadonlyMap<string, () => Uint8Array | Promise<Uint8Array>>,
  base?: FileTree,
): FileTree {
  const folders = new Map<string, Map<string, TreeEntry>>();
  for (const path of files.keys()) {
    path.split('/').forEach((name, depth, names) => {
      const type = depth === names.length - 1 ? 'file' : 'folder';
      remember(folders, names.slice(0, depth).join('/'), () => new Map<string, TreeEntry>()).set(name, {
        name,
        type,
      });
    });
  }
  const read = async (path: string): Promise<Uint8Array> =>
    (await (files.get(path)?.() ?? base?.read(path))) ?? new Uint8Array();
  return {
    read,
    id: async (path) => sha256(await read(path)),
    list: async (folder) => {
      const own = folders.get(folder) ?? new Map<string, TreeEntry>();
      return [...((await base?.list(folder)) ?? []).filter(({ name }) => !own.has(name)), ...own.values()];
    },
  };
}
