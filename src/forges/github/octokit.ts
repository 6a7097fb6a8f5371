import { throttling } from '@octokit/plugin-throttling';
import { Octokit } from '@octokit/rest';

import type { Route } from '../route.ts';

const Throttled = Octokit.plugin(throttling);
const quiet = (): void => undefined;
const never = (): boolean => false;

/** It spaces writes as GitHub asks. Trying again is left to `Requests`. */
export function createOctokit({ apiUrl, http, timing }: Route, signal?: AbortSignal): Octokit {
  const { timeout, spacing } = timing;
  const bounded = (url: string, init: RequestInit): Promise<Response> =>
    http.fetch(url, init, { signal, timeoutMs: timeout });
  return new Throttled({
    baseUrl: apiUrl,
    userAgent: 'fermata',
    log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
    request: { fetch: bounded, log: { warn: quiet } },
    throttle: {
      onRateLimit: never,
      onSecondaryRateLimit: never,
      ...(spacing && { write: spacing as never, notifications: spacing as never }),
    },
  });
}
