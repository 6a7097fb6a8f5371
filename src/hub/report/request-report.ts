import { explain } from '../../errors.ts';
import type { Logger } from '../../log.ts';
import { envelope } from '../jobs.ts';
import type { Queue } from '../ports.ts';

/** All that a rollout does about the forge. It never fails its caller: the next sweep reports what was missed. */
export async function requestReport(
  queue: Queue,
  log: Logger,
  delivery: string,
  overtaken?: string,
): Promise<void> {
  try {
    await queue.send([{ ...envelope(delivery), type: 'report', overtaken }]);
  } catch (error) {
    log.warn(`no report was queued: ${explain(error)}`);
  }
}
