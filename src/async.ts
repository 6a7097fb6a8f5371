import { setTimeout as delay } from 'node:timers/promises';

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
