import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { eventually } from '../../testbed/eventually.ts';
import { two } from '../../testbed/shared-clusters.ts';
import * as k from '../harness/objects.ts';
import { FAILURES, stagedWorld } from './staged-world.ts';

const [WAIT, TEST, BLOCKED] = FAILURES.map(
  ([, objects, policy]) => [objects, { retries: 0, ...policy }] as const,
);

describe('push clusters', () => {
  test('a halt outlasts repeated and late webhooks, a restart and a wiped store', async () => {
    const w = await stagedWorld();
    const good = await w.commit(w.app('good'));
    const hub = await w.serve();
    expect(await w.values()).toEqual(['good', 'good']);
    w.prod.clear();

    await w.commit(w.app('bad', ...WAIT));
    const late = await hub.pushQuietly();
    await w.commit(w.app('worse', ...TEST));
    const payload = await hub.pushQuietly();
    const deliver = (one: object) => () => hub.deliver(one).then(hub.idle);
    const wipe = () => rm(join(hub.dataDir, 'store'), { recursive: true });
    for (const event of [
      deliver(payload),
      deliver(payload),
      deliver(late),
      () => hub.restart(),
      () => hub.restart(wipe),
      () => wipe().then(deliver(payload)),
    ]) {
      await event();
      const { stage, code } = await w.run('status', '--hub', hub.url);
      expect([code, stage('canary').state, stage('prod').commit]).toEqual([1, 'halted', good]);
      expect(w.prodWrites()).toEqual([]);
    }

    await two.patch('ConfigMap', w.ns, 'app', { data: { value: 'by hand' } });
    await hub.restart(wipe);
    expect([await w.values(), await w.prodRevisions()]).toEqual([['good', 'good'], 1]);

    await w.commit(w.app('fixed'));
    await hub.push();
    expect(await w.values()).toEqual(['fixed', 'fixed']);
  });

  test('the next stage begins when a soak ends, with no event, however many commits come meanwhile', async () => {
    const w = await stagedWorld();
    const commit = (value: number) => w.commit({ ...w.app(String(value)), canary: { soak: '4s' } });
    let value = 0;
    await commit(value);
    const hub = await w.serve();

    await eventually(
      async () => {
        await commit(++value);
        await hub.deliver(await hub.pushQuietly());
        return Number((await w.values())[1]) > 0;
      },
      { timeout: 90_000, interval: 300 },
    );

    await eventually(async () => expect(await w.values()).toEqual([String(value), String(value)]), {
      timeout: 60_000,
    });
    expect(await w.prodRevisions()).toBeLessThan(value);
  });

  test('a fix does not wait for the timeout of the commit before it', async () => {
    const w = await stagedWorld();
    await w.commit(w.app('a'));
    const hub = await w.serve();
    await w.commit(w.app('stuck', [k.gated(k.deployment('web'), 'never')], { timeout: '1h' }));
    await hub.deliver(await hub.pushQuietly());
    await eventually(() => w.uids('Deployment/web'));

    await w.commit(w.app('fixed'));
    await hub.push();

    expect([await w.values(), await w.prodRevisions()]).toEqual([['fixed', 'fixed'], 2]);
  });

  test('a canary whose pass fails before its first write halts the rollout, and the hub comes to rest', async () => {
    const w = await stagedWorld();
    await w.commit(w.app('a'));
    const hub = await w.serve();
    const mend = w.proxy.intercept(({ path }) => (path === '/api/v1/secrets' ? { status: 403 } : undefined));

    await w.commit(w.app('b'));
    await hub.push();
    expect([(await w.run('status', '--hub', hub.url)).stage('canary').state, await w.values()]).toEqual([
      'halted',
      ['a', 'a'],
    ]);

    mend();
    await hub.restart();
    expect(await w.values()).toEqual(['b', 'b']);
  });

  test('a sweep does not undo --skip-stages', async () => {
    const w = await stagedWorld();
    await w.commit(w.app('a'));
    const hub = await w.serve();
    await w.commit({ ...w.app('b'), canary: { soak: '1h' } });
    await hub.push();
    await w.apply(undefined, '--skip-stages', '--cluster', 'two');

    await hub.restart();

    expect([await w.values(), await w.prodRevisions()]).toEqual([['b', 'b'], 2]);
  });
});

describe('pull clusters', () => {
  test('an agent gets no commit that the canary has failed, also from a hub that has lost its store', async () => {
    const w = await stagedWorld(['one', 'two']);
    await w.commit(w.app('good'));
    const hub = await w.serve();
    const both = async () => {
      for (const name of ['two', 'one', 'two'] as const)
        await w.agent(hub.url, name, '--once').done.then(hub.idle);
    };
    await both();
    expect(await w.values()).toEqual(['good', 'good']);
    w.prod.clear();

    await w.commit(w.app('bad', ...BLOCKED));
    await hub.push();
    await both();
    expect(w.prodWrites()).toEqual([]);
    await two.patch('ConfigMap', w.ns, 'app', { data: { value: 'by hand' } });
    await hub.restart(() => rm(join(hub.dataDir, 'store'), { recursive: true }));
    await both();
    expect([await w.values(), await w.prodRevisions()]).toEqual([['good', 'good'], 1]);
    expect((await w.run('status', '--hub', hub.url)).stage('canary').state).toBe('halted');

    await w.commit(w.app('fixed'));
    await hub.push();
    await both();
    expect(await w.values()).toEqual(['fixed', 'fixed']);
  });

  test('an agent looks again when its soak ends, and a command learns that through --hub', async () => {
    const w = await stagedWorld(['one']);
    await w.commit({ ...w.app('a'), canary: { soak: '3s' } });
    // This hub cannot reach prod, so only the command can move it.
    const hub = await w.serve({ KUBECONFIG: undefined });

    const refused = await w.fermata('apply');
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining('Add --hub URL')]);
    expect((await w.apply(undefined, '--hub', hub.url)).stage('canary').reason).toBe(
      'one: its agent has not reported yet',
    );
    expect(w.prodWrites()).toEqual([]);

    w.agent(hub.url, 'one', '--interval', '300ms');
    await eventually(async () => (await w.values())[0] === 'a');
    expect((await w.apply(undefined, '--hub', hub.url, '--wait-stages')).code).toBe(0);
    expect(await w.values()).toEqual(['a', 'a']);
  });
});
