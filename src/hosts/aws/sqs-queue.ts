import { randomUUID } from 'node:crypto';

import pRetry from 'p-retry';
import * as z from 'zod';

import type { Environment } from '../../environment.ts';
import { groupOf, type Job } from '../../hub/jobs.ts';
import type { Queue, QueueDepth } from '../../hub/ports.ts';
import { sha256 } from '../../json.ts';
import { JsonApi } from './json-api.ts';
import { failedTo, stackVariable } from './stack-resources.ts';

const LARGEST_BATCH = 10;

const batchResult = z.object({
  Failed: z.array(z.object({ Id: z.string(), Code: z.string(), Message: z.string().optional() })).default([]),
});

const depthResult = z.object({
  Attributes: z.object({
    ApproximateNumberOfMessages: z.coerce.number(),
    ApproximateNumberOfMessagesNotVisible: z.coerce.number(),
  }),
});

/** SQS takes up to 128 printable ASCII characters. */
export function groupId(group: string): string {
  return /^[!-~]{1,128}$/.test(group) ? group : sha256(group);
}

/** A FIFO queue, with one message for each job. */
export class SqsQueue implements Queue {
  readonly #api: JsonApi;
  readonly #url: string;

  constructor(env: Environment) {
    this.#api = new JsonApi(env, 'SQS');
    this.#url = stackVariable(env, 'FERMATA_QUEUE_URL');
  }

  async send(jobs: readonly Job[]): Promise<void> {
    const entries = jobs.map((job, index) => ({
      Id: String(index),
      MessageBody: JSON.stringify(job),
      MessageGroupId: groupId(groupOf(job)),
      // SQS silently drops an id that it has seen, so only a retry of this very send may share one.
      MessageDeduplicationId: randomUUID(),
    }));
    for (let start = 0; start < entries.length; start += LARGEST_BATCH)
      await this.#sendBatch(entries.slice(start, start + LARGEST_BATCH)).catch(failedTo('enqueue a job'));
  }

  async depth(): Promise<QueueDepth> {
    const question = { QueueUrl: this.#url, AttributeNames: Object.keys(depthResult.shape.Attributes.shape) };
    const { Attributes: counts } = await this.#api
      .call('GetQueueAttributes', question, depthResult)
      .catch(failedTo("read the queue's length"));
    return {
      waiting: counts.ApproximateNumberOfMessages,
      running: counts.ApproximateNumberOfMessagesNotVisible,
    };
  }

  /** Says when a received message is to be delivered again, unless it is deleted first. */
  async redeliverIn(seconds: number, receiptHandle: string): Promise<void> {
    const change = { QueueUrl: this.#url, ReceiptHandle: receiptHandle, VisibilityTimeout: seconds };
    await this.#api
      .call('ChangeMessageVisibility', change, z.unknown())
      .catch(failedTo("change a message's visibility"));
  }

  /** SQS answers 200 even if it refused some entries, so the retries of a failed call do not cover those. */
  #sendBatch(entries: { Id: string }[]): Promise<void> {
    let unsent = entries;
    const attempt = async (): Promise<void> => {
      const batch = { QueueUrl: this.#url, Entries: unsent };
      const { Failed: failed } = await this.#api.call('SendMessageBatch', batch, batchResult);
      unsent = unsent.filter(({ Id }) => failed.some((failure) => failure.Id === Id));
      if (failed[0]) throw new Refusal(failed[0].Message ?? failed[0].Code);
    };
    return pRetry(attempt, {
      retries: 3,
      minTimeout: 100,
      shouldRetry: ({ error }) => error instanceof Refusal,
    });
  }
}

class Refusal extends Error {}
