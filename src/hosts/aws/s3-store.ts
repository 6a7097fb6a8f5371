import {
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import pRetry from 'p-retry';

import type { Environment } from '../../environment.ts';
import type { Listed, Store, Stored } from '../../hub/ports.ts';
import { awsClientSettings, isAwsError } from '../../secrets/aws-client.ts';
import { failedTo, stackVariable } from './stack-resources.ts';

/** A bucket. A version is an ETag, and compare-and-swap is a conditional write. */
export class S3Store implements Store {
  readonly #client: S3Client;
  readonly #bucket: string;

  constructor(env: Environment) {
    const settings = awsClientSettings(env, 'S3');
    this.#client = new S3Client({ ...settings, forcePathStyle: settings.endpoint !== undefined });
    this.#bucket = stackVariable(env, 'FERMATA_BUCKET');
  }

  async get(key: string): Promise<Stored | undefined> {
    try {
      const { Body, ETag } = await this.#client.send(new GetObjectCommand(this.#object(key)));
      if (!Body || ETag === undefined) throw new Error('S3 answered with no object');
      return { body: await Body.transformToByteArray(), version: ETag };
    } catch (error) {
      // A missing bucket is a 404 too, and must not pass for an empty one.
      if (isAwsError(error, 'NoSuchKey')) return undefined;
      return failedTo(`read ${key} from the bucket`)(error);
    }
  }

  async put(key: string, body: Uint8Array, expected?: string | null): Promise<boolean> {
    const condition = expected === null ? { IfNoneMatch: '*' } : { IfMatch: expected };
    const write = { ...this.#object(key), Body: body, ...condition };
    try {
      // A 409 leaves open whether the other write succeeded. Asked again, S3 judges the condition.
      await pRetry(() => this.#client.send(new PutObjectCommand(write)), {
        retries: 5,
        minTimeout: 50,
        randomize: true,
        shouldRetry: ({ error }) => isAwsError(error, 'ConditionalRequestConflict', 'OperationAborted'),
      });
      return true;
    } catch (error) {
      if (expected !== undefined && isAwsError(error, 'PreconditionFailed', 'NoSuchKey')) return false;
      return failedTo(`write ${key} to the bucket`)(error);
    }
  }

  async list(prefix: string): Promise<Listed[]> {
    const listed: Listed[] = [];
    let next: string | undefined;
    do {
      const page = await this.#client
        .send(new ListObjectsV2Command({ Bucket: this.#bucket, Prefix: prefix, ContinuationToken: next }))
        .catch(failedTo(`list ${prefix} in the bucket`));
      for (const { Key, LastModified, ETag = '' } of page.Contents ?? [])
        if (Key !== undefined && LastModified)
          listed.push({ key: Key, modified: LastModified.getTime(), tag: ETag });
      next = page.NextContinuationToken;
    } while (next !== undefined);
    return listed;
  }

  async delete(key: string): Promise<void> {
    await this.#client
      .send(new DeleteObjectCommand(this.#object(key)))
      .catch(failedTo(`delete ${key} from the bucket`));
  }

  #object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: key };
  }
}
