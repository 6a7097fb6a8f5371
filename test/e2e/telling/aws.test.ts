import { afterAll, beforeAll, expect, test } from 'vitest';
import { startMoto, type Moto } from '../../hosts/moto.ts';
import { HOOK_PATH, startReceiver } from '../../notify/receiver.ts';
import { launchBrowser, signIn } from '../../report/browser.ts';
import { eventually } from '../../testbed/eventually.ts';
import { createAwsWorld } from '../harness/aws/aws-world.ts';
import * as k from '../harness/objects.ts';

let moto: Moto;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto.close());

test('on AWS, a failure on two clusters is one message, which the schedule tries again, and the page shows it', async ({
  onTestFinished,
}) => {
  const [w, receiver, browser] = await Promise.all([createAwsWorld(moto), startReceiver(), launchBrowser()]);
  onTestFinished(() => browser.close());
  const { cloud } = w;
  await cloud.addSecret('named/ops', `${receiver.url}\n`);
  receiver.replies.push(503);
  await w.push({
    fleet: { notifications: [{ type: 'slack', secret: 'ops' }] },
    releases: [w.release('app', [k.service('web', { type: 'Sideways' })])],
  });
  await eventually(async () => {
    await cloud.wake();
    await cloud.drain();
    return receiver.taken.length > 0;
  });
  await w.sweep();
  expect(receiver.taken).toMatchObject([{ text: `${w.ns}: ${w.ns}/app is blocked on 2 clusters` }]);
  expect(cloud.lines.join()).not.toContain(HOOK_PATH);

  const page = await browser.newPage();
  await signIn(page, cloud.hubUrl, await cloud.secret('status'));
  await page.locator('.concerns').getByRole('link', { name: 'two' }).click();
  expect(await page.locator('.history .badge').textContent()).toBe('blocked');
  await page.keyboard.press('Escape');
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('Status token').waitFor();
  expect(cloud.denied).toEqual([]);
});
