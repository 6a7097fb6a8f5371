import * as z from 'zod';

import { FermataError, messageOf } from '../errors.ts';
import { connectionHint } from '../http/no-answer.ts';
import { FORGE_TITLES, type ForgeKind } from './kinds.ts';

const answered = z.object({
  response: z.object({ status: z.int(), headers: z.record(z.string(), z.unknown()) }),
});

const HINTS: Readonly<Record<number, string>> = {
  401: 'Check the credentials. They may have expired.',
  403: 'Give the credentials the permissions that docs/forges.md lists.',
  404: "Check FERMATA_FORGE, the repository's name and the API's address, and that the credentials have access.",
  410: 'Turn the feature on in the settings of the repository.',
};

/** A request that failed. It keeps nothing of the request, whose headers and body are not fit to log. */
export class ForgeError extends FermataError {
  /** Absent if there was no answer that could be used. */
  readonly status: number | undefined;
  /** When a rate limit ends. */
  readonly limitedUntil: number | undefined;
  /** What was asked may have been done all the same, or may be under way. */
  readonly isInconclusive: boolean;

  constructor(forge: ForgeKind, doing: string, error: unknown) {
    const { status, headers = {} } = answered.safeParse(error).data?.response ?? {};
    const limitedUntil = status === 403 || status === 429 ? endOfLimit(status, headers, error) : undefined;
    const said =
      error instanceof z.ZodError
        ? 'its answer is not what the API documents'
        : messageOf(error).replace(/\s+/g, ' ').slice(0, 200);
    const title = FORGE_TITLES[forge];
    super('forge', `cannot ${doing} on ${title}: ${status === undefined ? '' : `${status} `}${said}`, {
      hint:
        limitedUntil === undefined
          ? (HINTS[status ?? 0] ??
            connectionHint(error) ??
            `Check that ${title} is up, and the address of its API.`)
          : `The rate limit ends at ${new Date(limitedUntil).toISOString()}.`,
    });
    this.status = status;
    this.limitedUntil = limitedUntil;
    // GitLab answers 409 while another status of the commit is being written.
    this.isInconclusive = (status ?? 500) >= 500 || (forge === 'gitlab' && status === 409);
  }

  /** Asking again will not help. A 401 may be for a token that has just been replaced. */
  get isLasting(): boolean {
    return !this.isInconclusive && this.limitedUntil === undefined && this.status !== 401;
  }
}

export function isLasting(error: unknown): error is ForgeError {
  return error instanceof ForgeError && error.isLasting;
}

function endOfLimit(status: number, headers: Record<string, unknown>, error: unknown): number | undefined {
  const [after, reset] = [Number(headers['retry-after']), Number(headers['x-ratelimit-reset'])];
  const inSeconds = (seconds: number): number => Date.now() + Math.min(seconds, 3600) * 1000;
  if (after > 0) return inSeconds(after);
  if (headers['x-ratelimit-remaining'] === '0' && reset > 0) return inSeconds(reset - Date.now() / 1000);
  return status === 429 || /rate limit/i.test(messageOf(error)) ? inSeconds(60) : undefined;
}
