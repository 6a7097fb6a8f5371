import { unescape } from 'node:querystring';

import { explain, FermataError } from '../errors.ts';
import type { Receiver } from '../fleet/notifications.ts';
import type { Http } from '../http/http.ts';
import { NoAnswer } from '../http/no-answer.ts';
import type { NamedSecrets } from '../secrets/named-secrets.ts';
import { BODIES } from './bodies.ts';
import type { Notice } from './notice.ts';

export interface Sender {
  readonly http: Http;
  readonly secrets: NamedSecrets;
  readonly signal: AbortSignal;
}

/** `reason` has nothing of the address, which is a credential, nor of the answer, which may repeat it. */
export interface SendFailure {
  readonly reason: string;
  /** In milliseconds, if the receiver said how long to wait. */
  readonly retryAfter?: number | undefined;
  /** It is this notice that the receiver does not take. */
  readonly isRefusal?: boolean;
}

const TIMEOUT = 10_000;

export async function addressOf({ secret }: Pick<Receiver, 'secret'>, secrets: NamedSecrets): Promise<URL> {
  const text = (await secrets.read(secret)).trim();
  if (/^https?:\/\/\S+$/i.test(text) && URL.canParse(text)) return new URL(text);
  throw new FermataError('secret', `the secret ${secret} does not hold an address`, {
    hint: 'Put only the URL in it, beginning with https://, as UTF-8 and with no quotes.',
  });
}

/** One try. It gives nothing if the receiver took the notice. */
export async function send(
  notice: Notice,
  receiver: Receiver,
  { http, secrets, signal }: Sender,
): Promise<SendFailure | undefined> {
  try {
    const url = await addressOf(receiver, secrets);
    const login = url.username && Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64');
    const { status, headers } = await http.request(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', authorization: login ? `Basic ${login}` : undefined },
      body: JSON.stringify(BODIES[receiver.type](notice)),
      timeoutMs: TIMEOUT,
      maxBytes: 1024 ** 2,
      signal,
    });
    if (status < 300) return undefined;
    const hint =
      status < 500 && status !== 429
        ? `. Check its type, and the address in the secret ${receiver.secret}`
        : '';
    return {
      reason: `it answered ${status}${hint}`,
      retryAfter: pauseIn(headers['retry-after']),
      isRefusal: [400, 413, 422].includes(status),
    };
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof NoAnswer)) return { reason: explain(error) };
    const what =
      error.fault === 'timeout' ? `it did not answer within ${TIMEOUT / 1000} s` : 'it cannot be reached';
    return { reason: [what, error.hint].filter(Boolean).join('. ') };
  }
}

/** `Retry-After` is in seconds, or a date. */
function pauseIn(header = ''): number | undefined {
  return (/^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()) || undefined;
}
