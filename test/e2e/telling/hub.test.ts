import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { HOOK_PATH, startReceiver } from '../../notify/receiver.ts';
import { launchBrowser, signIn } from '../../report/browser.ts';
import { eventually } from '../../testbed/eventually.ts';
import * as k from '../harness/objects.ts';
import { withSops } from '../harness/sops.ts';
import { createWorld } from '../harness/world.ts';
import { stagedWorld, STATUS_TOKEN } from '../stages/staged-world.ts';

const fleet = { notifications: [{ type: 'webhook', secret: 'ops' }] };

test('a push shows on the page with no reload, and its failure is told once, past a stuck receiver and a restart', async () => {
  const [w, receiver, browser] = await Promise.all([createWorld(), startReceiver(), launchBrowser()]);
  onTestFinished(() => browser.close());
  const files = { 'values/app.yaml': await (await withSops(w))('password: hunter2-hunter2\n') };
  const app = (...objects: object[]) => ({
    fleet,
    files,
    releases: [w.release('app', objects, { valuesFiles: ['values/app.yaml'] })],
  });
  await w.commit(app(k.configMap('app')));
  const hub = await w.serve({ FERMATA_STATUS_TOKEN: STATUS_TOKEN, FERMATA_SECRET_OPS: receiver.url });
  const page = await browser.newPage();
  await signIn(page, hub.url, STATUS_TOKEN);
  expect(await page.locator('.summary').textContent()).toBe('1 release on 1 cluster, all ready.');

  receiver.replies.push({ status: 429, headers: { 'retry-after': '1' } });
  await w.commit(app(k.configMap('app'), k.service('web', { type: '{{ .Values.password }}' })));
  await w.repo.git('commit', '--amend', '--message', 'Add <b>a service</b>\n\nAnd more.');
  const bad = await w.repo.head();
  await hub.push();
  await page.locator('.concerns').getByRole('link', { name: 'one' }).click();
  await page.locator('.history li').nth(1).waitFor();
  const detail = await page.getByRole('dialog').innerText();
  expect(detail).toMatch(
    /State\s+blocked\s+Reason\s+Service.*spec.type[^]*Next\s+fermata plan --live --cluster one/,
  );
  expect(detail).toMatch(
    new RegExp(
      `History\\s+blocked .*\\s+${bad.slice(0, 7)} Add <b>a service</b>[^]*installed raw 1.0.0, revision 1`,
    ),
  );

  await eventually(() => receiver.taken.length > 0);
  await hub.idle();
  const output = hub.process.output();
  await hub.restart();
  expect(receiver.taken).toMatchObject([
    {
      event: 'failed',
      causes: [{ id: `${w.ns}/app`, state: 'blocked', commit: bad, commitSubject: 'Add <b>a service</b>' }],
    },
  ]);

  // While the receiver keeps the recovery waiting, the next push goes through.
  receiver.replies.push('hang');
  for (const value of ['mended', 'newest']) {
    await w.commit(app(k.configMap('app', { value })));
    await hub.deliver(await hub.pushQuietly());
    await eventually(
      async () => (await w.get('ConfigMap', 'app')).data.value === value && receiver.tried.length >= 3,
    );
  }
  await eventually(() => receiver.taken.length > 1);
  expect(receiver.taken.map(({ event }) => event)).toEqual(['failed', 'recovered']);

  const stored = await readdir(join(hub.dataDir, 'store'), { recursive: true });
  const records = await Promise.all(
    stored
      .filter((path) => path.endsWith('.json'))
      .map((path) => readFile(join(hub.dataDir, 'store', path), 'utf8')),
  );
  const metrics = await (
    await fetch(`${hub.url}/metrics`, { headers: { authorization: `Bearer ${STATUS_TOKEN}` } })
  ).text();
  expect(metrics).toMatch(/^fermata_cluster_push_to_converged_seconds\{cluster="one"\} [\d.]+$/m);
  const everything = [
    output,
    hub.process.output(),
    detail,
    metrics,
    JSON.stringify(receiver.tried),
    ...records,
  ].join();
  expect(everything).toContain('it did not answer within 10 s');
  for (const secret of ['hunter2', HOOK_PATH]) expect(everything).not.toContain(secret);
});

test("a pull cluster's failure, the halt of its stage and their end are told, and the hub has its history", async () => {
  const [w, receiver] = await Promise.all([stagedWorld(['one']), startReceiver()]);
  await w.commit({ fleet, ...w.app('first') });
  const hub = await w.serve({ FERMATA_SECRET_OPS: receiver.url });
  const agent = w.agent(hub.url, 'one', '--interval', '200ms');
  onTestFinished(() => void agent.kill());
  await eventually(async () => (await w.values())[1] === 'first');

  await w.commit({ fleet, ...w.app('bad', [k.service('web', { type: 'Sideways' })]) });
  await hub.push();
  await eventually(() => receiver.taken.length >= 2);
  expect(receiver.news()).toEqual([
    `${w.ns}: ${w.ns}/app is blocked on one`,
    `${w.ns}: stage canary is halted`,
  ]);

  const fix = await w.commit({ fleet, ...w.app('good') });
  await hub.push();
  await eventually(async () => (await w.values())[1] === 'good' && receiver.taken.length > 2);
  await hub.idle();
  expect(receiver.taken.slice(2)).toMatchObject([
    { event: 'recovered', causes: [{ id: `${w.ns}/app` }, { type: 'stage', id: 'canary' }] },
  ]);

  const args = ['history', `${w.ns}/app`, '--hub', hub.url, '--cluster', 'one', '--output', 'json'];
  const { json } = await w.start(args, { FERMATA_STATUS_TOKEN: STATUS_TOKEN, KUBECONFIG: undefined }).done;
  expect(json.entries).toMatchObject([
    { action: 'upgrade', commit: fix, subject: expect.any(String) },
    { state: 'blocked' },
    { action: 'install' },
  ]);
});
