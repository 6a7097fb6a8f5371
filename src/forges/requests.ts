import * as z from 'zod';

import { sleep } from '../async.ts';
import { ForgeError } from './failure.ts';
import type { Route } from './route.ts';

type Send = () => Promise<unknown>;

const ATTEMPTS = 3;
const MOST_PAGES = 50;
/** A longer wait for a rate limit would hold the queue group, so it is left to a later job. */
const LONGEST_WAIT_SECONDS = 30;

/**
 * One job's requests to a forge: what is tried again, and when. `doing` completes the sentence "cannot …" of a
 * `ForgeError`.
 */
export class Requests {
  readonly #route: Route;
  readonly #signal: AbortSignal | undefined;

  constructor(route: Route, signal?: AbortSignal) {
    this.#route = route;
    this.#signal = signal;
  }

  /** For a read or an update, which is safe to repeat. */
  call<T>(doing: string, schema: z.ZodType<T>, send: Send): Promise<T> {
    return this.#send(doing, schema, send, true);
  }

  /** For a create. It is repeated only after a rate limit, which has done nothing. */
  callOnce<T>(doing: string, schema: z.ZodType<T>, send: Send): Promise<T> {
    return this.#send(doing, schema, send, false);
  }

  /** A 502 or a timeout may hide a success, so `create` is repeated only once `find` has not found it. */
  async create<T>(create: () => Promise<T>, find: () => Promise<T | undefined>): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await create();
      } catch (error) {
        if (!(error instanceof ForgeError) || !error.isInconclusive) throw error;
        await this.#pause(2 * attempt);
        const found = await find();
        if (found !== undefined) return found;
        if (attempt === ATTEMPTS) throw error;
      }
    }
  }

  /** A list, which ends with a page of under `full` items. Pages go by number, so no answer can send the token elsewhere. */
  async *list<T>(
    doing: string,
    item: z.ZodType<T>,
    full: number,
    send: (page: number) => Promise<unknown>,
  ): AsyncGenerator<T> {
    for (let page = 1; page <= MOST_PAGES; page++) {
      const items = await this.call(doing, z.array(item), () => send(page));
      yield* items;
      if (items.length < full) return;
    }
  }

  async #send<T>(doing: string, schema: z.ZodType<T>, send: Send, isRepeatable: boolean): Promise<T> {
    const { forge, limit } = this.#route;
    // Asking again before a rate limit ends can get an integration banned.
    if (limit && (limit.limitedUntil ?? 0) > Date.now()) throw limit;
    for (let attempt = 1; ; attempt++) {
      this.#signal?.throwIfAborted();
      try {
        return schema.parse(await send());
      } catch (error) {
        this.#signal?.throwIfAborted();
        if (error instanceof ForgeError) throw error;
        const failure = new ForgeError(forge, doing, error);
        const { limitedUntil, isInconclusive } = failure;
        const isPassing = isRepeatable && isInconclusive && !(error instanceof z.ZodError);
        const seconds = limitedUntil
          ? (limitedUntil - Date.now()) / 1000
          : isPassing
            ? attempt ** 2
            : Infinity;
        if (attempt === ATTEMPTS || seconds > LONGEST_WAIT_SECONDS) {
          if (limitedUntil) this.#route.limit = failure;
          throw failure;
        }
        await this.#pause(Math.max(0, seconds));
      }
    }
  }

  #pause(seconds: number): Promise<void> {
    return sleep(seconds * this.#route.timing.second, this.#signal);
  }
}

/** The first match. It reads no page beyond that. */
export async function findIn<T>(
  items: AsyncIterable<T>,
  matches: (item: T) => boolean,
): Promise<T | undefined> {
  for await (const item of items) if (matches(item)) return item;
  return undefined;
}
