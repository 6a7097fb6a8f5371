import { envelope } from './jobs.ts';
import type { Queue } from './ports.ts';

export function requestAdvance(queue: Queue, delivery: string): Promise<void> {
  return queue.send([{ ...envelope(delivery), type: 'advance' }]);
}

/** What the schedule does at each tick. */
export function requestSweep(queue: Queue): Promise<void> {
  return queue.send([{ ...envelope(`sweep-${new Date().toISOString()}`), type: 'sweep' }]);
}
