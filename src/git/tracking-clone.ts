import pLimit from 'p-limit';
import pRetry from 'p-retry';

import { coalesce } from '../async.ts';
import { remember } from '../collections.ts';
import type { Environment } from '../environment.ts';
import { FermataError, hasCode } from '../errors.ts';
import { Checkout } from './checkout.ts';
import { httpAddressOf } from './http-address.ts';
import type { Repository, Side } from './repository.ts';

export interface Upstream {
  /** Anything that git can fetch from. */
  readonly url: string;
  /** `user:password`, for an HTTP(S) address that has none of its own. */
  readonly login: string | undefined;
}

const REMOTE = 'fermata-upstream';
const FETCH = [
  'fetch',
  '--quiet',
  '--no-tags',
  '--no-recurse-submodules',
  '--no-auto-gc',
  '--no-write-fetch-head',
];

/** A clone whose branches are the server's. It fetches the commits that it lacks, and changes no ref or file. */
export class TrackingClone extends Checkout {
  /** Without any login, so it is fit to show. */
  readonly #shownUrl: string;
  readonly #oneFetch = pLimit(1);
  readonly #lookups = new Map<string, () => Promise<string>>();

  constructor(directory: string, env: Environment, path: string, upstream: Upstream) {
    super(directory, withConfig(env, configFor(upstream)), path);
    this.#shownUrl = (/^https?:/.test(upstream.url) && httpAddressOf(upstream.url)) || upstream.url;
  }

  override async at(ref: string): Promise<Side> {
    const commit = ref.startsWith('refs/heads/')
      ? await remember(this.#lookups, ref, () => coalesce(() => this.#lookUp(ref)))()
      : ref;
    return this.#oneFetch(() =>
      super.at(commit).catch(async (error: unknown) => {
        if (!hasCode(error, 'usage')) throw error;
        await this.#ask(ref, ...FETCH, REMOTE, commit);
        return super.at(commit);
      }),
    );
  }

  override has(): Promise<boolean> {
    return Promise.resolve(true);
  }

  override readonly deepen: Repository['deepen'] = (commit, step) =>
    this.#oneFetch(async () => {
      if ((await this.output('rev-parse', '--is-shallow-repository')) === 'true')
        await this.#ask('the history', ...FETCH, '--unshallow', REMOTE, commit);
      // Another caller may have fetched it all since this one looked.
      return step === 0;
    });

  async #lookUp(ref: string): Promise<string> {
    const lines = (await this.#ask(ref, 'ls-remote', '--heads', REMOTE, ref)).split('\n');
    const [commit] = lines.map((line) => line.split('\t')).find(([, name]) => name === ref) ?? [];
    if (commit !== undefined) return commit;
    throw new FermataError('git', `${this.#shownUrl} has no ${ref}`, {
      hint: 'Set FERMATA_BRANCH to the branch that the clusters follow.',
    });
  }

  #ask(subject: string, ...args: string[]): Promise<string> {
    const attempt = async (): Promise<string> => {
      const result = await this.git(...args);
      if (result !== 'no-git' && result.ok) return result.stdout;
      const said = result === 'no-git' ? 'git is not on PATH' : result.stderr.replace(/^fatal: /gm, '');
      throw new FermataError('git', `cannot fetch ${subject} from ${this.#shownUrl}: ${said}`, {
        hint: 'Check that the server is up, and that the token may read the repository.',
      });
    };
    return pRetry(attempt, { retries: 2, minTimeout: 200 });
  }
}

function configFor({ url, login }: Upstream): [string, string][] {
  const config: [string, string][] = [
    [`remote.${REMOTE}.url`, url],
    // Git would wait for ever on a server that has stalled.
    ['http.lowSpeedLimit', '1'],
    ['http.lowSpeedTime', '60'],
  ];
  if (login === undefined || !/^https?:\/\/[^@/]+(\/|$)/.test(url)) return config;
  const header = `http.${url}.extraHeader`;
  // The empty one drops a header that the checkout has left. GitHub refuses a request with two.
  return [...config, [header, ''], [header, `Authorization: Basic ${Buffer.from(login).toString('base64')}`]];
}

/** In variables, since any user can read a process's arguments. */
function withConfig(env: Environment, config: readonly (readonly [string, string])[]): Environment {
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const added = config.flatMap(([key, value], index): [string, string][] => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(added), GIT_CONFIG_COUNT: String(first + config.length) };
}
