import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SQS } from '@aws-sdk/client-sqs';
import pLimit from 'p-limit';
import pino from 'pino';
import { onTestFinished } from 'vitest';
import { consume } from '../../src/hosts/aws/sqs-consumer.ts';
import { SqsQueue } from '../../src/hosts/aws/sqs-queue.ts';
import { envelope, type Job } from '../../src/hub/jobs.ts';
import { sqsEvent } from '../e2e/harness/aws/events.ts';
import { arnOf, startGateway } from './gateway.ts';
import { awsVariables, REGION, type Moto } from './moto.ts';

export const passJob = (cluster: string, more: object = {}): Job => ({
  ...envelope('a-delivery'),
  type: 'pass',
  cluster,
  sweep: false,
  hops: 0,
  idleHops: 0,
  ...more,
});

export const silent = { log: pino({ enabled: false }), measure: () => undefined };

export type Account = Awaited<ReturnType<typeof createAccount>>;

/** A bucket and a queue of one test's own, and the variables that lead an adapter there through a gateway. */
export async function createAccount(moto: Moto) {
  const name = `hub-${randomBytes(4).toString('hex')}`;
  const [sqs, s3, secrets] = [new SQS(moto.client), new S3(moto.client), new SecretsManager(moto.client)];
  const gateway = await startGateway(moto.url);
  onTestFinished(gateway.close);
  await s3.createBucket({ Bucket: name, CreateBucketConfiguration: { LocationConstraint: REGION } });
  await sqs.createQueue({ QueueName: `${name}-dead.fifo`, Attributes: { FifoQueue: 'true' } });
  const RedrivePolicy = JSON.stringify({
    deadLetterTargetArn: arnOf('sqs', `${name}-dead.fifo`),
    maxReceiveCount: 5,
  });
  const { QueueUrl } = await sqs.createQueue({
    QueueName: `${name}.fifo`,
    Attributes: { FifoQueue: 'true', RedrivePolicy },
  });
  return {
    name,
    gateway,
    sqs,
    s3,
    secrets,
    env: {
      ...awsVariables(gateway.url),
      FERMATA_HUB_NAME: name,
      FERMATA_BUCKET: name,
      FERMATA_QUEUE_URL: QueueUrl,
    },
    putSecret: (id: string, SecretString: string) =>
      secrets
        .createSecret({ Name: `${name}/${id}`, SecretString })
        .catch(() => secrets.putSecretValue({ SecretId: `${name}/${id}`, SecretString })),
  };
}

/** Two pollers feed the worker's consumer, as Lambda's do, until the test ends. No retry is waited for. */
export function pollQueue({ sqs, env }: Account, run: (job: Job) => Promise<void>) {
  const [queue, QueueUrl] = [new SqsQueue(env), env.FERMATA_QUEUE_URL];
  // Unlike SQS, moto can answer two receives at once with two messages of one group.
  const inTurn = pLimit(1);
  const receive = () => inTurn(() => sqs.receiveMessage({ QueueUrl, MessageSystemAttributeNames: ['All'] }));
  let isOver = false;
  const pollers = [1, 2].map(async () => {
    while (!isOver) {
      const [message] = (await receive()).Messages ?? [];
      if (!message) {
        await sleep(50);
        continue;
      }
      const { batchItemFailures } = await consume(sqsEvent(message, ''), { ...silent, queue, run });
      if (batchItemFailures.length > 0) await queue.redeliverIn(0, message.ReceiptHandle);
      else await sqs.deleteMessage({ QueueUrl, ReceiptHandle: message.ReceiptHandle });
    }
  });
  onTestFinished(async () => {
    isOver = true;
    await Promise.all(pollers);
  });
}
