import { randomUUID } from 'node:crypto';
import { readdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { awsError } from '../hosts/gateway.ts';
import { startMoto, type Moto } from '../hosts/moto.ts';
import { eventually } from '../testbed/eventually.ts';
import { kubeconfigOf } from '../testbed/kubeconfig.ts';
import { listenOnLoopback } from '../testbed/loopback.ts';
import { createAwsWorld, type AwsWorld } from './harness/aws/aws-world.ts';
import { configMap, deployment, gated } from './harness/objects.ts';

let moto: Moto;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto.close());

const web = (w: AwsWorld, colour: string) => ({
  releases: [w.release('web', [configMap('web', { colour })])],
});
const UPGRADED = ['superseded', 'deployed'];

test('a wait that is longer than an invocation goes on in the next one, in the same revision', async () => {
  const w = await createAwsWorld(moto, { settings: { FERMATA_WORKER_TIMEOUT: '1m' } });
  const slow = w.release('slow', [gated(deployment('slow'), 'go')], { timeout: '1h' });
  const done = w.push({ releases: [slow, w.release('next', [], { dependsOn: ['slow'] })] }, {});
  await eventually(() => w.passes('one').length > 1, { timeout: 150_000 });
  expect([await w.revisions('slow'), await w.revisions('next')]).toEqual([['pending-install'], []]);
  await w.plant(configMap('go'));
  await done;

  const hops = w.passes('one').map(({ job, outcome }) => [job.hops, outcome]);
  expect(hops).toEqual(hops.map((_, index) => [index, 'done']));
  for (const name of ['slow', 'next']) expect(await w.revisions(name)).toEqual(['deployed']);
  expect((await w.resultOf('one')).status).toBe('converged');
});

test('a worker that is killed mid-pass is followed by one that finishes, and leaves nothing on the disk', async () => {
  const w = await createAwsWorld(moto);
  const remove = w.proxy.intercept(async ({ method, path, query }) => {
    if (method !== 'PATCH' || !path.endsWith('/configmaps/web') || 'dryRun' in query) return undefined;
    remove();
    await w.passes('one')[0].kill();
    await w.expireLease();
    return 'drop';
  });
  await w.push(web(w, 'blue'));

  expect(w.passes('one').map(({ outcome }) => outcome)).toEqual(['crashed', 'done']);
  expect(w.passes('two').map(({ outcome }) => outcome)).toEqual(['done']);
  expect(await w.onBoth('web')).toEqual([['deployed'], ['deployed']]);
  expect((await w.resultOf('one')).status).toBe('converged');
  // On AWS the message comes back when the dead worker's last hold ends, not the queue's 15 minutes.
  const holds = w.cloud.gateway.calls.filter(({ action }) => action === 'sqs:ChangeMessageVisibility');
  expect(holds.length).toBeGreaterThanOrEqual(w.cloud.deliveries.length);
  expect(new Set(holds.map(({ input }) => input.VisibilityTimeout))).toEqual(new Set([90]));
  for (const { placement, instance } of w.cloud.slots.filter(({ name }) => name === 'worker')) {
    if (!instance) continue;
    expect(await readdir(join(placement.tmp, 'fermata/scratch'))).toEqual([]);
    expect(await readdir(join(placement.tmp, 'fermata/git'))).toHaveLength(1);
  }
});

test('duplicates change nothing, and a poison message is a dead letter that holds up nobody', async () => {
  const w = await createAwsWorld(moto);
  const { cloud } = w;
  const send = (MessageBody: string, MessageGroupId: string) =>
    cloud.sqs.sendMessage({
      QueueUrl: cloud.queue.url,
      MessageBody,
      MessageGroupId,
      MessageDeduplicationId: randomUUID(),
    });
  const payload = await w.commit(web(w, 'blue'));
  await send('{"version": 1, "type": "pass"', 'cluster/one');
  for (const id of ['same', 'same']) expect((await w.hook(payload, { id })).status).toBe(202);
  await cloud.drain();

  expect(await w.onBoth('web')).toEqual([['deployed'], ['deployed']]);
  expect((await cloud.receive(cloud.deadLetters.url))?.Body).toBe('{"version": 1, "type": "pass"');
  expect(cloud.deliveries.filter(({ outcome }) => outcome === 'failed')).toHaveLength(5);
  expect(cloud.lines.join('\n')).toContain('the queue message is damaged');

  // Groups of their own let two copies run side by side, as when a hold runs out under a living worker.
  await w.commit(web(w, 'green'));
  const again = JSON.stringify({ ...w.passes('one')[0].job, queued: Date.now() });
  await Promise.all([send(again, 'first'), send(again, 'second')]);
  await cloud.drain();

  expect(await w.revisions('web')).toEqual(UPGRADED);
  expect((await w.resultOf('one')).status).toBe('converged');
});

test('conflicts in S3, an emptied bucket and a broken cache each end converged', async () => {
  const w = await createAwsWorld(moto);
  const { cloud } = w;
  const faults: [number, string][] = [
    [409, 'ConditionalRequestConflict'],
    [412, 'PreconditionFailed'],
  ];
  const writes = new Map<string, number>();
  const remove = cloud.gateway.intercept((call) => {
    if (call.action !== 's3:PutObject') return undefined;
    const count = writes.get(call.resource) ?? 0;
    writes.set(call.resource, count + 1);
    const fault = faults[count % 3];
    return fault && awsError(call, ...fault);
  });
  await w.push(web(w, 'blue'));
  remove();

  expect(await w.onBoth('web')).toEqual([['deployed'], ['deployed']]);
  expect((await w.resultOf('one')).status).toBe('converged');
  expect(new Set(cloud.deliveries.map(({ outcome }) => outcome))).toEqual(new Set(['done']));

  const { Contents = [] } = await cloud.s3.listObjectsV2({ Bucket: cloud.bucket });
  for (const { Key } of Contents) await cloud.s3.deleteObject({ Bucket: cloud.bucket, Key });
  w.git.requests.length = 0;
  await cloud.tick();
  await cloud.drain(1);

  expect(await w.onBoth('web')).toEqual([['deployed'], ['deployed']]);
  expect((await w.resultOf('two')).status).toBe('converged');
  // The warm worker asked for the branch's head, and had the commit already.
  const downloads = w.git.requests.filter(({ method, bytes = 0 }) => method === 'POST' && bytes > 300);
  expect([w.git.requests.length > 0, downloads]).toEqual([true, []]);

  const cache = join(cloud.slots.find(({ name }) => name === 'worker').placement.tmp, 'fermata');
  for (const folder of ['git', 'charts']) {
    const files = (await readdir(join(cache, folder), { recursive: true, withFileTypes: true })).filter(
      (one) => one.isFile(),
    );
    expect(files).not.toEqual([]);
    for (const { parentPath, name } of files) await writeFile(join(parentPath, name), 'rubbish');
  }
  await w.hook(await w.commit(web(w, 'green')));
  await cloud.drain(1);

  expect(await w.onBoth('web')).toEqual([UPGRADED, UPGRADED]);
});

test('a cluster that does not answer, and one without its secret, give their messages up at the first try', async () => {
  const w = await createAwsWorld(moto);
  const silent = await listenOnLoopback(createServer());
  onTestFinished(silent.close);
  await w.cloud.addSecret(
    'named/silent',
    kubeconfigOf({ silent: { ...w.proxy, server: `https://127.0.0.1:${silent.port}` } }),
  );
  await w.push(web(w, 'blue'), { silent: { secret: 'silent' }, lost: { secret: 'webhook' } });

  expect(await w.revisions('web')).toEqual(['deployed']);
  for (const name of ['silent', 'lost'])
    expect(w.passes(name).map(({ outcome }) => outcome)).toEqual(['done']);
  expect(await w.resultOf('silent')).toMatchObject({
    status: 'error',
    reason: expect.stringContaining('cannot reach'),
  });
  expect((await w.resultOf('lost')).reason).toContain(
    `${w.cloud.name}/named/webhook: Secrets Manager has no such secret`,
  );
  expect(w.cloud.logs().filter(({ UnconvergedPasses }) => UnconvergedPasses === 1)).toHaveLength(2);
});
