import { sleep } from '../async.ts';
import { FermataError, hasCode } from '../errors.ts';
import { objectsAt, textAt, type Json } from '../json.ts';
import { quoted } from '../redactor.ts';

export interface Cause {
  readonly reason: string;
  readonly field: string;
  readonly message: string;
}

/** An answer of the API server that is not a success. Its message may quote the object that was sent. */
export class ApiError extends FermataError {
  readonly status: number;
  readonly reason: string;
  readonly causes: readonly Cause[];

  constructor(status: number, body: Json) {
    const said = textAt(body, 'message');
    const hints: Record<number, string | undefined> = {
      401: 'The cluster does not accept the credentials of its kubeconfig. Renew them, or sign in again.',
      // A quota and an admission policy answer with a 403 too.
      403: / cannot \w+ resource /.test(said ?? '')
        ? 'fermata doctor lists the rights that are missing.'
        : undefined,
    };
    super('api', said === undefined ? `the API server answered ${status}` : quoted(said), {
      hint: hints[status],
    });
    this.status = status;
    this.reason = textAt(body, 'reason') ?? '';
    this.causes = objectsAt(body, 'details', 'causes').map((cause) => ({
      reason: textAt(cause, 'reason') ?? '',
      field: textAt(cause, 'field') ?? '',
      message: textAt(cause, 'message') ?? '',
    }));
  }
}

export function isStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** The API server itself says that the object does not exist. A gateway's bare 404 does not. */
export function isNotFound(error: unknown): boolean {
  return isStatus(error, 404) && error.reason === 'NotFound';
}

/** Server-side apply answers with a 500 to an object that it cannot read or merge, and so does a full range of ports. */
const REFUSAL =
  /^failed to (create typed|convert|merge|prune|compare)|webhook|too large|larger than max|range is full/;

/** The server could not do its work, which says nothing about the request. A webhook's failure may. */
export function isOutage(error: unknown): boolean {
  if (!(error instanceof ApiError)) return hasCode(error, 'unreachable');
  return error.status === 429 || (error.status >= 500 && !REFUSAL.test(error.message));
}

/** The result, or nothing if the server answered with one of the statuses. */
export async function unless<T>(statuses: readonly number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (isStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

/** Repeats a read-then-write that lost a race with another writer. */
export async function retryingConflicts<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isStatus(error, 409) || tries === 8) throw error;
      await sleep(Math.random() * 20 * (tries - 1) ** 2);
    }
  }
}
