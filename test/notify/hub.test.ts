import { rename } from 'node:fs/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { ItemResult, PassResult } from '../../src/decide/outcome.ts';
import { wakeIfDue } from '../../src/hub/alarm-clock.ts';
import { fleetRecord } from '../../src/hub/fleet-record.ts';
import { sha256 } from '../../src/json.ts';
import { noticeSchema } from '../../src/notify/notice.ts';
import { createReportingHub, version } from '../hub/reporting-hub.ts';
import { drift, DRIFTED, item, UNREACHABLE } from '../hub/results.ts';
import { clusterFile, fleetFile } from '../preview/sample-fleet.ts';
import { HOOK_PATH, startReceiver } from './receiver.ts';

const MINUTE = 60_000;
const named = (prefix: string, amount: number) => Array.from({ length: amount }, (_, n) => `${prefix}${n}`);
const having = (...items: Partial<ItemResult>[]): Partial<PassResult> => ({
  status: items.some(({ state = 'ready' }) => !['ready', 'removed', 'drifted'].includes(state))
    ? 'unconverged'
    : 'converged',
  items: items.map(item),
});
const failed = (more: Partial<ItemResult> = {}) =>
  having(
    { state: 'failed', reason: 'the pod crashed', definition: 'aaa', ...more },
    { id: 'apps/after', state: 'held', reason: 'it waits for apps/web, which has failed: the pod crashed' },
  );

/** A hub whose clusters are all well, and whose clock the test can put forward. */
async function notifyingHub(names: string[], rules: object[] = [{}]) {
  const [receiver, second] = await Promise.all([startReceiver(), startReceiver()]);
  const env = { FERMATA_SECRET_OPS: receiver.url, FERMATA_SECRET_SECOND: second.url };
  const hub = await createReportingHub(names, { login: 'none', env });
  const realNow = Date.now;
  let ahead = 0;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => realNow() + ++ahead);
  onTestFinished(() => clock.mockRestore());

  /** Each pass is followed by all that the hub does about it. */
  async function ended(results: Record<string, Partial<PassResult>>) {
    for (const [name, result] of Object.entries(results)) {
      await hub.finish(name, result);
      await hub.work();
    }
    // A last pass with no news leaves what was being gathered to the alarm.
    await wait(2000);
  }
  async function wait(milliseconds: number) {
    ahead += milliseconds;
    await wakeIfDue(hub.store, hub.queue);
    await hub.work();
  }
  const all = (result: Partial<PassResult> = {}, some = names) =>
    ended(Object.fromEntries(some.map((name) => [name, result])));
  const notifications = rules.map((rule) => ({ type: 'webhook', secret: 'ops', ...rule }));
  await hub.rollOut(fleetFile({ notifications }));
  await all();
  return {
    ...hub,
    receiver,
    second,
    news: receiver.news,
    ended,
    all,
    wait,
  };
}

describe.each(['one', 'edge'])('on the cluster %s', (name) => {
  test('a failure is told once, through retries, sweeps and other commits, and so is its recovery', async () => {
    const hub = await notifyingHub([name]);
    const commit = await hub.rollOut(version('bad'));
    await hub.all(failed());
    expect(hub.news()).toEqual([`acme: apps/web failed on ${name}`]);
    expect(noticeSchema.strict().parse(hub.receiver.taken[0])).toMatchObject({
      version: 1,
      event: 'failed',
      causes: [
        {
          type: 'release',
          id: 'apps/web',
          clusters: [name],
          reason: 'the pod crashed',
          commit,
          commitSubject: await hub.repo.git('log', '-1', '--format=%s'),
          next: `fermata apply --cluster ${name}`,
        },
      ],
    });

    const meanwhile = [
      failed({ reason: 'another pod crashed' }),
      { ...having({ state: 'pending' }), status: 'continue' as const },
      failed({ state: 'stalled' }),
      having({ state: 'suspended', suspension: { by: 'person' } }),
      having({ state: 'overridden' }),
      failed(),
    ];
    for (const result of meanwhile) {
      await hub.sweep();
      await hub.all(result);
    }
    await hub.rollOut({ 'README.md': 'unrelated' });
    await hub.all(failed());
    expect(hub.news()).toEqual([]);

    const fix = await hub.rollOut(version('good'));
    await hub.all();
    await hub.sweep();
    await hub.all();
    expect(hub.news()).toEqual([`acme: apps/web has recovered on ${name}`]);
    expect(hub.receiver.taken[1].causes[0].commit).toBe(fix);
  });
});

test.each([
  ['uninstall', 'was uninstalled'],
  ['forget', 'is no longer managed'],
  [undefined, 'has left git'],
] as const)('a failure that ends by %s is not called mended: it %s', async (action, words) => {
  const hub = await notifyingHub(['one']);
  for (const result of [failed(), action ? having({ state: 'removed', action }) : having()]) {
    await hub.sweep();
    await hub.all(result);
  }
  expect(hub.receiver.taken[1]).toMatchObject({
    event: 'recovered',
    summary: `acme: apps/web ${words} on one`,
  });
});

test('a failure is told as it is by then, and does not wait for the retries of the clusters that have it', async () => {
  const hub = await notifyingHub(['a', 'b']);
  await hub.rollOut(version('bad'));
  await hub.all(failed(), ['a']);
  await hub.all(failed({ state: 'stalled', action: 'rollback', notes: ['rolled back to revision 1'] }), [
    'a',
  ]);
  await hub.sweep();
  await hub.all(failed(), ['b']);
  expect(hub.receiver.taken).toMatchObject([
    {
      causes: [
        {
          state: 'stalled',
          reason: 'the pod crashed\nrolled back to revision 1',
          next: 'fermata resume apps/web --cluster a',
        },
      ],
    },
  ]);
});

test('a branch that the hub cannot read is told of once it has lasted, and so is its return', async () => {
  const hub = await notifyingHub(['a']);
  const failToSweep = async () => {
    await expect(hub.sweep()).rejects.toThrow();
    await hub.work();
    return hub.news();
  };
  await rename(hub.remote.dir, `${hub.remote.dir}.away`);
  expect(await failToSweep()).toEqual([]);
  await hub.wait(10 * MINUTE);
  expect([await failToSweep(), await failToSweep()]).toEqual([['acme: the branch cannot be read'], []]);

  await rename(`${hub.remote.dir}.away`, hub.remote.dir);
  await hub.sweep();
  await hub.all();
  expect(hub.news()).toEqual(['acme: the branch has recovered']);
});

test('a fix that fails too is news, and the release still recovers once', async () => {
  const hub = await notifyingHub(['one']);
  for (const definition of ['aaa', 'bbb']) {
    await hub.rollOut(version(definition));
    await hub.all(failed({ definition }));
  }
  await hub.rollOut(version('good'));
  await hub.all();
  expect(hub.receiver.taken.map(({ event }) => event)).toEqual(['failed', 'failed', 'recovered']);
});

test('one cause on 100 clusters is one message, and so is its recovery', async () => {
  const hub = await notifyingHub([...named('c', 50), ...named('edge', 50)]);
  await hub.rollOut(version('bad'));
  await hub.all(failed());
  await hub.rollOut(version('good'));
  await hub.all();

  expect(hub.news()).toEqual([
    'acme: apps/web failed on 100 clusters',
    'acme: apps/web has recovered on 100 clusters',
  ]);
  expect(hub.receiver.taken[0].causes[0].clusters).toHaveLength(100);
});

test('slow clusters delay a failure by a minute, and then add no message of their own', async () => {
  const hub = await notifyingHub(['a', 'b', 'c', 'edge']);
  await hub.rollOut(version('bad'));
  await hub.all(failed(), ['a', 'b']);
  await hub.wait(MINUTE / 2);
  expect(hub.news()).toEqual([]);
  await hub.wait(MINUTE / 2);
  expect(hub.receiver.taken).toMatchObject([{ summary: 'acme: apps/web failed on 2 clusters', awaited: 2 }]);

  await hub.all(failed(), ['c', 'edge']);
  await hub.rollOut(version('good'));
  await hub.all();
  expect(hub.news().slice(1)).toEqual(['acme: apps/web has recovered on 4 clusters']);
});

test('a cluster that goes down later is told of, though another is down already', async () => {
  const hub = await notifyingHub(['a', 'b']);
  await hub.sweep();
  await hub.ended({ a: UNREACHABLE, b: {} });
  await hub.sweep();
  await hub.ended({ a: UNREACHABLE, b: UNREACHABLE });
  await hub.sweep();
  await hub.ended({ a: UNREACHABLE, b: {} });
  expect(hub.news()).toEqual([
    'acme: reconciling failed on a',
    'acme: reconciling failed on b',
    'acme: reconciling has recovered on b',
  ]);
});

test('a cluster that is down has not recovered from what failed on it', async () => {
  const hub = await notifyingHub(['a']);
  for (const result of [failed(), UNREACHABLE, failed()]) {
    await hub.sweep();
    await hub.all(result);
  }
  expect(hub.news()).toEqual([
    'acme: apps/web failed on a',
    'acme: reconciling failed on a',
    'acme: reconciling has recovered on a',
  ]);
});

test('a recovery of some clusters is told once the others have had their pass', async () => {
  const hub = await notifyingHub(['a', 'b', 'c']);
  await hub.rollOut(version('bad'));
  await hub.all(failed());
  await hub.sweep();
  await hub.ended({ a: {}, b: {}, c: failed() });
  expect(hub.receiver.taken.slice(1)).toMatchObject([
    { event: 'recovered', causes: [{ clusters: ['a', 'b'], reason: 'It is still failing on c.' }] },
  ]);
});

test('the holds of one slip are one message, also beside a failure', async () => {
  const hub = await notifyingHub(['a', 'b']);
  const held = named('apps/gone', 30).map(
    (id) => ({ id, state: 'held', reason: 'not uninstalled: add approvedUninstalls' }) as const,
  );
  await hub.rollOut(version('typo'));
  await hub.all(having({ state: 'failed' }, ...held));
  expect(hub.news()).toEqual(['acme: apps/web failed on 2 clusters', 'acme: 30 holds on 2 clusters']);
  expect(hub.receiver.taken[1]).toMatchObject({ causeCount: 30, causes: { length: 20 } });
});

test('a hold that ends while other clusters are awaited is not told at all', async () => {
  const hub = await notifyingHub(['a', 'b']);
  await hub.rollOut(version('next'));
  await hub.ended({ a: having({ state: 'held', reason: 'the registry is down' }) });
  await hub.all();
  expect(hub.news()).toEqual([]);
});

test('drift that stays is told once, and so is a repair that every sweep has to make again', async () => {
  const hub = await notifyingHub(['a']);
  const repaired = having({ action: 'repair', drift: [drift({ repaired: true })] });
  const sweep = async (...results: Partial<PassResult>[]) => {
    for (const result of results) {
      await hub.sweep();
      await hub.all(result);
    }
    return hub.news();
  };
  expect(await sweep(DRIFTED, DRIFTED)).toEqual(['acme: apps/web has drifted on a']);
  await hub.rollOut(version('next'));
  await hub.all();
  expect(await sweep(DRIFTED)).toEqual([]);
  expect(await sweep({})).toEqual(['acme: apps/web has recovered on a']);
  expect(await sweep(repaired, repaired, {})).toEqual(['acme: apps/web drifted, and was repaired, on a']);
  expect(await sweep(repaired)).toHaveLength(1);
});

test('an invalid head is told by the rules of the last valid one, and so is its mending', async () => {
  const hub = await notifyingHub(['a', 'b']);
  await hub.rollOut({ 'profiles/main.yaml': 'kind: [' });
  await hub.all({ ...UNREACHABLE, reason: 'the commit is not applied' }, ['a']);
  await hub.sweep();
  const fix = await hub.rollOut(version('first'));
  await hub.all({}, ['a']);
  expect(hub.news()).toEqual([
    'acme: the repository is invalid for 2 clusters',
    'acme: the repository has recovered for 2 clusters',
  ]);
  expect(hub.receiver.taken[0].causes[0]).toMatchObject({
    reason: expect.stringContaining('profiles/main.yaml'),
    next: 'fermata validate',
  });
  expect(hub.receiver.taken[1].causes[0].commit).toBe(fix);
});

test('agents that one cause silences, out of step, are one message', async () => {
  const hub = await notifyingHub(['edge0', 'edge1']);
  await hub.wait(8 * MINUTE);
  await hub.all({}, ['edge1']);
  for (const minutes of [23, 10, 10]) {
    await hub.wait(minutes * MINUTE);
    await hub.sweep();
  }
  await hub.all();
  expect(hub.news()).toEqual([
    'acme: the agent is stale on 2 clusters',
    'acme: the agent has recovered on 2 clusters',
  ]);
});

test("what agents' sweeps find, out of step, is one message if the reason is the same", async () => {
  const hub = await notifyingHub(named('edge', 3));
  const reasons = [
    'pod web-1a on edge0: disk full',
    'pod web-2b on edge1: disk full',
    'the webhook denied it',
  ];
  for (const [n, reason] of reasons.entries()) await hub.ended({ [`edge${n}`]: failed({ reason }) });
  expect(hub.news()).toEqual(['acme: apps/web failed on edge0', 'acme: apps/web failed on edge2']);
});

test('an agent that has never reported delays no message for long', async () => {
  const hub = await notifyingHub(['a']);
  await hub.rollOut(clusterFile('edge', { connection: { agent: { tokenSha256: '0'.repeat(64) } } }));
  await hub.wait(3 * MINUTE);
  await hub.sweep();
  await hub.all(failed());
  expect(hub.receiver.taken).toMatchObject([{ event: 'failed', awaited: 0 }]);
});

test('a cluster is told of as down, though each of its passes outlasts the sweep interval', async () => {
  const hub = await notifyingHub(['a']);
  const began = Date.now();
  await hub.sweep();
  await hub.finish('a', UNREACHABLE, true, began);
  await hub.work();
  await hub.wait(MINUTE);
  expect(hub.news()).toEqual(['acme: reconciling failed on a']);
});

test('a stage that selects no cluster is told of, through those that it holds', async () => {
  const hub = await notifyingHub(['a']);
  const stages = [{ name: 'canary', clusterSelector: { matchLabels: { env: 'canery' } } }];
  await hub.rollOut(fleetFile({ notifications: [{ type: 'webhook', secret: 'ops' }], rollout: { stages } }));
  await hub.wait(MINUTE);
  expect(hub.news()).toEqual(['acme: stage canary is held']);
});

describe("a stage that waits for a new agent's first report", () => {
  async function withNewAgent() {
    const hub = await notifyingHub([]);
    const stages = [{ name: 'canary', clusterSelector: {} }];
    await hub.rollOut({
      ...fleetFile({ notifications: [{ type: 'webhook', secret: 'ops' }], rollout: { stages } }),
      ...clusterFile('edge', { connection: { agent: { tokenSha256: sha256('edge') } } }),
    });
    const state = async () => (await fleetRecord(hub.store).read()).stages[0].state;
    expect(await state()).toBe('held');
    return { ...hub, state };
  }

  test('is told as held after a minute', async () => {
    const hub = await withNewAgent();
    expect(hub.news()).toEqual([]);
    await hub.wait(MINUTE);
    expect(hub.news()).toEqual(['acme: stage canary is held']);
  });

  test('is not told if the report comes, however long the rollout then takes', async () => {
    const hub = await withNewAgent();
    await hub.ended({ edge: { status: 'skipped', digest: 'probe', items: [] } });
    expect(await hub.state()).toBe('rolling-out');
    await hub.wait(2 * MINUTE);
    expect(hub.news()).toEqual([]);
  });
});

test('a recovery names the clusters on which the fix has failed', async () => {
  const hub = await notifyingHub(['a', 'b']);
  await hub.rollOut(version('bad'));
  await hub.all(failed());
  await hub.rollOut(version('fix'));
  await hub.ended({ a: {}, b: failed({ definition: 'bbb' }) });
  expect(hub.receiver.taken.at(-1).causes).toMatchObject([
    { clusters: ['a'], reason: 'It is still failing on b.' },
  ]);
});

test('each receiver gets its own events and clusters, and two rules for one receiver tell it once', async () => {
  const prod = { matchLabels: { env: 'prod' } };
  const hub = await notifyingHub(
    ['dev'],
    [
      { clusterSelector: prod },
      { clusterSelector: prod, events: ['failed'] },
      { secret: 'second', events: ['deployed', 'recovered'] },
    ],
  );
  await hub.rollOut(clusterFile('prod', {}, { env: 'prod' }));
  await hub.all({}, ['prod']);
  await hub.rollOut(version('bad'));
  await hub.all(failed(), ['dev', 'prod']);
  await hub.rollOut(version('good'));
  await hub.all(having({ action: 'upgrade', chart: 'web 2.0.0' }), ['dev', 'prod']);
  await hub.sweep();
  await hub.all({}, ['dev', 'prod']);

  expect(hub.news()).toEqual(['acme: apps/web failed on prod', 'acme: apps/web has recovered on prod']);
  expect(hub.second.news()).toEqual([
    'acme: apps/web has recovered on 2 clusters',
    'acme: apps/web was upgraded on 2 clusters',
  ]);
});

describe('a receiver that does not take a message', () => {
  test.each([500, 404, 'drop', 302] as const)(
    'with %s, gets it later, in order, and its address is in no log',
    async (reply) => {
      const hub = await notifyingHub(['a'], [{}, { secret: 'second' }]);
      hub.receiver.otherwise = reply;
      await hub.rollOut(version('bad'));
      await hub.all(failed());
      await hub.rollOut(version('good'));
      await hub.all();
      await hub.wait(MINUTE);
      expect(hub.second.news()).toHaveLength(2);

      hub.receiver.otherwise = 200;
      await hub.wait(5 * MINUTE);
      await hub.wait(5 * MINUTE);
      expect(hub.receiver.taken.map(({ event }) => event)).toEqual(['failed', 'recovered']);
      expect(hub.receiver.tried[0]).toEqual(hub.receiver.taken[0]);
      const kept = [...hub.logs, ...[...hub.store.items.values()].map(({ body }) => body.toString())].join();
      expect(kept).toContain('could not notify webhook ops');
      for (const part of [HOOK_PATH, `:${hub.receiver.port}`]) expect(kept).not.toContain(part);
    },
  );

  test('with 429, is left alone for as long as it asks', async () => {
    const hub = await notifyingHub(['a']);
    hub.receiver.replies.push({ status: 429, headers: { 'retry-after': '600' } });
    await hub.rollOut(version('bad'));
    await hub.all(failed());
    await hub.wait(9 * MINUTE);
    await hub.sweep();
    expect(hub.receiver.tried).toHaveLength(1);
    await hub.wait(MINUTE);
    expect(hub.news()).toEqual(['acme: apps/web failed on a']);
  });

  test('because it calls that one malformed, still gets the next', async () => {
    const hub = await notifyingHub(['a']);
    hub.receiver.replies.push(503, 503, 400, 400, 400);
    await hub.rollOut(version('bad'));
    await hub.all(failed());
    await hub.rollOut(version('good'));
    await hub.all();
    for (let tries = 0; tries < 5; tries++) await hub.wait(MINUTE);
    expect(hub.news()).toEqual(['acme: apps/web has recovered on a']);
    expect(hub.receiver.tried).toHaveLength(6);
    expect(hub.logs.join()).toContain('gave up a notification to webhook ops: it answered 400');
  });

  test('for a day, is not sent it any more', async () => {
    const hub = await notifyingHub(['a']);
    hub.receiver.otherwise = 503;
    await hub.rollOut(version('bad'));
    await hub.all(failed());
    hub.receiver.otherwise = 200;
    await hub.wait(25 * 60 * MINUTE);
    expect([hub.news(), hub.logs.at(-1)]).toEqual([
      [],
      'gave up 1 old notification that webhook ops never took',
    ]);
  });
});
