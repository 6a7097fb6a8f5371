import { buffer } from 'node:stream/consumers';

import type { HttpClient } from 'isomorphic-git';

import type { Http } from '../http/http.ts';

const ANSWER_TIMEOUT = 30_000;
export const DOWNLOAD_TIMEOUT = 300_000;

/** isomorphic-git's own client has no timeout, so a stalled server would stall the hub for ever. */
export function gitHttp(http: Http, signal: AbortSignal | undefined): HttpClient {
  return {
    async request({ url, method = 'GET', headers = {}, body }) {
      const response = await http.fetch(
        url,
        { method, headers, body: body && (await buffer(body)) },
        { signal, timeoutMs: method === 'GET' ? ANSWER_TIMEOUT : DOWNLOAD_TIMEOUT },
      );
      return {
        url,
        method,
        headers: Object.fromEntries(response.headers),
        statusCode: response.status,
        statusMessage: response.statusText,
        body: asBody(new Uint8Array(await response.arrayBuffer())),
      };
    },
  };
}

/** isomorphic-git takes a list for a stream. */
export function asBody(bytes: Uint8Array): AsyncIterableIterator<Uint8Array> {
  return [bytes] as unknown as AsyncIterableIterator<Uint8Array>;
}
