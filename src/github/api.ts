import type { Octokit } from '@octokit/rest';
import * as z from 'zod';

import { sleep } from '../async.ts';
import { GitHubError } from './failure.ts';
import type { GitHub } from './github.ts';
import { createOctokit } from './octokit.ts';

/** What every request about the repository starts from. */
type Common = {
  readonly owner: string;
  readonly repo: string;
  readonly per_page?: number;
  readonly page?: number;
  readonly request?: { readonly retries: number };
};
export type Send = (rest: Octokit['rest'], common: Common) => Promise<{ data: unknown }>;

const PAGE = 100;
const MOST_PAGES = 50;
const CREATE_ATTEMPTS = 3;

/** Requests on behalf of one job. `doing` completes the sentence "cannot …" of a `GitHubError`. */
export class Api {
  readonly isApp: boolean;
  readonly #github: GitHub;
  readonly #signal: AbortSignal;

  constructor(github: GitHub, signal: AbortSignal) {
    this.isApp = github.settings.login.type === 'app';
    this.#github = github;
    this.#signal = signal;
  }

  /** The login that Fermata's comments and issues have. */
  async author(): Promise<string> {
    const known = (await this.#github.grant()).author ?? this.#github.user;
    if (known !== undefined) return known;
    const user = z.object({ login: z.string() });
    const { login } = await this.call("read the token's owner", user, (rest) =>
      rest.users.getAuthenticated(),
    );
    return (this.#github.user = login);
  }

  /** For a read or an update, which is safe to repeat. */
  async call<T>(doing: string, schema: z.ZodType<T>, send: Send): Promise<T> {
    const { settings, route } = this.#github;
    this.#signal.throwIfAborted();
    this.#github.assertNotLimited();
    const { token } = await this.#github.grant();
    const octokit = createOctokit(route, this.#signal);
    octokit.hook.before('request', ({ headers }) => void (headers.authorization = `token ${token}`));
    try {
      return schema.parse((await send(octokit.rest, { owner: settings.owner, repo: settings.repo })).data);
    } catch (error) {
      this.#signal.throwIfAborted();
      const failure = new GitHubError(doing, error);
      this.#github.learnFrom(failure);
      throw failure;
    }
  }

  /** The first match in a list. Pages go by number, so that no answer can send the token to another address. */
  async find<T>(
    doing: string,
    item: z.ZodType<T>,
    list: Send,
    matches: (item: T) => boolean,
  ): Promise<T | undefined> {
    for (let page = 1; page <= MOST_PAGES; page++) {
      const items = await this.call(doing, z.array(item), (rest, common) =>
        list(rest, { ...common, per_page: PAGE, page }),
      );
      const found = items.find(matches);
      if (found !== undefined || items.length < PAGE) return found;
    }
    return undefined;
  }

  /** A 502 or a timeout may hide a success, so a create is repeated only once `find` has not found it. */
  async create<T>(
    doing: string,
    schema: z.ZodType<T>,
    send: Send,
    find: () => Promise<T | undefined>,
  ): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.call(doing, schema, (rest, common) =>
          send(rest, { ...common, request: { retries: 0 } }),
        );
      } catch (error) {
        if (!(error instanceof GitHubError) || !error.isInconclusive) throw error;
        await sleep(2 * attempt * this.#github.route.timing.second, this.#signal);
        const found = await find();
        if (found !== undefined) return found;
        if (attempt === CREATE_ATTEMPTS) throw error;
      }
    }
  }
}
