import { explain } from '../errors.ts';
import type { Logger } from '../log.ts';
import { envelope, type Job } from './jobs.ts';
import type { Queue } from './ports.ts';

// All that a rollout does about telling people. It never fails its caller: the next sweep tells what was missed.

export function requestReport(
  queue: Queue,
  log: Logger,
  delivery: string,
  overtaken?: string,
): Promise<void> {
  return request(queue, log, { ...envelope(delivery), type: 'report', overtaken });
}

export function requestNotices(queue: Queue, log: Logger, delivery: string): Promise<void> {
  return request(queue, log, { ...envelope(delivery), type: 'notify' });
}

async function request(queue: Queue, log: Logger, job: Job): Promise<void> {
  try {
    await queue.send([job]);
  } catch (error) {
    log.warn(`no ${job.type === 'report' ? 'report' : 'notification'} was queued: ${explain(error)}`);
  }
}
