import { count } from '../collections.ts';
import type { Receiver } from '../fleet/notifications.ts';
import type { Mailbox } from './memory.ts';
import { send, type Sender } from './send.ts';

export interface Delivery extends Sender {
  /** No try begins after this time. */
  readonly until: number;
  /** Is given the mailbox after each try, so that a crash repeats one notice at most. */
  readonly onTried: (mailbox: Mailbox) => Promise<void>;
  readonly log: (level: 'info' | 'warn' | 'error', text: string) => void;
}

const FIRST_PAUSE = 2000;
const LONGEST_PAUSE = 5 * 60_000;
const LONGEST_ASKED_PAUSE = 3_600_000;
/** A notice that the receiver calls malformed must not hold up those behind it. */
const MOST_REFUSALS = 3;
const KEPT_FOR = 24 * 3_600_000;
const MOST_KEPT = 50;

/** Sends a receiver's notices in order, until one fails. That is tried again from `failure.retryAt` on. */
export async function deliver(given: Mailbox, receiver: Receiver, delivery: Delivery): Promise<Mailbox> {
  const { until, onTried, log } = delivery;
  const kept = given.outbox.filter(({ at }) => Date.now() - Date.parse(at) < KEPT_FOR).slice(-MOST_KEPT);
  if (kept.length < given.outbox.length)
    log(
      'error',
      `gave up ${count(given.outbox.length - kept.length, 'old notification')} that ${receiver.name} never took`,
    );

  let mailbox: Mailbox = { ...given, outbox: kept, failure: kept.length > 0 ? given.failure : undefined };
  for (const notice of kept) {
    if (Date.now() > until || Date.now() < (mailbox.failure?.retryAt ?? 0)) break;
    const failed = await send(notice, receiver, delivery);
    const tries = (mailbox.failure?.tries ?? 0) + 1;
    const refusals = (mailbox.failure?.refusals ?? 0) + Number(failed?.isRefusal ?? false);
    if (!failed || refusals >= MOST_REFUSALS) {
      if (failed) log('error', `gave up a notification to ${receiver.name}: ${failed.reason}`);
      else log('info', `notified ${receiver.name}: ${notice.summary}`);
      await onTried((mailbox = { ...mailbox, outbox: mailbox.outbox.slice(1), failure: undefined }));
      continue;
    }
    const { reason, retryAfter = 0 } = failed;
    const pause = Math.max(
      Math.min(FIRST_PAUSE * 2 ** (tries - 1), LONGEST_PAUSE),
      Math.min(retryAfter, LONGEST_ASKED_PAUSE),
    );
    log('warn', `could not notify ${receiver.name}, and will try again: ${reason}`);
    await onTried(
      (mailbox = { ...mailbox, failure: { tries, refusals, reason, retryAt: Date.now() + pause } }),
    );
    break;
  }
  return mailbox;
}

/** When the next try is due, if any notice is left. */
export function nextTry({ outbox, failure }: Mailbox): number | undefined {
  return outbox.length > 0 ? (failure?.retryAt ?? Date.now()) : undefined;
}
