import { buffer } from 'node:stream/consumers';

import type { GitHttpRequest, GitHttpResponse, HttpClient } from 'isomorphic-git';

import type { Http } from '../http/http.ts';

const ANSWER_TIMEOUT = 30_000;
export const DOWNLOAD_TIMEOUT = 300_000;
const IN_VERSION_2 = /^(001e# service=git-upload-pack\n0000)?000eversion 2\n/;

export interface GitTransport extends HttpClient {
  /** Has the next exchange begin with a new greeting from the server. */
  readonly forgetGreetings?: () => void;
}

interface Answer extends Omit<GitHttpResponse, 'body'> {
  readonly body: Buffer;
}

/**
 * For one repository. isomorphic-git's own client has no timeout, so a stalled server would stall the hub for ever.
 *
 * Each exchange begins with a GET for the server's greeting, which is kept to save that round trip. To look up a
 * branch, isomorphic-git asks for version 2 of the protocol, whose greeting names no commit. To fetch, it gets the
 * older greeting with every ref, and needs none of them for a commit that is named by its hash.
 */
export function gitHttp(http: Http, signal: AbortSignal | undefined): GitTransport {
  const greetings = new Map<'look-up' | 'fetch', Answer>();

  async function send({ url, method = 'GET', headers = {}, body }: GitHttpRequest): Promise<Answer> {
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
      body: Buffer.from(await response.arrayBuffer()),
    };
  }

  async function greeting(request: GitHttpRequest): Promise<Answer> {
    const purpose = request.headers?.['Git-Protocol'] ? 'look-up' : 'fetch';
    const answer = greetings.get(purpose) ?? (await send(request));
    // A server without version 2 tells where a branch is in its greeting, so that one must always be new.
    const isLasting = purpose === 'fetch' || IN_VERSION_2.test(answer.body.toString());
    if (answer.statusCode === 200 && isLasting) greetings.set(purpose, answer);
    return answer;
  }

  return {
    async request(request) {
      const answer = await (request.method === 'GET' ? greeting(request) : send(request));
      return { ...answer, body: asBody(answer.body) };
    },
    forgetGreetings: () => greetings.clear(),
  };
}

/** isomorphic-git takes a list for a stream. */
export function asBody(bytes: Uint8Array): AsyncIterableIterator<Uint8Array> {
  return [bytes] as unknown as AsyncIterableIterator<Uint8Array>;
}
