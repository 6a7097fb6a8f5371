import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { HOOK_PATH, startReceiver } from '../../notify/receiver.ts';
import { app, onActions } from '../ci/ci-world.ts';
import * as k from '../harness/objects.ts';
import { createWorld, document, documents } from '../harness/world.ts';

const fleet = { notifications: [{ type: 'webhook', secret: 'ops' }] };

async function notifyingJobs() {
  const [w, receiver] = await Promise.all([createWorld(), startReceiver()]);
  w.env.FERMATA_SECRET_OPS = receiver.url;
  return { w, receiver, ci: await onActions(w) };
}

test('jobs tell a failure once, leave what a receiver does not take to the next, and tell the recovery', async () => {
  const { w, receiver, ci } = await notifyingJobs();
  receiver.replies.push(503);
  const bad = await w.commit({ fleet, ...app(w, 'bad', [k.service('web', { type: 'Sideways' })]) });
  expect((await ci.push()).code).toBe(1);
  await ci.sweep();
  expect(receiver.taken).toMatchObject([
    { event: 'failed', causes: [{ id: `${w.ns}/app`, commit: bad, commitSubject: expect.any(String) }] },
  ]);

  receiver.replies.push({ status: 429, headers: { 'retry-after': '21' } });
  await w.commit({ fleet, ...app(w, 'good') });
  const limited = await ci.push();
  expect([limited.code, limited.summary]).toEqual([
    0,
    expect.stringContaining(
      'webhook ops has yet to take 1 notification, and the next job tries again: it answered 429',
    ),
  ]);
  expect(limited.output).not.toContain(HOOK_PATH);

  await w.repo.commit({ 'profiles/main.yaml': 'kind: [' });
  // The next job waits for the rest of the pause, once that is within its 20 seconds.
  await sleep(1000);
  await ci.push();
  expect(receiver.news().slice(1)).toEqual([
    `${w.ns}: ${w.ns}/app has recovered on one`,
    `${w.ns}: the repository is invalid for one`,
  ]);
});

test('while no cluster answers, that is told once, over pushes and sweeps, and so is its end', async () => {
  const { w, receiver, ci } = await notifyingJobs();
  const files = {
    'clusters/frozen.yaml': documents(document('Cluster', { name: 'frozen' }, { suspend: true })),
  };
  const mend = w.proxy.intercept(() => ({ status: 401 }));
  for (const value of ['first', 'second']) {
    await w.commit({ fleet, files, ...app(w, value) });
    await ci.push();
  }
  await ci.sweep();
  mend();
  await w.commit({ fleet, files, ...app(w, 'third') });
  await ci.push();
  await ci.sweep();
  expect(receiver.news()).toEqual([
    `${w.ns}: reconciling failed on one`,
    `${w.ns}: reconciling has recovered on one`,
  ]);
  expect(JSON.stringify(receiver.taken)).not.toContain('frozen');
});
