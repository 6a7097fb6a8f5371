import { EventEmitter } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';

import type { Dispatcher } from 'undici';

import { remember } from '../collections.ts';
import type { Environment } from '../environment.ts';
import { systemCode } from '../errors.ts';
import { inMiB } from '../fleet/limits.ts';
import { openConnections, type ConnectionSettings } from './connections.ts';
import { NoAnswer } from './no-answer.ts';
import { proxyFor } from './proxy.ts';

export interface HttpSettings extends ConnectionSettings {
  /** For every address, whatever the variables say. */
  readonly proxy?: URL | undefined;
}

interface Bounds {
  /** For the whole exchange. */
  readonly timeoutMs?: number | undefined;
  /** Ends it with the signal's own reason. */
  readonly signal?: AbortSignal | undefined;
}

export interface HttpRequest extends Bounds {
  readonly method?: string;
  readonly headers?: Readonly<Record<string, string | string[] | undefined>>;
  readonly body?: string | undefined;
  /** The longest silence, before the answer or within it. */
  readonly silenceMs?: number;
  /** Of the body, once it is decoded. */
  readonly maxBytes?: number;
}

export interface Answer {
  readonly url: URL;
  readonly status: number;
  /** One that came several times is joined with commas. */
  readonly headers: Readonly<Partial<Record<string, string>>>;
  readonly body: Buffer;
}

/**
 * The one way out: to clusters, chart hosts, git servers, forges, AWS and the hub. It takes the proxy and trusts the
 * authorities that kubectl and helm would. An answer comes whole, whatever its status; anything less is a `NoAnswer`.
 */
export class Http {
  readonly #proxyOf: (url: URL) => URL | undefined;
  readonly #connections: Dispatcher;

  constructor(env: Environment, settings: HttpSettings = {}) {
    const proxies = new Map<string, URL | undefined>();
    this.#proxyOf = (url) => settings.proxy ?? remember(proxies, url.origin, () => proxyFor(url, env));
    this.#connections = openConnections(env, settings, this.#proxyOf);
  }

  /** One exchange, with no redirect or retry. */
  request(url: URL, request: HttpRequest): Promise<Answer> {
    const { method = 'GET', body, silenceMs } = request;
    return this.#within(url, request, async (ending) => {
      const response = await this.#connections.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: { 'user-agent': 'fermata', ...request.headers },
        body,
        // undici would close the connection after a DELETE that has a body.
        reset: false,
        signal: ending,
        headersTimeout: silenceMs,
        bodyTimeout: silenceMs,
      });
      const headers = Object.entries(response.headers).map(([name, value]) => [name, String(value)] as const);
      const whole = await readBody(response, request);
      // undici frees a connection one turn of the event loop later. A request sent before that would open another.
      await setImmediate();
      return {
        url,
        status: response.statusCode,
        headers: Object.fromEntries(headers),
        body: whole,
      };
    });
  }

  /** Follows redirects, as `fetch` does. The body is read first, since libraries take one that breaks off for a short one. */
  fetch(url: string, init: RequestInit, bounds: Bounds): Promise<Response> {
    return this.#within(new URL(url), bounds, async (ending) => {
      const controller = new AbortController();
      ending.once('abort', () => controller.abort());
      const dispatcher = this.#connections as unknown as RequestInit['dispatcher'];
      const response = await fetch(url, { ...init, signal: controller.signal, dispatcher });
      const body = await response.arrayBuffer();
      return new Response(body.byteLength > 0 ? body : null, response);
    });
  }

  /** Requests that are under way may finish. */
  close(): void {
    void this.#connections.close().catch(() => undefined);
  }

  /** Ends them too. */
  destroy(): void {
    void this.#connections.destroy().catch(() => undefined);
  }

  /** `ending` emits `abort`. An AbortSignal for each request would cost a large pass time and memory. */
  async #within<T>(url: URL, bounds: Bounds, exchange: (ending: EventEmitter) => Promise<T>): Promise<T> {
    const { timeoutMs, signal } = bounds;
    signal?.throwIfAborted();
    const proxy = this.#proxyOf(url);
    const ending = new EventEmitter();
    const end = (): void => void ending.emit('abort');
    const timer = timeoutMs && setTimeout(end, timeoutMs);
    signal?.addEventListener('abort', end);
    try {
      return await new Promise<T>((resolve, reject) => {
        // undici itself ends a request only once it has connected.
        ending.once('abort', () =>
          reject(new NoAnswer('timeout', `no answer within ${(timeoutMs ?? 0) / 1000} s`, { proxy })),
        );
        exchange(ending).then(resolve, reject);
      });
    } catch (error) {
      signal?.throwIfAborted();
      throw NoAnswer.from(error, proxy);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
    }
  }
}

async function readBody({ headers, body }: Dispatcher.ResponseData, request: HttpRequest): Promise<Buffer> {
  const { maxBytes = 2 ** 31 } = request;
  const tooLarge = (): never => {
    body.on('error', () => undefined).destroy();
    throw new NoAnswer('too-large', `it is over the limit of ${inMiB(maxBytes)}`);
  };
  if (Number(headers['content-length']) > maxBytes) tooLarge();
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > maxBytes) tooLarge();
    chunks.push(chunk);
  }
  const whole = Buffer.concat(chunks);
  // Some servers label a .tgz as gzip-encoded, so only an encoding that was asked for is undone.
  if (headers['content-encoding'] !== 'gzip' || request.headers?.['accept-encoding'] !== 'gzip') return whole;
  return promisify(gunzip)(whole, { maxOutputLength: maxBytes }).catch((error: unknown) => {
    if (systemCode(error) === 'ERR_BUFFER_TOO_LARGE') tooLarge();
    throw error;
  });
}
