import http, { type Agent, type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { gunzipSync } from 'node:zlib';

import pLimit from 'p-limit';

import { sleep } from '../async.ts';
import { FermataError, messageOf, systemCode } from '../errors.ts';
import { fromJson, toJson, type Json } from '../json.ts';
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
const ATTEMPTS = { throttled: 8, failed: 4 };
const CREDENTIAL_LIFE = 30_000;

/**
 * Raw JSON over kept-alive connections, with timeouts and retries. The client library's own object API is
 * not used, because it drops fields that it does not expect.
 *
 * Every request is retried, so a write whose answer was lost can come back as a conflict with itself.
 */
export class Transport {
  readonly endpoint: Endpoint;
  readonly #inFlight = pLimit(16);
  #agent: Agent | undefined;
  #credential: { readonly options: Promise<RequestOptions>; readonly expires: number } | undefined;
  #clockOffset: number | undefined;

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint;
  }

  /** The time by the API server's clock, to about a second. All who share a cluster agree on it. */
  now(): number {
    return Date.now() + (this.#clockOffset ?? 0);
  }

  async send(request: ApiRequest): Promise<Json> {
    for (let attempt = 1; ; attempt++) {
      const answer = await (request.urgent
        ? this.#attempt(request)
        : this.#inFlight(() => this.#attempt(request)));
      let pause = 100 * 2 ** (attempt - 1);
      if (answer instanceof Error) {
        // A cluster that never answered is given up at once, so that it delays nothing else.
        const isHopeless = this.#clockOffset === undefined && systemCode(answer) !== 'ECONNRESET';
        if (isHopeless || attempt >= ATTEMPTS.failed) throw this.#unreachable(answer);
      } else {
        const { status, body, retryAfter } = answer;
        if (status < 300) return body;
        if (status === 401) this.#credential = undefined;
        const attempts = status === 429 ? ATTEMPTS.throttled : isPassing(status, body) ? ATTEMPTS.failed : 1;
        if (attempt >= attempts) throw new ApiError(status, body);
        if (retryAfter > 0 && !request.urgent) pause = retryAfter * 1000;
      }
      await sleep(Math.min(pause, 5000) * (1 + Math.random() / 4));
    }
  }

  close(): void {
    this.#agent?.destroy();
  }

  async #attempt(request: ApiRequest): Promise<Error | { status: number; body: Json; retryAfter: number }> {
    const options = await this.#options();
    request.guard?.();
    try {
      const response = await this.#exchange(request, options);
      const raw = Buffer.concat((await response.toArray()) as Buffer[]);
      const text = (response.headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw).toString('utf8');
      const status = response.statusCode ?? 0;
      // A watch answers with one event to a line.
      const isWatch = request.query?.watch !== undefined && status < 300;
      const body = parseBody(isWatch ? `[${text.trim().replaceAll('\n', ',')}]` : text, status);
      // The header is cut to whole seconds, so on average it is half a second behind.
      const offset = Date.parse(response.headers.date ?? '') + 500 - Date.now();
      this.#clockOffset = Math.abs(offset) > 2000 ? offset : 0;
      return { status, body, retryAfter: Number(response.headers['retry-after'] ?? 0) };
    } catch (error) {
      return error instanceof Error ? error : new Error(messageOf(error));
    }
  }

  #exchange(request: ApiRequest, options: RequestOptions): Promise<IncomingMessage> {
    const url = new URL(`${this.endpoint.server.replace(/\/+$/, '')}${request.path}`);
    for (const [name, value] of Object.entries(request.query ?? {}))
      if (value) url.searchParams.set(name, value);
    const body = request.body === undefined ? undefined : Buffer.from(toJson(request.body));
    const headers = {
      ...(options.headers as http.OutgoingHttpHeaders | undefined),
      accept: request.accept ?? 'application/json',
      'accept-encoding': 'gzip',
      'user-agent': 'fermata',
      ...(body && {
        'content-type': request.contentType ?? 'application/json',
        'content-length': body.length,
      }),
    };
    const usual = this.#clockOffset === undefined ? TIMEOUTS.firstAnswer : TIMEOUTS.answer;

    return new Promise((resolve, reject) => {
      const secure = url.protocol === 'https:';
      const outgoing = (secure ? https : http).request(
        url,
        { ...options, method: request.method, headers },
        resolve,
      );
      const giveUpAfter = (timeout: number, what: string): NodeJS.Timeout => {
        const timer = setTimeout(
          () => outgoing.destroy(new Error(`no ${what} within ${timeout / 1000} s`)),
          timeout,
        );
        outgoing.once('close', () => clearTimeout(timer));
        return timer;
      };
      giveUpAfter(request.urgent ? TIMEOUTS.urgent : usual, 'answer');
      outgoing.on('socket', (socket) => {
        if (!socket.connecting) return;
        const timer = giveUpAfter(TIMEOUTS.connect, 'connection');
        socket.once(secure ? 'secureConnect' : 'connect', () => clearTimeout(timer));
      });
      outgoing.on('error', reject).end(body);
    });
  }

  #options(): Promise<RequestOptions> {
    if (this.#credential && this.#credential.expires > Date.now()) return this.#credential.options;
    const options = this.endpoint.options().then(({ agent, ...rest }) => {
      // The library makes a new agent each time, and none keeps connections. One is kept, and told to.
      // A certificate is left to each request, since a plugin may renew it.
      const { options: settings } = agent as https.Agent;
      this.#agent ??= Object.assign(agent, {
        keepAlive: true,
        options: Object.fromEntries(Object.entries(settings).filter(([name]) => !(name in rest))),
      });
      return { ...rest, agent: this.#agent };
    });
    this.#credential = { options, expires: Date.now() + CREDENTIAL_LIFE };
    return options;
  }

  #unreachable(cause: Error): FermataError {
    const isTrust = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/.test(systemCode(cause) ?? '');
    return new FermataError('unreachable', `cannot reach ${this.endpoint.server}: ${messageOf(cause)}`, {
      hint: isTrust
        ? "Check the kubeconfig's certificate authority."
        : 'Check that the cluster is up and reachable.',
      cause,
    });
  }
}

/** A success that is not JSON came from something in between, and must not pass for an empty answer. */
function parseBody(text: string, status: number): Json {
  try {
    return fromJson(text);
  } catch {
    if (status < 300) throw new Error('the answer is not that of a Kubernetes API server');
    return null;
  }
}

/** An object that does not fit its schema is answered with a 500 too, and no retry will change that. */
function isPassing(status: number, body: Json): boolean {
  return status >= 500 && !toJson(body).includes('failed to create typed');
}
