import pLimit, { type LimitFunction } from 'p-limit';

import { sleep } from '../../async.ts';
import { groupOf, type Job } from '../../hub/jobs.ts';
import type { Queue, QueueDepth } from '../../hub/ports.ts';

export interface MemoryQueueOptions {
  readonly run: (job: Job) => Promise<void>;
  /** `isLast` says that the job is dropped. The next sweep does whatever it stood for. */
  readonly onError: (job: Job, error: unknown, isLast: boolean) => void;
  /** How many passes run at once. Plans have a lane too, so that neither can starve the other jobs. */
  readonly concurrency: number;
  readonly signal: AbortSignal;
  readonly retryPause?: number;
}

const ATTEMPTS = 4;

/** A queue that is lost with its process, which is why the hub sweeps at start-up. */
export class MemoryQueue implements Queue {
  readonly #options: MemoryQueueOptions;
  readonly #lanes: { pass: LimitFunction; plan: LimitFunction; others: LimitFunction };
  readonly #waiting = new Map<string, Job[]>();
  readonly #draining = new Set<Promise<void>>();

  constructor(options: MemoryQueueOptions) {
    this.#options = options;
    this.#lanes = { pass: pLimit(options.concurrency), plan: pLimit(2), others: pLimit(6) };
  }

  send(jobs: readonly Job[]): Promise<void> {
    for (const job of jobs) {
      const group = groupOf(job);
      const waiting = this.#waiting.get(group);
      if (waiting) waiting.push(job);
      else this.#start(group, [job]);
    }
    return Promise.resolve();
  }

  get isIdle(): boolean {
    return this.#waiting.size === 0;
  }

  depth(): QueueDepth {
    const running = Object.values(this.#lanes).reduce((sum, lane) => sum + lane.activeCount, 0);
    // Each group has one more job in hand.
    const all = [...this.#waiting.values()].reduce((sum, jobs) => sum + jobs.length + 1, 0);
    return { waiting: all - running, running };
  }

  async drained(): Promise<void> {
    while (this.#draining.size > 0) await Promise.all(this.#draining);
  }

  #start(group: string, jobs: Job[]): void {
    this.#waiting.set(group, jobs);
    const draining = (async () => {
      for (let job = jobs.shift(); job; job = jobs.shift()) await this.#deliver(job);
      this.#waiting.delete(group);
    })().finally(() => this.#draining.delete(draining));
    this.#draining.add(draining);
  }

  async #deliver(job: Job): Promise<void> {
    const { run, onError, signal, retryPause = 1000 } = this.#options;
    const lane = this.#lanes[job.type === 'pass' || job.type === 'plan' ? job.type : 'others'];
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      try {
        await lane(() => (signal.aborted ? undefined : run(job)));
        return;
      } catch (error) {
        if (signal.aborted) return;
        onError(job, error, attempt === ATTEMPTS);
        if (attempt < ATTEMPTS) await sleep(retryPause * attempt ** 2, signal).catch(() => undefined);
      }
    }
  }
}
