import { setTimeout as delay } from 'node:timers/promises';

import type { LimitFunction } from 'p-limit';

/** Waits, and throws the signal's own reason if it is aborted. */
export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  try {
    await delay(milliseconds, undefined, { signal });
  } catch (error) {
    throw signal?.reason ?? error;
  }
}

export interface PollOptions {
  /** When to give up, in the terms of `Date.now()`. */
  readonly until: number;
  readonly signal?: AbortSignal | undefined;
}

/** Asks until the answer is `done` or time is up, quickly at first, and returns the last answer. */
export async function poll<T>(
  ask: () => Promise<T>,
  done: (answer: T) => boolean,
  options: PollOptions,
): Promise<T> {
  for (let pause = 50; ; pause = Math.min(pause * 1.5, 2000)) {
    const answer = await ask();
    const left = options.until - Date.now();
    if (done(answer) || left <= 0) return answer;
    await sleep(Math.min(pause, left), options.signal);
  }
}

/**
 * Runs `work` one at a time, and lets all callers who arrive during a run share the next one.
 * So every caller gets the result of a run that began after its call.
 */
export function coalesce<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  return () => {
    if (next) return next;
    next = running.then(() => {
      next = undefined;
      return work();
    });
    running = next.catch(() => undefined);
    return next;
  };
}

/** Like `Promise.all`, but nothing is still running when it throws. */
export async function allFinished<T>(steps: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(steps);
  return Promise.all(steps);
}

/** Stops waiting on an abort, whether or not the work itself stops. */
export function unlessAborted<T>(result: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const leave = (): void => reject(signal.reason as Error);
    // A signal of its own, because Node warns about more than ten listeners on a pass's.
    const own = AbortSignal.any([signal]);
    if (own.aborted) leave();
    own.addEventListener('abort', leave);
    void result.then(resolve, reject).finally(() => own.removeEventListener('abort', leave));
  });
}

/** Runs `work` when a limit has room for it. An abort ends the wait for that at once, and is then left to `work`. */
export async function inTurn<T>(
  limit: LimitFunction,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  let begin: () => void;
  const begun = new Promise<void>((resolve) => (begin = resolve));
  const result = limit(() => {
    signal.throwIfAborted();
    begin();
    return work();
  });
  await unlessAborted(Promise.race([begun, result]), signal);
  return result;
}
