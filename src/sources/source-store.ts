import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

import { ChartCache } from '../charts/chart-cache.ts';
import type { ChartStoreOptions, DownloadRequest } from '../charts/chart-store.ts';
import { Logins } from '../charts/remote/access.ts';
import { HttpClient } from '../charts/remote/http-client.ts';
import { bodyOf, shown } from '../charts/remote/http-errors.ts';
import { authorizationOf } from '../charts/remote/login.ts';
import { DEFAULT_TIMING, withinDeadline, type Timing } from '../charts/remote/timing.ts';
import { SharedWork } from '../charts/shared-work.ts';
import type { Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import type { GitChart } from '../fleet/desired-set.ts';
import { LIMITS } from '../fleet/limits.ts';
import { describeFloating, LOCK_FILE, type GitPin, type UrlPin } from '../fleet/lock-file.ts';
import { InvalidRepository } from '../fleet/problem.ts';
import { RepoFiles } from '../fleet/repo-files.ts';
import { findLocalChart, type ChartInRepo } from '../fleet/resolve/local-chart.ts';
import { digestOf, sha256 } from '../json.ts';
import type { GitSource } from './git-source.ts';

export interface SourceRequest extends DownloadRequest {
  /** For untrusted input: whether an address may be asked at all. */
  readonly mayReach?: ((address: string) => Promise<boolean>) | undefined;
}

export type SourceStoreOptions = Omit<ChartStoreOptions, 'packageChart' | 'ecrLogin'>;

const FILE = 'file';

/** Fetches other git repositories and addresses, as they are pinned. What is in the cache needs no network or login. */
export class SourceStore {
  readonly #env: Environment;
  readonly #cache: ChartCache;
  readonly #logins: Logins;
  readonly #timing: Timing;
  readonly #http: HttpClient;
  readonly #work = new SharedWork<string>();

  constructor(options: SourceStoreOptions) {
    this.#env = options.env;
    this.#cache = new ChartCache(options.cacheDir);
    this.#logins = new Logins(options);
    this.#timing = { ...DEFAULT_TIMING, ...options.timing };
    this.#http = new HttpClient(options.env, this.#timing);
  }

  async repository(pin: GitPin, request: SourceRequest): Promise<RepoFiles> {
    const { treeIn } = await import('./git-source.ts');
    const gitdir = await this.#cached(pin.git, pin.commit, request, async (shared) => {
      const source = await this.#git(pin.git, shared);
      return this.#cache.withScratch((scratch) => source.fetch(pin.commit, scratch));
    });
    return new RepoFiles(treeIn(gitdir, pin.commit));
  }

  async chart({ pin, path }: GitChart, request: SourceRequest): Promise<ChartInRepo> {
    const repo = await this.repository(pin, request);
    return insideSource(pin, () => findLocalChart(repo, path, { file: path }));
  }

  async file({ url, digest }: UrlPin, request: SourceRequest): Promise<Buffer> {
    const folder = await this.#cached(url, digest, request, async (shared) => {
      const bytes = await this.#download(url, shared);
      if (digestIn(bytes) === digest) return new Map([[FILE, bytes]]);
      throw new FermataError(
        'source',
        `${shown(new URL(url))} has the digest ${digestIn(bytes)}, but ${LOCK_FILE} pins ${digest}`,
        {
          hint: `Its content has changed. To take that, run fermata lock --update ${url} and commit the file.`,
        },
      );
    });
    return readFile(join(folder, FILE));
  }

  /** The commit that a ref names now, or the digest of what is at an address now. */
  async latest(
    source: Omit<GitPin, 'commit'> | Omit<UrlPin, 'digest'>,
    request: SourceRequest,
  ): Promise<string> {
    return this.#inTime('git' in source ? source.git : source.url, request, async (bounded) => {
      if ('git' in source) return (await this.#git(source.git, bounded)).lookUp(source.ref);
      const bytes = await this.#download(source.url, bounded);
      await this.#cache.obtain(identityOf(source.url, digestIn(bytes)), () =>
        Promise.resolve(new Map([[FILE, bytes]])),
      );
      return digestIn(bytes);
    });
  }

  async #cached(
    address: string,
    pinned: string,
    request: SourceRequest,
    fetch: (shared: SourceRequest) => Promise<ReadonlyMap<string, Uint8Array>>,
  ): Promise<string> {
    await requireReach(address, request);
    const identity = identityOf(address, pinned);
    return this.#work
      .run(digestOf([identity, request.registries]), request.signal, (signal) =>
        this.#cache.obtain(identity, () => this.#inTime(address, { ...request, signal }, fetch)),
      )
      .finally(() => this.#logins.teach(request.redactor));
  }

  #inTime<T>(
    address: string,
    request: SourceRequest,
    work: (bounded: SourceRequest) => Promise<T>,
  ): Promise<T> {
    return withinDeadline(this.#timing, `${address} did not deliver`, request.signal, (signal) =>
      work({ ...request, signal }),
    );
  }

  async #download(address: string, { registries, signal }: SourceRequest): Promise<Buffer> {
    const [url, access] = [new URL(address), await this.#logins.accessTo(address, registries)];
    const authorization = authorizationOf(access.login);
    const answer = await this.#http.get({ url, access, authorization, maxBytes: LIMITS.yamlBytes, signal });
    const bytes = bodyOf(answer, access, 'Check the address.');
    const start = bytes.toString('utf8', 0, 1024).trimStart();
    if (start !== '' && !/^<(!doctype )?html/i.test(start)) return bytes;
    throw new FermataError('source', `${shown(url)} is ${start ? 'a web page' : 'empty'}`, {
      hint: 'Give the address of the file itself, as curl would download it.',
    });
  }

  async #git(address: string, { registries, signal }: SourceRequest): Promise<GitSource> {
    const { GitSource } = await import('./git-source.ts');
    return new GitSource(address, await this.#logins.accessTo(address, registries), {
      http: this.#http,
      env: this.#env,
      signal,
    });
  }
}

export async function requireReach(address: string, { mayReach }: SourceRequest): Promise<void> {
  if ((await mayReach?.(address)) === false)
    throw new FermataError(
      'source',
      `it comes from ${address}, which the base branch neither uses nor has under registries`,
    );
}

/** Says of each problem which source it is in. */
export async function insideSource<T>(pin: GitPin, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof InvalidRepository)) throw error;
    const where = `in ${describeFloating(pin)}`;
    throw new InvalidRepository(
      error.problems.map((problem) => ({
        ...problem,
        message: `${problem.message}, ${where}`,
        fix: problem.fix.replace(/(the folder of )?fermata\.yaml/, 'the top of that repository'),
      })),
    );
  }
}

const identityOf = (address: string, pinned: string): string => `source ${address} ${pinned}`;
const digestIn = (bytes: Uint8Array): string => `sha256:${sha256(bytes)}`;
