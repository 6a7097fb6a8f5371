import { retry } from '@octokit/plugin-retry';
import { throttling } from '@octokit/plugin-throttling';
import { Octokit } from '@octokit/rest';

import type { Http } from '../http/http.ts';

export interface Timing {
  /** For one request, with its answer. */
  readonly timeout: number;
  /** The unit of every pause before a retry. */
  readonly second: number;
  /** Replaces the queues that space writes one second apart, and those that notify people three. */
  readonly spacing?: object;
}

export const DEFAULT_TIMING: Timing = { timeout: 15_000, second: 1000 };

/** A longer wait for a rate limit would hold the queue group, so it is left to a later job. */
const LONGEST_WAIT_SECONDS = 30;
const Plugged = Octokit.plugin(retry, throttling);
const quiet = (): void => undefined;

/** Where GitHub's API is, and how it is reached. */
export interface ApiRoute {
  readonly apiUrl: string;
  readonly http: Http;
  readonly timing: Timing;
}

export function createOctokit({ apiUrl, http, timing }: ApiRoute, signal?: AbortSignal): Octokit {
  const { timeout, second, spacing } = timing;
  // A request that a rate limit refused did nothing, so even a create may be repeated.
  const mayWait = (seconds: number, _request: unknown, _octokit: unknown, retries: number): boolean =>
    seconds <= LONGEST_WAIT_SECONDS && retries < 2;
  const bounded = (url: string, init: RequestInit): Promise<Response> =>
    http.fetch(url, init, { signal, timeoutMs: timeout });
  return new Plugged({
    baseUrl: apiUrl,
    userAgent: 'fermata',
    log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
    request: { fetch: bounded, log: { warn: quiet } },
    retry: { retries: 2, retryAfterBaseValue: second, doNotRetry: [400, 401, 403, 404, 410, 422, 429, 451] },
    throttle: {
      onRateLimit: mayWait,
      onSecondaryRateLimit: mayWait,
      retryAfterBaseValue: second,
      ...(spacing && { write: spacing as never, notifications: spacing as never }),
    },
  });
}
