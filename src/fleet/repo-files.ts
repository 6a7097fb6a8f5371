import { posix } from 'node:path';

import { remember, sortedBy } from '../collections.ts';
import type { FileTree, TreeEntry } from './file-tree.ts';
import { LIMITS } from './limits.ts';
import { refuse, type Place } from './problem.ts';
import { suggest } from './suggest.ts';

/** A file or folder that exists. */
export interface Found {
  readonly type: 'file' | 'folder';
  /** The path by which it was reached, for messages. */
  readonly path: string;
  /** Its path with every symlink followed. */
  readonly real: string;
}

const STAY_INSIDE = 'Keep it inside the folder of fermata.yaml.';

/** A tree as documents see it: symlinks are followed, and no path leaves the root. */
export class RepoFiles {
  readonly #tree: FileTree;
  readonly #listings = new Map<string, Promise<Map<string, TreeEntry>>>();

  constructor(tree: FileTree) {
    this.#tree = tree;
  }

  /** `place` is the line that names the path. Only a path that is absent gives nothing; a failed read throws. */
  async find(path: string, place: Place): Promise<Found | undefined> {
    const clean = cleanPath(path, place);
    const pending = clean.split('/');
    const real: string[] = [];
    let type: Found['type'] = 'folder';
    let hops = 0;
    for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
      if (name === '' || name === '.' || name === END_OF_LINK) continue;
      if (name === '..' && type === 'folder') {
        if (real.pop() === undefined)
          refuse(place, `${clean} is a symlink that leaves the root`, STAY_INSIDE);
        continue;
      }
      const entry: TreeEntry | undefined =
        type === 'folder' ? (await this.#list(real.join('/'))).get(name) : undefined;
      const here = [...real, name].join('/');
      if (!entry) {
        if (!pending.includes(END_OF_LINK)) return undefined;
        refuse(place, `${clean} is a symlink to nothing`, 'Mend or remove the link.');
      }
      if (entry.type === 'submodule') {
        refuse(place, `${here} is a git submodule`, 'Commit its files, or name its repository under git.');
      }
      if (entry.type === 'symlink') {
        if (++hops > LIMITS.symlinkHops)
          refuse(place, `${clean} is a symlink that loops`, 'Remove the loop.');
        const target = Buffer.from(await this.#tree.read(here)).toString('utf8');
        if (target.startsWith('/')) refuse(place, `${here} is a symlink that leaves the root`, STAY_INSIDE);
        pending.unshift(...target.split('/'), END_OF_LINK);
      } else {
        real.push(name);
        type = entry.type;
      }
    }
    return { type, path: clean, real: real.join('/') };
  }

  async require(path: string, place: Place, relativeTo = 'fermata.yaml'): Promise<Found> {
    const found = await this.find(path, place);
    if (found) return found;
    if (/^\w+:\/\//.test(path))
      refuse(place, 'is an address, not a path', 'For config, write it as {url: …} or {git: …}.');
    const { dir, base } = posix.parse(cleanPath(path, place));
    const parent = await this.find(dir || '.', place);
    const siblings = parent?.type === 'folder' ? [...(await this.#list(parent.real)).keys()] : [];
    const fix = suggest(base, siblings) ?? `Add it, or correct the path, which is relative to ${relativeTo}.`;
    return refuse(place, `${path} does not exist`, fix);
  }

  /** The files under a folder, at any depth, in order of path. A file gives itself. */
  async walk(top: Found, place: Place): Promise<Found[]> {
    const files: Found[] = [];
    let seen = 0;
    const visit = async (found: Found, parents: readonly string[]): Promise<void> => {
      if (++seen > LIMITS.folderFiles) {
        refuse(place, `${top.path} holds over ${LIMITS.folderFiles} files`, 'Name a smaller folder.');
      }
      if (found.type === 'file') return void files.push(found);
      if (parents.includes(found.real))
        refuse(place, `${found.path} is a symlink that loops`, 'Remove the loop.');
      for (const name of (await this.#list(found.real)).keys()) {
        if (isEditorLitter(name)) continue;
        await visit(await this.require(posix.join(found.path, name), place), [...parents, found.real]);
      }
    };
    await visit(top, []);
    return sortedBy(files, (file) => file.path);
  }

  async namesAtTop(): Promise<string[]> {
    return [...(await this.#list('')).keys()];
  }

  read(file: Found): Promise<Uint8Array> {
    return this.#tree.read(file.real);
  }

  id(file: Found): Promise<string> {
    return this.#tree.id(file.real);
  }

  #list(folder: string): Promise<Map<string, TreeEntry>> {
    return remember(this.#listings, folder, async () => {
      const entries = sortedBy(await this.#tree.list(folder), (entry) => entry.name);
      return new Map(entries.map((entry) => [entry.name, entry]));
    });
  }
}

/** Marks where a link's target ends in the names still to follow. No file name holds a slash. */
const END_OF_LINK = '/';

/** macOS resource forks and Emacs lock links. */
function isEditorLitter(name: string): boolean {
  return name.startsWith('._') || name.startsWith('.#');
}

/** One spelling for each path, so that `./config/a/` and `config/a` are the same entry. */
export function cleanPath(path: string, place: Place): string {
  if (path.includes('\\')) refuse(place, `${path} holds a backslash`, 'Separate folders with /.');
  const clean = posix.normalize(path).replace(/(.)\/$/, '$1');
  if (clean.startsWith('/') || clean === '..' || clean.startsWith('../')) {
    refuse(place, `${path} leaves the root`, STAY_INSIDE);
  }
  return clean;
}
