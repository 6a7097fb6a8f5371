import { unlessAborted } from '../async.ts';
import { remember } from '../collections.ts';

interface Job<T> {
  readonly result: Promise<T>;
  readonly controller: AbortController;
  waiting: number;
}

/**
 * Lets concurrent callers with the same key wait for one run. A caller that aborts leaves alone, and the
 * run is aborted when the last one has left. Nothing is kept afterwards, neither result nor failure.
 */
export class SharedWork<T> {
  readonly #jobs = new Map<string, Job<T>>();

  async run(key: string, signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const job = remember(this.#jobs, key, () => {
      const controller = new AbortController();
      return { result: work(controller.signal), controller, waiting: 0 };
    });
    job.waiting++;
    try {
      return await unlessAborted(job.result, signal);
    } finally {
      if (--job.waiting === 0) {
        this.#jobs.delete(key);
        job.controller.abort();
      }
    }
  }
}
