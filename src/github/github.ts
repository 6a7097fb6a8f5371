import type { Http } from '../http/http.ts';
import type { GitHubError } from './failure.ts';
import { Installation, type Grant } from './installation.ts';
import { DEFAULT_TIMING, type ApiRoute } from './octokit.ts';
import type { GitHubSettings } from './settings.ts';

/** The hub's access to GitHub. It lasts as long as the process, and each job gets an `Api` of its own. */
export class GitHub {
  readonly settings: GitHubSettings;
  readonly route: ApiRoute;
  readonly #access: Installation | string;
  /** The owner of a token, once it is known. */
  user: string | undefined;
  #limit: GitHubError | undefined;

  constructor(settings: GitHubSettings, http: Http, timing = DEFAULT_TIMING) {
    const { login } = settings;
    this.settings = settings;
    this.route = { apiUrl: settings.apiUrl, http, timing };
    this.#access = login.type === 'app' ? new Installation(settings, login, this.route) : login.token;
  }

  /** The token, which serves git too, and an App's own login. */
  async grant(): Promise<Pick<Grant, 'token'> & Partial<Grant>> {
    return typeof this.#access === 'string' ? { token: this.#access } : this.#access.grant();
  }

  /** Asking again before a rate limit ends can get an integration banned. */
  assertNotLimited(): void {
    if (this.#limit && (this.#limit.limitedUntil ?? 0) > Date.now()) throw this.#limit;
  }

  learnFrom(failure: GitHubError): void {
    if (failure.limitedUntil !== undefined) this.#limit = failure;
    if (failure.status === 401 && typeof this.#access !== 'string') this.#access.forget();
  }
}
