import { afterAll, beforeAll, expect, test } from 'vitest';
import { startMoto, type Moto } from '../../hosts/moto.ts';
import { eventually } from '../../testbed/eventually.ts';
import { createAwsWorld } from '../harness/aws/aws-world.ts';
import { configMap } from '../harness/objects.ts';
import { FAILURES } from './staged-world.ts';

let moto: Moto;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto.close());

test('on AWS, nothing runs through a soak, the schedule ends it, and a bad commit stops at the canary', async () => {
  const w = await createAwsWorld(moto);
  const { cloud } = w;
  const state = (value: string, soak?: string, objects: object[] = []) => ({
    releases: [w.release('app', [configMap('app', { value }), ...objects])],
    fleet: {
      rollout: { stages: [{ name: 'canary', clusterSelector: { matchLabels: { name: 'one' } }, soak }] },
    },
  });

  await w.push(state('a', '1h'));
  await cloud.wake();
  expect(await cloud.receive(cloud.queue.url)).toBeUndefined();
  expect(await w.onBoth('app')).toEqual([['deployed'], []]);

  await w.push(state('b', '15s'));
  expect(await w.onBoth('app')).toEqual([['superseded', 'deployed'], []]);
  await eventually(
    async () => {
      await cloud.wake().then(() => cloud.drain());
      expect((await w.onBoth('app'))[1]).toEqual(['deployed']);
    },
    { interval: 2000, timeout: 60_000 },
  );

  const payload = await w.commit(state('bad', undefined, FAILURES[2][1]));
  const wipe = async () => {
    const { Contents = [] } = await cloud.s3.listObjectsV2({ Bucket: cloud.bucket });
    for (const { Key } of Contents) await cloud.s3.deleteObject({ Bucket: cloud.bucket, Key });
  };
  for (const event of [
    () => w.hook(payload),
    () => w.hook(payload),
    () => wipe().then(cloud.restart).then(cloud.tick),
  ]) {
    await event().then(() => cloud.drain());
    expect([(await w.resultOf('one')).status, (await w.resultOf('two')).status]).toEqual([
      'unconverged',
      'converged',
    ]);
    expect((await w.onBoth('app'))[1]).toEqual(['deployed']);
  }

  await w.push(state('fixed'));
  expect((await w.onBoth('app'))[1]).toEqual(['superseded', 'deployed']);
  expect([cloud.denied, cloud.deliveries.filter(({ outcome }) => outcome !== 'done')]).toEqual([[], []]);
});
