import pLimit from 'p-limit';

import { sleep } from '../async.ts';
import type { Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { Http, type HttpSettings } from '../http/http.ts';
import { NoAnswer, type Fault } from '../http/no-answer.ts';
import { fromJson, toJson, type Json } from '../json.ts';
import { headersOf, httpSettingsOf, type Access } from './access.ts';
import { ApiError } from './api-error.ts';
import type { Endpoint } from './endpoint.ts';

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly body?: Json;
  readonly contentType?: string;
  readonly accept?: string;
  /** Goes ahead of the queue, with a short timeout: the Lease must not wait behind bulk work. */
  readonly urgent?: boolean;
  /** Called just before each attempt. It throws to prevent it. */
  readonly guard?: (() => void) | undefined;
}

const TIMEOUTS = { connect: 5000, firstAnswer: 10_000, urgent: 4000, answer: 45_000 };
/** An urgent request has one more connection to itself. */
const IN_FLIGHT = 16;
const ATTEMPTS = { throttled: 8, failed: 4 };
const HINTS: Partial<Record<Fault, string>> = {
  'unknown-authority':
    "Check the kubeconfig's certificate-authority. Without one, SSL_CERT_FILE may name it.",
  'bad-certificate':
    "Check the kubeconfig's server and tls-server-name, and that the certificate has not expired.",
  'wants-tls': "Begin the kubeconfig's server with https://.",
  'wants-certificate': "Check the kubeconfig's client certificate.",
};

interface ApiAnswer {
  readonly status: number;
  readonly body: Json;
  readonly retryAfter: number;
}

/**
 * Raw JSON over kept-alive connections, with timeouts and retries. Kubernetes' client library is
 * not used, because it drops fields that it does not expect.
 *
 * Every request is retried, so a write whose answer was lost can come back as a conflict with itself.
 */
export class Transport {
  readonly endpoint: Endpoint;
  readonly #inFlight = pLimit(IN_FLIGHT);
  readonly #env: Environment;
  #connections: { readonly access: Access; readonly settings: HttpSettings; readonly http: Http } | undefined;
  #clockOffset: number | undefined;

  constructor(endpoint: Endpoint, env: Environment) {
    this.endpoint = endpoint;
    this.#env = env;
  }

  /** The time by the API server's clock, to about a second. All who share a cluster agree on it. */
  now(): number {
    return Date.now() + this.clockOffset;
  }

  /** How far that clock is ahead of this machine's. */
  get clockOffset(): number {
    return this.#clockOffset ?? 0;
  }

  async send(request: ApiRequest): Promise<Json> {
    for (let attempt = 1; ; attempt++) {
      const answer = await (request.urgent
        ? this.#attempt(request)
        : this.#inFlight(() => this.#attempt(request)));
      let pause = 100 * 2 ** (attempt - 1);
      if (answer instanceof NoAnswer) {
        // A cluster that never answered is given up at once, so that it delays nothing else.
        const isHopeless = this.#clockOffset === undefined && answer.fault !== 'cut-off';
        if (isHopeless || attempt >= ATTEMPTS.failed) throw this.#unreachable(answer);
      } else {
        const { status, body, retryAfter } = answer;
        if (status < 300) return body;
        const attempts = status === 429 ? ATTEMPTS.throttled : isPassing(status, body) ? ATTEMPTS.failed : 1;
        if (attempt >= attempts) throw new ApiError(status, body);
        if (retryAfter > 0 && !request.urgent) pause = retryAfter * 1000;
      }
      await sleep(Math.min(pause, 5000) * (1 + Math.random() / 4));
    }
  }

  close(): void {
    this.#connections?.http.destroy();
  }

  /** A credential that is refused is renewed, and if that gives another, the request is sent once more. */
  async #attempt(request: ApiRequest): Promise<ApiAnswer | NoAnswer> {
    try {
      const access = await this.endpoint.access();
      const inHandAt = performance.now();
      const answer = await this.#exchange(request, access);
      if (answer.status !== 401) return answer;
      const renewed = await this.endpoint.access(inHandAt);
      return toJson(renewed) === toJson(access) ? answer : await this.#exchange(request, renewed);
    } catch (error) {
      if (error instanceof NoAnswer) return error;
      throw error;
    }
  }

  async #exchange(request: ApiRequest, access: Access): Promise<ApiAnswer> {
    request.guard?.();
    const url = new URL(this.endpoint.server);
    url.pathname = url.pathname.replace(/\/+$/, '') + request.path;
    for (const [name, value] of Object.entries(request.query ?? {}))
      if (value) url.searchParams.set(name, value);
    const sent = request.body === undefined ? undefined : toJson(request.body);
    const usual = this.#clockOffset === undefined ? TIMEOUTS.firstAnswer : TIMEOUTS.answer;
    const { status, headers, body } = await this.#httpFor(access).request(url, {
      method: request.method,
      headers: {
        ...headersOf(access),
        accept: request.accept ?? 'application/json',
        'content-type': sent && (request.contentType ?? 'application/json'),
      },
      body: sent,
      timeoutMs: request.urgent ? TIMEOUTS.urgent : usual,
    });
    const text = body.toString('utf8');
    // A watch answers with one event to a line.
    const isWatch = request.query?.watch !== undefined && status < 300;
    const parsed = parseBody(isWatch ? `[${text.trim().replaceAll('\n', ',')}]` : text, status);
    // The header is cut to whole seconds, so on average it is half a second behind.
    const offset = Date.parse(headers.date ?? '') + 500 - Date.now();
    this.#clockOffset = Math.abs(offset) > 2000 ? offset : 0;
    return { status, body: parsed, retryAfter: Number(headers['retry-after'] ?? 0) };
  }

  /** A connection keeps the certificates that it began with, so renewed ones get new connections. */
  #httpFor(access: Access): Http {
    const last = this.#connections;
    if (last?.access === access) return last.http;
    const settings = {
      ...httpSettingsOf(access),
      connectMs: TIMEOUTS.connect,
      mostConnections: IN_FLIGHT + 1,
    };
    const isSame = last && JSON.stringify(last.settings) === JSON.stringify(settings);
    if (!isSame) last?.http.close();
    this.#connections = { access, settings, http: isSame ? last.http : new Http(this.#env, settings) };
    return this.#connections.http;
  }

  #unreachable(cause: NoAnswer): FermataError {
    return new FermataError('unreachable', `cannot reach ${this.endpoint.server}: ${cause.message}`, {
      hint: HINTS[cause.fault] ?? cause.hint ?? 'Check that the cluster is up and reachable.',
      cause,
    });
  }
}

/** A success that is not JSON came from something in between, and must not pass for an empty answer. */
function parseBody(text: string, status: number): Json {
  try {
    return fromJson(text);
  } catch {
    if (status < 300) throw new NoAnswer('other', 'the answer is not that of a Kubernetes API server');
    if (text.includes('HTTP request to an HTTPS server')) throw new NoAnswer('wants-tls', 'it speaks HTTPS');
    return null;
  }
}

/** An object that does not fit its schema is answered with a 500 too, and no retry will change that. */
function isPassing(status: number, body: Json): boolean {
  return status >= 500 && !toJson(body).includes('failed to create typed');
}
