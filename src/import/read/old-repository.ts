import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';

import { remember } from '../../collections.ts';
import type { Environment } from '../../environment.ts';
import { FermataError, hasCode } from '../../errors.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { Checkout } from '../../git/checkout.ts';
import { httpAddressOf } from '../../git/http-address.ts';
import { findGitDir, isFolder } from '../../git/layout.ts';
import { Files } from './files.ts';

/** The working tree stands for these, since a migration is made on a branch of its own. */
const TRUNK = ['', 'HEAD', 'main', 'master'];

/** The repository that is imported. */
export class OldRepository {
  /** The top of its clone, or else the folder that was named. */
  readonly root: string;
  /** What was named, relative to `root`. */
  readonly path: string;
  readonly files: Files;
  /** The addresses that were taken to mean it, though they are not its origin. */
  readonly guessed = new Set<string>();
  readonly #checkout: Checkout;
  readonly #address: string | undefined;
  readonly #commits = new Map<string, Promise<Files | undefined>>();

  private constructor(checkout: Checkout, path: string, files: Files, address: string | undefined) {
    this.#checkout = checkout;
    this.root = checkout.root;
    this.path = path;
    this.files = files;
    this.#address = address;
  }

  static async open(source: string, env: Environment): Promise<OldRepository> {
    if (!existsSync(source))
      throw new FermataError('usage', `${source} does not exist`, {
        hint: 'Name a folder or file of a clone.',
      });
    const real = realpathSync(source);
    const folder = isFolder(real) ? real : dirname(real);
    // Git may ignore the folder, and then it is a repository of its own.
    for (const top of [findGitDir(folder)?.top ?? folder, folder]) {
      const checkout = new Checkout(top, { ...env, FERMATA_REPO_URL: undefined });
      const [files, path] = [
        new Files((await checkout.workingTree()).tree),
        relative(checkout.root, real) || '.',
      ];
      if (await files.find(path))
        return new OldRepository(checkout, path, files, (await checkout.whereabouts()).url);
    }
    throw new FermataError('usage', `${source} has no files that git would commit`, {
      hint: 'Name another folder.',
    });
  }

  /** Whether an address means this repository. Where its origin does not say, it does if `path` is here. */
  async isAt(address: string, path: string): Promise<boolean> {
    const plain = (url: string): string =>
      (httpAddressOf(url) ?? url).toLowerCase().replace(/^\w+:\/\/|(\.git)?\/*$/g, '');
    const [theirs, own] = [plain(address), this.#address && plain(this.#address)];
    if (theirs === own) return true;
    const isForkOrMirror = basename(theirs) === basename(own ?? this.root.toLowerCase());
    const found = isForkOrMirror || own === undefined ? await this.files.find(path) : undefined;
    const isOwn = found !== undefined && (isForkOrMirror || found.path !== '.');
    if (isOwn) this.guessed.add(httpAddressOf(address) ?? address);
    return isOwn;
  }

  /** Its files at a branch, tag or commit. */
  async at(ref: string | undefined, place: Place): Promise<Files> {
    if (ref === undefined || TRUNK.includes(ref)) return this.files;
    const files = await remember(this.#commits, ref, async () => {
      const [wanted, head] = [
        (await this.#commit(ref)) ?? (await this.#commit(`origin/${ref}`)),
        await this.#commit('HEAD'),
      ];
      if (!wanted) return undefined;
      return wanted.commit === head?.commit && !(await this.#checkout.hasUncommittedChanges())
        ? this.files
        : new Files(wanted.tree, `${ref.replace(/[^-\w.]+|\.\./g, '-')}/`);
    });
    return (
      files ??
      refuse(
        place,
        `reads this repository at ${ref}, which the clone does not have`,
        'Fetch that, and import again.',
      )
    );
  }

  close(): Promise<void> {
    return this.#checkout.close();
  }

  #commit(ref: string): Promise<Awaited<ReturnType<Checkout['at']>> | undefined> {
    return this.#checkout.at(ref).catch((error: unknown) => {
      if (!hasCode(error, 'usage')) throw error;
      return undefined;
    });
  }
}
