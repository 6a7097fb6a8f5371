import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { deadlineOf } from '../../src/hosts/aws/deadline.ts';
import { consume } from '../../src/hosts/aws/sqs-consumer.ts';
import { WarmHub } from '../../src/hosts/aws/warm-hub.ts';
import { eventually } from '../testbed/eventually.ts';
import { passJob, silent } from './account.ts';

test('a pass ends 20 s before Lambda would end it', () => {
  expect(deadlineOf(1000, 899_987).at).toBe(1000 + 899_987 - 20_000);
});

describe('a batch of messages', () => {
  const event = (bodies: unknown[], attempt = 1) => ({
    Records: bodies.map((body, index) => ({
      messageId: `id-${index}`,
      receiptHandle: `handle-${index}`,
      body: JSON.stringify(body),
      attributes: { ApproximateReceiveCount: String(attempt) },
    })),
  });
  const recording = () => {
    const asked: string[] = [];
    return {
      asked,
      queue: {
        redeliverIn: async (seconds: number, handle: string) => void asked.push(`${handle} ${seconds}`),
      },
    };
  };
  const fail = () => Promise.reject(new Error('failed'));

  test('stops at a failure, and gives back the rest unrun', async () => {
    const { asked, queue } = recording();
    const ran: string[] = [];
    const run = async ({ cluster }: any) => void (ran.push(cluster) === 2 && (await fail()));
    const answer = await consume(event(['a', 'b', 'c'].map((name) => passJob(name))), {
      ...silent,
      queue,
      run,
    });

    expect(ran).toEqual(['a', 'b']);
    expect(answer.batchItemFailures).toEqual([{ itemIdentifier: 'id-1' }, { itemIdentifier: 'id-2' }]);
    expect(asked).toEqual(['handle-0 90', 'handle-1 90', 'handle-1 5', 'handle-2 0']);
  });

  test.each([
    ['a job that failed three times', passJob('a'), 3, 45],
    ['a job that failed for the last time', passJob('a'), 5, 90],
    ['a damaged message', { version: 1 }, 3, 0],
    ['a message of a later release, which is being deployed', { version: 2 }, 3, 45],
  ])('%s comes back in the right time', async (_case, body, attempt, seconds) => {
    const { asked, queue } = recording();
    await consume(event([body], attempt), { ...silent, queue, run: fail });
    expect(asked.at(-1)).toBe(`handle-0 ${seconds}`);
  });

  test('is held for as long as its job runs, even if SQS refuses a renewal', async () => {
    let renewals = 0;
    const queue = { redeliverIn: async () => void (++renewals === 2 && (await fail())) };
    const run = async () => void (await eventually(() => renewals > 3));
    expect(await consume(event([passJob('a')]), { ...silent, queue, run, renewEvery: 1 })).toEqual({
      batchItemFailures: [],
    });
  });
});

describe('a warm process', () => {
  async function start(disk = { chartBytes: 1000, leastFreeBytes: 0 }) {
    const cacheDir = await mkdtemp(join(tmpdir(), 'fermata-warm-'));
    onTestFinished(() => rm(cacheDir, { recursive: true, force: true }));
    const credentials = { FERMATA_GITHUB_TOKEN: 'first' };
    const env = { FERMATA_REPO_URL: 'http://127.0.0.1:1/acme/fleet.git' };
    const warm = new WarmHub({ env, cacheDir, disk, credentials: async () => ({ ...credentials }) } as any);
    return {
      warm,
      credentials,
      hub: () =>
        new Promise<any>((resolve, reject) => void warm.using(async (hub) => resolve(hub)).catch(reject)),
      exist: (paths: string[]) => paths.filter((path) => existsSync(join(cacheDir, path))),
      async leave(paths: string[]) {
        for (const path of paths) {
          await mkdir(dirname(join(cacheDir, path)), { recursive: true });
          await writeFile(join(cacheDir, path), 'x'.repeat(600));
        }
      },
    };
  }
  const [MIRROR, KUBECONFIG, CHART] = [
    'git/git-1/HEAD',
    'scratch/fermata-1/kubeconfig',
    'charts/v1/entries/a/chart',
  ];

  test('keeps its hub until a credential is rotated or a job fails', async () => {
    const { warm, hub, credentials } = await start();
    const first = await hub();
    expect(await hub()).toBe(first);

    credentials.FERMATA_GITHUB_TOKEN = 'second';
    const second = await hub();
    expect(await second.forge.token()).toBe('second');

    await expect(warm.using(() => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
    expect(await hub()).not.toBe(second);
  });

  test('clears what a killed process left, but for its charts, and keeps those within their bound', async () => {
    const { hub, leave, exist } = await start();
    await leave([MIRROR, KUBECONFIG, CHART]);
    await hub();
    expect(exist([MIRROR, KUBECONFIG, CHART])).toEqual([CHART]);

    const other = 'charts/v1/entries/b/chart';
    await leave([MIRROR, other]);
    await hub();
    expect([exist([MIRROR]).length, exist([CHART, other]).length]).toEqual([1, 1]);
  });

  test('starts afresh when the disk is nearly full', async () => {
    const { hub, leave, exist } = await start({ chartBytes: 1000, leastFreeBytes: Infinity });
    await hub();
    await leave([MIRROR, CHART]);
    await hub();
    expect(exist([MIRROR, CHART, 'scratch'])).toEqual(['scratch']);
  });
});
