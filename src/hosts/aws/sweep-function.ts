import type { Environment } from '../../environment.ts';
import { wakeIfDue } from '../../hub/alarm-clock.ts';
import { requestSweep } from '../../hub/schedule.ts';
import { sameJson } from '../../json.ts';
import { lambda, type LambdaHandler } from './lambda.ts';
import { S3Store } from './s3-store.ts';
import { SqsQueue } from './sqs-queue.ts';
import { WAKE_EVENT } from './stack-resources.ts';

/** Each minute it looks whether a soak has ended, or a notification is due. For any other event, it asks for a sweep. */
export function sweepFunction(env: Environment): LambdaHandler<void> {
  return lambda(env, () => {
    const [queue, store] = [new SqsQueue(env), new S3Store(env)];
    return async (event) => {
      await (sameJson(event, WAKE_EVENT) ? wakeIfDue(store, queue) : requestSweep(queue));
    };
  });
}
