import type { Invocation } from '../../hub/hub.ts';

/** Kept back from Lambda's limit, to give up the lock, record the result and ask for the next pass. */
export const WIND_DOWN = 20_000;

/** `remaining` is what Lambda says at the start of an invocation. */
export function deadlineOf(now: number, remaining: number): NonNullable<Invocation['deadline']> {
  return { at: now + remaining - WIND_DOWN };
}
