import pRetry from 'p-retry';

import { FermataError, messageOf } from '../errors.ts';
import type { Answer, Http, HttpRequest } from '../http/http.ts';
import { connectionHint } from '../http/no-answer.ts';
import { sha256, textAt, toJson } from '../json.ts';
import { API, FEATURES, FEATURES_HEADER } from './protocol.ts';

export interface Download {
  readonly body: Buffer;
  readonly digest: string;
}

const TIMEOUT = 30_000;
const LARGEST_DOWNLOAD = 256 * 1024 * 1024;
const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

/** The hub's `/agent/v1`, with one token. */
export class HubClient {
  readonly #base: string;
  readonly #token: string;
  readonly #http: Http;
  readonly #signal: AbortSignal;

  constructor(hub: string, token: string, http: Http, signal: AbortSignal) {
    const url = URL.canParse(hub) ? new URL(hub) : undefined;
    // Whoever can alter what the hub says owns the cluster.
    if (!url || !(url.protocol === 'https:' || (url.protocol === 'http:' && LOOPBACK.test(url.hostname)))) {
      throw new FermataError('usage', '--hub is not an HTTPS URL', {
        hint: 'Plain HTTP is allowed only on loopback.',
      });
    }
    if (!/^[!-~]+$/.test(token))
      throw new FermataError('usage', 'the token holds a space or a control character', {
        hint: 'Set it again.',
      });
    this.#base = `${url.origin}${url.pathname.replace(/\/+$/, '')}${API}`;
    this.#token = token;
    this.#http = http;
    this.#signal = signal;
  }

  /** A whole, verified body. If it still has the digest of `known`, that is all that the hub has to say. */
  async download(path: string, known?: Download): Promise<Download> {
    const parts: Buffer[] = [];
    for (let size = 0; ;) {
      const headers =
        size > 0 ? { range: `bytes=${size}-` } : known && { 'if-none-match': `"${known.digest}"` };
      const response = await this.#request(path, { headers });
      const { body } = response;
      if (response.status === 304 && known) return known;
      parts.push(body);
      size += body.length;
      const total = Number(/\/(\d+)$/.exec(response.headers['content-range'] ?? '')?.[1] ?? size);
      if (size < total && body.length > 0 && total <= LARGEST_DOWNLOAD) continue;

      const whole = Buffer.concat(parts);
      const digest = sha256(whole);
      if (response.headers.etag?.includes(digest)) return { body: whole, digest };
      throw new FermataError('hub', `what the hub sent for ${path} is truncated or altered`, {
        hint: 'The next pass fetches it again.',
      });
    }
  }

  async post(path: string, value: object): Promise<void> {
    await this.#request(path, {
      method: 'POST',
      body: toJson(value),
      headers: { 'content-type': 'application/json' },
    });
  }

  async #request(path: string, request: HttpRequest): Promise<Answer> {
    const signal = this.#signal;
    const headers = {
      ...request.headers,
      [FEATURES_HEADER]: FEATURES.join(),
      authorization: `Bearer ${this.#token}`,
    };
    const attempt = async (): Promise<Answer> => {
      const answer = await this.#http
        .request(new URL(`${this.#base}${path}`), { ...request, headers, signal, timeoutMs: TIMEOUT })
        .catch((error: unknown) => this.#unreachable(error));
      if ([429, 500, 502, 504].includes(answer.status)) throw refusal(answer);
      return answer;
    };
    const answer = await pRetry(attempt, { retries: 2, minTimeout: 250, randomize: true, signal });
    if (answer.status >= 300 && answer.status !== 304) throw refusal(answer);
    return answer;
  }

  #unreachable(cause: unknown): never {
    this.#signal.throwIfAborted();
    throw new FermataError('hub', `cannot reach the hub: ${messageOf(cause)}`, {
      hint: connectionHint(cause) ?? 'Check --hub, and that the hub is up.',
      cause,
    });
  }
}

function refusal({ status, body }: Answer): FermataError {
  let said: string | undefined;
  try {
    said = textAt(JSON.parse(body.toString('utf8')), 'message');
  } catch {
    // A proxy's error page says nothing that the status does not.
  }
  return new FermataError(
    'hub',
    `the hub answered ${status}${said === undefined ? '' : `: ${said.slice(0, 300)}`}`,
  );
}
