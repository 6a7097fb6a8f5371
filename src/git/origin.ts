import fs from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';

import * as git from 'isomorphic-git';
import pRetry from 'p-retry';

import type { Environment } from '../environment.ts';
import { FermataError, messageOf } from '../errors.ts';
import { parseSshAddress } from '../fleet/addresses.ts';
import type { Http } from '../http/http.ts';
import { connectionHint, NoAnswer } from '../http/no-answer.ts';
import { gitHttp, type GitTransport } from './git-http.ts';
import { SshRefusal } from './ssh/exchange.ts';
import { gitSsh } from './ssh/git-ssh.ts';

export interface Server {
  readonly url: string;
  readonly transport: GitTransport;
  readonly token?: (() => Promise<string | undefined>) | undefined;
}

export interface RemoteOptions extends Omit<Server, 'transport'> {
  readonly http: Http;
  /** For SSH. */
  readonly env: Environment;
  /** The fleet's folder in the repository. */
  readonly root: string;
  /** Where to keep what is fetched. */
  readonly directory: string;
}

/** The server of the profile repository. */
export function originOf({ url, http, env, token }: RemoteOptions, signal?: AbortSignal): Origin {
  const ssh = parseSshAddress(url);
  return new Origin(
    ssh ? { url, transport: gitSsh(ssh, { env }, signal) } : { url, transport: gitHttp(http, signal), token },
    signal,
  );
}

/** A bare repository on disk, and the pack indexes that have been read from it. */
export interface Copy {
  readonly gitdir: string;
  readonly cache: object;
}

/** How far back to fetch, in growing steps. Each downloads a snapshot again, so the first is enough for most. */
export const DEPTHS = [50, 500, 4000];

/** What isomorphic-git is told, since it takes no other kind of address. The transport knows the real one. */
const OVER_SSH = 'https://ssh.invalid/repository';

/** A git server, over HTTP(S) or SSH and with no `git` program. */
export class Origin {
  /** Without any login, so it is fit to show. */
  readonly url: string;
  readonly #server: Server;
  readonly #httpUrl: string;
  readonly #login: git.GitAuth | undefined;
  readonly #signal: AbortSignal | undefined;

  constructor(server: Server, signal?: AbortSignal) {
    const isSsh = parseSshAddress(server.url) !== undefined;
    if (!isSsh && !(/^https?:\/\//.test(server.url) && URL.canParse(server.url))) {
      throw new FermataError('usage', "the repository's address is not an HTTP(S) or SSH address", {
        hint: 'Write it as https://HOST/OWNER/NAME.git or git@HOST:OWNER/NAME.git, or clone it and name the folder.',
      });
    }
    const url = new URL(isSsh ? OVER_SSH : server.url);
    const [username, password] = [url.username, url.password].map(decodeURIComponent);
    this.#login = username ? { username, password } : undefined;
    this.#httpUrl = `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
    this.url = isSsh ? server.url : this.#httpUrl;
    this.#server = server;
    this.#signal = signal;
  }

  /** Repeats `work` after a passing fault, and puts what finally goes wrong into words. */
  async reach<T>(ref: string, work: () => Promise<T>): Promise<T> {
    try {
      return await pRetry(work, {
        retries: 2,
        minTimeout: 200,
        onFailedAttempt: () => this.#server.transport.forgetGreetings?.(),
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
      hint: `Name a branch, a tag or a whole commit hash.${ref.startsWith('refs/heads/') ? ' A hub follows the branch in FERMATA_BRANCH.' : ''}`,
    });
  }

  /** An empty one, which the caller removes. */
  async createCopy(directory: string): Promise<Copy> {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    const gitdir = await mkdtemp(join(directory, 'git-'));
    await git.init({ fs, gitdir, bare: true });
    await git.addRemote({ fs, gitdir, remote: 'origin', url: this.#httpUrl });
    return { gitdir, cache: {} };
  }

  /**
   * If `depth` reaches from the commit down to `have`, or to an ancestor of it that the copy holds, only the
   * difference is downloaded. Otherwise the whole snapshot is. A fetch that fails can leave the copy unusable.
   */
  async fetch({ gitdir, cache }: Copy, commit: string, have: string, depth: number): Promise<void> {
    const wanted = { remote: 'origin', ref: have, remoteRef: commit, singleBranch: true, depth };
    const common = { ...(await this.#access()), fs, gitdir, cache };
    await git.fetch({ ...common, ...wanted }).catch((error: unknown) => {
      // Over SSH, plain git gives out only what a branch or tag points to. Forges give out any commit.
      if (!messageOf(error).includes('not our ref')) throw error;
      this.#server.transport.forgetGreetings?.();
      return git.fetch({ ...common, remote: 'origin', ref: 'HEAD', tags: true, depth: DEPTHS.at(-1) });
    });
    // A fetch reports success even for a commit that does not exist.
    await git.readCommit({ fs, gitdir, cache, oid: commit });
  }

  async #access(): Promise<{ http: git.HttpClient; url: string; headers: Record<string, string> }> {
    const token = this.#login ? undefined : await this.#server.token?.();
    const { username, password = '' } = this.#login ?? {
      username: token && 'x-access-token',
      password: token,
    };
    const basic = Buffer.from(`${username ?? ''}:${password}`).toString('base64');
    return {
      http: this.#server.transport,
      url: this.#httpUrl,
      headers: username ? { Authorization: `Basic ${basic}` } : {},
    };
  }

  #explain(error: unknown, ref: string): unknown {
    if (error instanceof SshRefusal)
      return new FermataError('git', `cannot fetch ${ref} from ${this.url}: ${error.message}`, error);
    if (error instanceof FermataError) return error;
    const status = error instanceof git.Errors.HttpError ? error.data.statusCode : 0;
    const hint = [401, 403, 404].includes(status)
      ? 'Check the address, and that FERMATA_FORGE_TOKEN, FERMATA_GITHUB_TOKEN or the App may read the repository.'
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
