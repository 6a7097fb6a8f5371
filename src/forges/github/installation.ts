import { createAppAuth } from '@octokit/auth-app';
import * as z from 'zod';

import type { AppLogin } from '../login.ts';
import { Requests } from '../requests.ts';
import type { Route } from '../route.ts';
import { createOctokit } from './octokit.ts';

export type RepoName = Readonly<Record<'owner' | 'repo', string>>;

export interface Grant {
  readonly token: string;
  /** The login that the App writes as. */
  readonly author: string;
  readonly expires: number;
  /** `read` or `write`, by the API's name for each. */
  readonly permissions: Readonly<Partial<Record<string, string>>>;
}

const installationSchema = z.object({ id: z.int(), app_slug: z.string() });
/** A token lasts an hour. Renewing it half-way lets git fetches go on through an outage of the API. */
const RENEW_WITHIN = 30 * 60_000;
const MARGIN = 60_000;

/** An App's access to the one repository. Its installation is looked up anew for each token. */
export class Installation {
  readonly #route: Route;
  readonly #repo: RepoName;
  readonly #login: AppLogin;
  #held: Grant | undefined;
  #renewing: Promise<Grant> | undefined;
  #triedEarly = 0;

  constructor(route: Route, repo: RepoName, login: AppLogin) {
    // A copy: git needs tokens through a rate limit of the repository's API, which logins do not count against.
    this.#route = { ...route };
    this.#repo = repo;
    this.#login = login;
  }

  /** While the token in hand is good, nobody waits for the next. */
  async grant(): Promise<Grant> {
    const [held, now] = [this.#held, Date.now()];
    if (!held || held.expires - now < MARGIN) return this.#renew();
    if (held.expires - now < RENEW_WITHIN && now - this.#triedEarly > MARGIN) {
      this.#triedEarly = now;
      this.#renew().catch(() => undefined);
    }
    return held;
  }

  /** GitHub refused the token, as it does once the App is installed anew. */
  forget(): void {
    this.#held = undefined;
  }

  #renew(): Promise<Grant> {
    return (this.#renewing ??= this.#request()
      .then((grant) => (this.#held = grant))
      .finally(() => (this.#renewing = undefined)));
  }

  #request(): Promise<Grant> {
    const { owner, repo } = this.#repo;
    const { request, rest } = createOctokit(this.#route);
    const auth = createAppAuth({ ...this.#login, request });
    const logIn = async (): Promise<Grant> => {
      const headers = { authorization: `bearer ${(await auth({ type: 'app' })).token}` };
      const found = await rest.apps.getRepoInstallation({ owner, repo, headers });
      const { id: installationId, app_slug: slug } = installationSchema.parse(found.data);
      const { token, expiresAt, permissions } = await auth({
        type: 'installation',
        installationId,
        repositoryNames: [repo],
      });
      return { token, author: `${slug}[bot]`, expires: Date.parse(expiresAt), permissions };
    };
    return new Requests(this.#route).call(`log in as the App of ${owner}/${repo}`, z.custom<Grant>(), logIn);
  }
}
