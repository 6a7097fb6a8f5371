import * as z from 'zod';

import type { Http } from '../http/http.ts';
import type { ForgeError } from './failure.ts';
import type { ForgeKind } from './kinds.ts';

export interface Timing {
  /** For one request, with its answer. */
  readonly timeout: number;
  /** The unit of every pause before a retry. */
  readonly second: number;
  /** For GitHub: replaces the queues that space writes one second apart, and those that notify people three. */
  readonly spacing?: object;
}

export const DEFAULT_TIMING: Timing = { timeout: 15_000, second: 1000 };

/** Where a forge's API is, and how it is reached. All jobs of a process share it. */
export interface Route {
  readonly forge: ForgeKind;
  readonly apiUrl: string;
  readonly http: Http;
  readonly timing: Timing;
  /** The last rate limit that was not waited for. */
  limit?: ForgeError;
}

export interface JsonRequest {
  readonly method: string;
  /** From the root of the API, with its query. */
  readonly path: string;
  readonly authorization: string;
  readonly body: string | undefined;
}

const refusal = z.object({ message: z.json().optional(), error: z.string().optional() });

/** One exchange. A refusal is thrown with its `response`, as Octokit throws it. */
export async function fetchJson(
  { apiUrl, http, timing }: Route,
  { method, path, authorization, body }: JsonRequest,
  signal: AbortSignal,
): Promise<unknown> {
  const headers = { authorization, 'content-type': 'application/json', 'user-agent': 'fermata' };
  const response = await http.fetch(
    `${apiUrl}${path}`,
    { method, headers, body },
    { signal, timeoutMs: timing.timeout },
  );
  const json: unknown = await response.json().catch(() => undefined);
  if (response.ok) return json;
  const { error = response.statusText, message = error } = refusal.safeParse(json).data ?? {};
  const said = typeof message === 'string' ? message.replace(/^\d{3} /, '') : JSON.stringify(message);
  throw Object.assign(new Error(said), {
    response: { status: response.status, headers: Object.fromEntries(response.headers) },
  });
}
