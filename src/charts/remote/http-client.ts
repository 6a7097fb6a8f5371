import { sleep } from '../../async.ts';
import { remember } from '../../collections.ts';
import type { Environment } from '../../environment.ts';
import { Http, type Answer } from '../../http/http.ts';
import { NoAnswer } from '../../http/no-answer.ts';
import { chartError } from '../chart-error.ts';
import type { Access } from './access.ts';
import { connectionError, shown } from './http-errors.ts';
import type { Timing } from './timing.ts';

export interface Get {
  readonly url: URL;
  readonly access: Access;
  /** Sent to the origin of `access`, and nowhere else. */
  readonly authorization: string | undefined;
  /** A login to post, in the same way. */
  readonly form?: URLSearchParams | undefined;
  /** To post wherever the request leads. */
  readonly body?: string | undefined;
  readonly headers?: Readonly<Record<string, string>>;
  readonly maxBytes: number;
  readonly signal: AbortSignal;
}

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 10;

/** Requests with redirects and retries. It alone decides where a login may go, and when HTTP will do. */
export class HttpClient {
  readonly #env: Environment;
  readonly #timing: Timing;
  /** By the certificates that they trust and show. */
  readonly #connections = new Map<string, Http>();

  constructor(env: Environment, timing: Timing) {
    this.#env = env;
    this.#timing = timing;
  }

  /** The last answer, whatever its status. */
  async get(request: Get): Promise<Answer> {
    let { url } = request;
    for (let hop = 0; hop <= MOST_REDIRECTS; hop++) {
      const answer = await this.#withRetries(url, request);
      const { location } = answer.headers;
      if (!REDIRECTS.includes(answer.status) || location === undefined) return answer;
      url = follow(url, location);
    }
    throw chartError(
      `${shown(request.url)} redirects more than ${MOST_REDIRECTS} times`,
      "Check the address and the server's configuration.",
    );
  }

  async #withRetries(url: URL, request: Get): Promise<Answer> {
    const { attempts, backoffMs, deadlineMs } = this.#timing;
    for (let attempt = 1; ; attempt++) {
      let wait = backoffMs * 2 ** (attempt - 1) * (0.75 + Math.random() / 2);
      try {
        const answer = await this.#exchange(url, request);
        wait = Math.max(wait, retryAfterMs(answer));
        if (!isBusy(answer) || attempt >= attempts || wait > deadlineMs / 2) return answer;
      } catch (error) {
        if (!(error instanceof NoAnswer)) throw error;
        if (error.fault === 'timeout') attempt++;
        if (!error.isTransient || attempt >= attempts) throw connectionError(url, error);
      }
      await sleep(wait, request.signal);
    }
  }

  #exchange(
    url: URL,
    { access, authorization, headers, form, body: open, maxBytes, signal }: Get,
  ): Promise<Answer> {
    if (url.protocol === 'http:' && !access.registry?.plainHttp) {
      throw chartError(
        `${shown(url)} is plain HTTP, which anyone on the way can read and change`,
        'Use HTTPS, or add a registries entry for it with plainHttp: true.',
      );
    }
    const isOwn = url.origin === access.origin;
    const { ca, cert, key } = access.login;
    const { connectMs, stallMs: silenceMs } = this.#timing;
    // A private registry may keep its files on a public host, so its CA adds to the usual ones.
    const settings = { connectMs, alsoCa: ca, ...(isOwn && { cert, key }) };
    const http = remember(this.#connections, JSON.stringify(settings), () => new Http(this.#env, settings));
    const secret = isOwn ? form?.toString() : undefined;
    const body = secret ?? open;
    return http.request(url, {
      method: body ? 'POST' : 'GET',
      headers: {
        ...headers,
        authorization: isOwn ? authorization : undefined,
        ...(secret && { 'content-type': 'application/x-www-form-urlencoded' }),
      },
      body,
      silenceMs,
      maxBytes,
      signal,
    });
  }
}

/** Resolves an address that the server at `from` gave. What began with TLS stays with it. */
export function follow(from: URL, reference: string): URL {
  const to = URL.canParse(reference, from.href) ? new URL(reference, from) : undefined;
  if (to?.protocol !== 'https:' && to?.protocol !== 'http:') {
    throw chartError(`${shown(from)} leads to an address that is not HTTP`, 'Tell those who run the server.');
  }
  if (from.protocol === 'https:' && to.protocol === 'http:') {
    throw chartError(
      `${shown(from)} leads from HTTPS to plain HTTP, at ${shown(to)}`,
      'Have the server give out HTTPS addresses.',
    );
  }
  return to;
}

function isBusy({ status }: Answer): boolean {
  return status === 408 || status === 429 || status >= 500;
}

/** `Retry-After` is seconds or a date. */
function retryAfterMs({ headers }: Answer): number {
  const value = headers['retry-after'] ?? '';
  return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) || 0;
}
