import fs from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';

import * as git from 'isomorphic-git';
import pRetry from 'p-retry';

import { FermataError, hasCode, messageOf } from '../errors.ts';
import type { Http } from '../http/http.ts';
import { connectionHint, NoAnswer } from '../http/no-answer.ts';
import { gitHttp } from './git-http.ts';

export interface RemoteOptions {
  readonly url: string;
  readonly http: Http;
  /** The fleet's folder in the repository. */
  readonly root: string;
  /** Where to keep what is fetched. */
  readonly directory: string;
  readonly token?: (() => Promise<string | undefined>) | undefined;
}

/** A bare repository on disk, and the pack indexes that have been read from it. */
export interface Copy {
  readonly gitdir: string;
  readonly cache: object;
}

/** How far back to fetch, in growing steps. Each downloads a snapshot again, so the first is enough for most. */
export const DEPTHS = [50, 500, 4000];

/** A git server, over HTTP(S) and with no `git` program. */
export class Origin {
  /** Without any login, so it is fit to show. */
  readonly url: string;
  readonly #options: RemoteOptions;
  readonly #login: git.GitAuth | undefined;
  readonly #signal: AbortSignal | undefined;

  constructor(options: RemoteOptions, signal?: AbortSignal) {
    if (!/^https?:\/\//.test(options.url) || !URL.canParse(options.url)) {
      throw new FermataError('usage', "the repository's address is not an HTTP(S) URL", {
        hint: 'Write it as https://HOST/OWNER/NAME.git, or clone it and name the folder. SSH is not supported.',
      });
    }
    const url = new URL(options.url);
    const [username, password] = [url.username, url.password].map(decodeURIComponent);
    this.#login = username ? { username, password } : undefined;
    this.url = `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
    this.#options = options;
    this.#signal = signal;
  }

  /** Repeats `work` after a passing fault, and puts what finally goes wrong into words. */
  async reach<T>(ref: string, work: () => Promise<T>): Promise<T> {
    try {
      return await pRetry(work, {
        retries: 2,
        minTimeout: 200,
        shouldRetry: ({ error }) => isTransient(error),
      });
    } catch (error) {
      this.#signal?.throwIfAborted();
      throw this.#explain(error, ref);
    }
  }

  async lookUp(ref: string): Promise<string> {
    const access = await this.#access();
    const names =
      ref === 'HEAD' || ref.startsWith('refs/') ? [ref] : [`refs/heads/${ref}`, `refs/tags/${ref}`];
    for (const name of names) {
      const found = (await git.listServerRefs({ ...access, prefix: name, peelTags: true })).find(
        (r) => r.ref === name,
      );
      if (found) return found.peeled ?? found.oid;
    }
    throw new FermataError('git', `${this.url} has no ${ref}`, {
      hint: 'Name a branch, a tag or a whole commit hash.',
    });
  }

  /** An empty one, which the caller removes. */
  async createCopy(): Promise<Copy> {
    await mkdir(this.#options.directory, { recursive: true, mode: 0o700 });
    const gitdir = await mkdtemp(join(this.#options.directory, 'git-'));
    await git.init({ fs, gitdir, bare: true });
    await git.addRemote({ fs, gitdir, remote: 'origin', url: this.url });
    return { gitdir, cache: {} };
  }

  /**
   * If `depth` reaches from the commit down to `have`, or to an ancestor of it that the copy holds, only the
   * difference is downloaded. Otherwise the whole snapshot is. A fetch that fails can leave the copy unusable.
   */
  async fetch({ gitdir, cache }: Copy, commit: string, have: string, depth: number): Promise<void> {
    const wanted = { remote: 'origin', ref: have, remoteRef: commit, singleBranch: true, depth };
    await git.fetch({ ...(await this.#access()), fs, gitdir, cache, ...wanted });
    // A fetch reports success even for a commit that does not exist.
    await git.readCommit({ fs, gitdir, cache, oid: commit });
  }

  async #access(): Promise<{ http: git.HttpClient; url: string; headers: Record<string, string> }> {
    const token = this.#login ? undefined : await this.#options.token?.();
    const { username, password = '' } = this.#login ?? {
      username: token && 'x-access-token',
      password: token,
    };
    const basic = Buffer.from(`${username ?? ''}:${password}`).toString('base64');
    const http = gitHttp(this.#options.http, this.#signal);
    return { http, url: this.url, headers: username ? { Authorization: `Basic ${basic}` } : {} };
  }

  #explain(error: unknown, ref: string): unknown {
    if (hasCode(error, 'git', 'github', 'secret')) return error;
    const status = error instanceof git.Errors.HttpError ? error.data.statusCode : 0;
    const hint = [401, 403, 404].includes(status)
      ? 'Check the address, and that FERMATA_GITHUB_TOKEN or the App may read the repository.'
      : (connectionHint(error) ?? 'Check that the server is up, and that the commit is on it.');
    return new FermataError('git', `cannot fetch ${ref} from ${this.url}: ${messageOf(error)}`, {
      hint,
      cause: error,
    });
  }
}

function isTransient(error: Error): boolean {
  if (error instanceof git.Errors.HttpError) return error.data.statusCode >= 500;
  if (error instanceof NoAnswer) return error.isTransient && error.fault !== 'timeout';
  return !(error instanceof FermataError) && error.name !== 'TimeoutError';
}
