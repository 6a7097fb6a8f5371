import { sleep, type PollOptions } from '../async.ts';
import { FermataError } from '../errors.ts';

/** What a pass needs, after its last wait, to record where it stands. */
const RESERVE = 5000;
/** A wait whose time is up still looks for this long, in case someone has just mended the cause. */
const SECOND_LOOK = 5000;
const ASK_EVERY = 1500;

export const OUT_OF_TIME = 'the pass ran out of time; the next one goes on';
export const MADE_WAY = 'another commit has arrived; its pass goes on from here';

/** A wait was left for the next pass. */
export class Paused extends FermataError {
  constructor(why: string) {
    super('out-of-time', why);
  }
}

export interface WaitLimits {
  readonly signal: AbortSignal;
  /** The API server's clock, by which the ledger tells when a wait began. */
  readonly now: () => number;
  /** When the pass must have ended, in the terms of `Date.now()`. */
  readonly deadline?: number | undefined;
  readonly hasNewerCommit: () => Promise<boolean>;
}

/** The waits of one pass. Each may span passes, and gives way when time runs out or another commit arrives. */
export class Waits {
  /** Why a wait was left unfinished. From then on the pass starts nothing new. */
  pausedFor: string | undefined;
  readonly #limits: WaitLimits;
  #asked: { at: number; answer: Promise<boolean> } | undefined;

  constructor(limits: WaitLimits) {
    this.#limits = limits;
  }

  /** Throws `Paused` unless there is time to begin something. */
  assertTimeLeft(): void {
    if (Date.now() + 2 * RESERVE > (this.#limits.deadline ?? Infinity)) this.pausedFor ??= OUT_OF_TIME;
    if (this.pausedFor !== undefined) throw new Paused(this.pausedFor);
  }

  /** Runs a wait of `length` milliseconds that began at `since`. It throws `Paused` if it has to give way. */
  async during<T>(since: number, length: number, wait: (options: PollOptions) => Promise<T>): Promise<T> {
    const { signal, now } = this.#limits;
    const left = Math.min(Math.max(since + length - now(), SECOND_LOOK), length);
    const [ended, pause] = [new AbortController(), new AbortController()];
    this.#reasonToPause(ended.signal).then(
      (why) => pause.abort(new Paused(why)),
      () => undefined,
    );
    try {
      return await wait({ until: Date.now() + left, signal: AbortSignal.any([signal, pause.signal]) });
    } catch (error) {
      if (error instanceof Paused) this.pausedFor ??= error.message;
      throw error;
    } finally {
      ended.abort();
    }
  }

  /** A short wait is never asked to give way, so a pass gets on however many commits arrive. */
  async #reasonToPause(ended: AbortSignal): Promise<string> {
    const { deadline = Infinity, hasNewerCommit } = this.#limits;
    for (;;) {
      await sleep(Math.max(0, Math.min(ASK_EVERY, deadline - RESERVE - Date.now())), ended);
      if (Date.now() >= deadline - RESERVE) return OUT_OF_TIME;
      if (!this.#asked || Date.now() - this.#asked.at >= ASK_EVERY)
        this.#asked = { at: Date.now(), answer: hasNewerCommit().catch(() => false) };
      if (this.pausedFor === MADE_WAY || (await this.#asked.answer)) return MADE_WAY;
    }
  }
}
