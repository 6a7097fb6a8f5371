import fs from 'node:fs';
import { join, relative } from 'node:path';

import { execa } from 'execa';

import { lazy } from '../collections.ts';
import type { Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { linksReader, type ReadLinks } from './ancestry.ts';
import { CatFile } from './cat-file.ts';
import { commitTree, type ReadObject } from './commit-tree.ts';
import { httpAddressOf } from './http-address.ts';
import { findGitDir, findRoot, isFolder, isGitDir, whatNeedsGit } from './layout.ts';
import type { Merge, MergeRequest, Repository, Snapshot, Whereabouts } from './repository.ts';
import { workingTree } from './working-tree.ts';

const NO_SUCH_COMMIT = 'Needed a single revision';

/**
 * A fleet on disk, read in place. The `git` program reads it where there is one, because only that knows
 * linked worktrees, partial clones and `HEAD~2`. Without it, isomorphic-git reads an ordinary clone.
 */
export class Checkout implements Repository {
  readonly root: string;
  readonly #env: Environment;
  /** The fleet's folder inside a bare repository. Elsewhere `root` is that folder. */
  readonly #inBare: string | undefined;
  #objects: CatFile | undefined;
  #links: ReadLinks = () => Promise.resolve(undefined);

  /** `path` within `directory` may be anywhere under the fleet's root. */
  constructor(directory: string, env: Environment, path = '.') {
    this.#inBare = isGitDir(directory) ? path : undefined;
    const start = this.#inBare === undefined ? join(directory, path) : directory;
    if (!isFolder(start)) {
      throw new FermataError('usage', `${start} is not a folder`, { hint: 'Give --repo a folder or a URL.' });
    }
    this.root = this.#inBare === undefined ? findRoot(fs.realpathSync(start)) : fs.realpathSync(start);
    // Git sets these for its hooks, and they would stand in for the repository that holds the folder.
    const { GIT_DIR, GIT_WORK_TREE, GIT_INDEX_FILE, ...own } = env;
    this.#env = { ...own, GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C' };
  }

  async at(ref: string): Promise<Snapshot & { commit: string }> {
    const result = await this.git(
      'rev-parse',
      '--show-prefix',
      '--verify',
      '--end-of-options',
      `${ref}^{commit}`,
    );
    if (result === 'no-git') return this.#withoutGit(ref);
    if (!result.ok) throw this.#unresolved(ref, result.stderr);
    const [prefix = '', commit = ''] = result.stdout.split('\n');
    if (!/^[0-9a-f]+$/.test(commit)) throw this.#unresolved(ref, NO_SUCH_COMMIT);
    const objects = (this.#objects ??= new CatFile(this.root, this.#env));
    return this.#snapshot((id) => objects.read(id), commit, this.#inBare ?? prefix);
  }

  /** A bare repository has none, and gives its default branch. */
  async workingTree(): Promise<Snapshot> {
    if (this.#inBare !== undefined) return this.at('HEAD');
    const [listed, format] = await Promise.all([
      this.output('ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'),
      this.output('rev-parse', '--show-object-format'),
    ]);
    const ignored = new Set(listed.split('\0').map((path) => path.replace(/\/$/, '')));
    return {
      commit: undefined,
      tree: workingTree(this.root, { ignored, hash: format === 'sha256' ? format : 'sha1' }),
    };
  }

  /** It reads the way that `at` last did. */
  readonly links: ReadLinks = (commit) => this.#links(commit);

  async has(commit: string): Promise<boolean> {
    return (await this.links(commit)) !== undefined;
  }

  /** How much history a clone has is its owner's choice. */
  readonly deepen: Repository['deepen'] = () => Promise.resolve(false);

  async merging<T>({ branch, commit }: MergeRequest, use: (merge: Merge) => Promise<T>): Promise<T> {
    const [target, source] = [await this.at(`refs/heads/${branch}`), await this.at(commit)];
    const { mergeCommits } = await import('./merge-commits.ts');
    return use(await mergeCommits(this, target, source, branch));
  }

  async hasUncommittedChanges(): Promise<boolean> {
    return (await this.output('--no-optional-locks', 'status', '--porcelain', '--', '.')) !== '';
  }

  /** The address that it was cloned from, as git has it. */
  async origin(): Promise<string> {
    const result = await this.git('remote', 'get-url', 'origin');
    if (result !== 'no-git' && result.ok) return result.stdout;
    const said = result === 'no-git' ? 'git is not on PATH' : result.stderr.replace(/^(fatal|error): /, '');
    throw new FermataError('usage', `cannot tell where ${this.root} was cloned from: ${said}`, {
      hint: 'Check the repository out with git first, or name it in FERMATA_REPO_URL.',
    });
  }

  /** Git is asked once: the Flux engine wants this for every local chart. */
  readonly whereabouts: () => Promise<Whereabouts> = lazy(async () => {
    const urls = [await this.output('remote', 'get-url', 'origin'), this.#env.FERMATA_REPO_URL ?? ''];
    const root = this.#inBare ?? (await this.output('rev-parse', '--show-prefix'));
    return { url: urls.map(httpAddressOf).find(Boolean), root };
  });

  close(): Promise<void> {
    this.#objects?.close();
    return Promise.resolve();
  }

  #snapshot(read: ReadObject, commit: string, folder: string): Snapshot & { commit: string } {
    this.#links = linksReader(read);
    return { commit, tree: commitTree(read, commit, folder) };
  }

  protected async git(
    ...args: string[]
  ): Promise<'no-git' | { ok: boolean; stdout: string; stderr: string }> {
    const options = {
      cwd: this.root,
      env: this.#env,
      extendEnv: false,
      reject: false,
      stdin: 'ignore',
    } as const;
    const { code, failed, stdout, stderr } = await execa('git', args, options);
    return code === 'ENOENT' ? 'no-git' : { ok: !failed, stdout, stderr };
  }

  /** For questions whose answer only adds detail, and which a folder outside git cannot answer. */
  protected async output(...args: string[]): Promise<string> {
    const result = await this.git(...args);
    return result !== 'no-git' && result.ok ? result.stdout : '';
  }

  #unresolved(ref: string, said: string): FermataError {
    if (said.includes('not a git repository')) {
      return new FermataError('usage', `${this.root} is not in a git repository`, {
        hint: 'Run git init, and commit the files.',
      });
    }
    if (!said.includes(NO_SUCH_COMMIT))
      return new FermataError('git', `git cannot read ${this.root}: ${said}`);
    return new FermataError('usage', `${ref} names no commit in ${this.root}`, {
      hint:
        ref === 'HEAD' ? 'Commit the files first.' : 'Check the name. In a shallow clone, fetch it first.',
    });
  }

  async #withoutGit(ref: string): Promise<Snapshot & { commit: string }> {
    const found = findGitDir(this.root);
    if (found === undefined) throw this.#unresolved(ref, 'not a git repository');
    const { top, gitdir } = found;
    const feature = whatNeedsGit(gitdir);
    if (feature !== undefined) {
      throw new FermataError('missing-tool', `${top} is ${feature}, which only the git program can read`, {
        hint: 'Install git, and put it on PATH.',
      });
    }
    const { objectReader, resolveCommit } = await import('./object-store.ts');
    const cache = {};
    try {
      const commit = await resolveCommit(gitdir, cache, ref);
      const folder = this.#inBare ?? relative(top, this.root);
      return this.#snapshot(objectReader(gitdir, cache), commit, folder);
    } catch (cause) {
      throw new FermataError('git', `cannot read ${ref} in ${top} without the git program`, {
        hint: 'Check the name, or install git: forms like HEAD~1 need it.',
        cause,
      });
    }
  }
}
