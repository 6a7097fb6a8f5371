import { describe, expect, test } from 'vitest';
import { API_FAULTS } from '../soak/api-faults.ts';
import { eventually } from '../testbed/eventually.ts';
import * as k from './harness/objects.ts';
import { AGENT_TOKEN, createWorld, type World } from './harness/world.ts';

// Every wait here has an hour, so a test that ends has not sat one out.

const app = (w: World, image: string, more: (object | string)[] = [], options: object = {}) =>
  w.release('app', [k.deployment('web', { image }), ...more], { timeout: '1h', ...options });
const slow = (w: World, more: object[] = [], options: object = {}) =>
  w.release('app', [k.gated(k.deployment('web', { image: 'app:2' }), 'go'), ...more], {
    timeout: '1h',
    ...options,
  });
const imageIn = async (w: World) =>
  (await w.get('Deployment', 'web'))?.spec.template.spec.containers[0].image;
const stateIn = async (w: World) => (await w.ledger()).releases[`${w.ns}/app`].state;
const isWaiting = (w: World) =>
  eventually(async () => (await stateIn(w)).progress?.phase === 'wait', { timeout: 60_000 });
const exists = (w: World, job: string) =>
  eventually(async () => (await w.get('Job', job)) !== undefined, { timeout: 60_000 });
const made = (w: World, name: string) =>
  w.writes().filter((write) => write.startsWith('PATCH') && write.endsWith(`/${name}`));

async function installed(mode?: 'pull') {
  const w = await createWorld(mode);
  await w.converge({ releases: [app(w, 'app:1')] });
  return w;
}

async function killWhen(w: World, moment: () => Promise<unknown>) {
  const pass = await w.begin();
  await moment();
  pass.kill();
  await pass.done;
  await w.expireLease();
}

describe('a pass that is killed', () => {
  test('is said to go on, beside the error of new inputs, by a plan and by a pass that cannot finish it', async () => {
    const w = await installed();
    await w.commit({ releases: [slow(w, [k.hook(k.job('after'), 'post-upgrade')])] });
    await killWhen(w, () => isWaiting(w));
    await w.commit({ releases: [app(w, 'app:3', ['{{ fail "broken" }}'])] });
    expect((await w.fermata('plan', '--live')).stdout).toContain(
      'revision 2, of earlier inputs, would go on',
    );
    await w.plant(k.configMap('go'));
    w.proxy.intercept(({ method, path }) =>
      method === 'PATCH' && path.endsWith('/after') ? API_FAULTS['500']() : undefined,
    );

    expect((await w.apply()).item('app')).toMatchObject({
      reason: expect.stringContaining('broken'),
      notes: [expect.stringMatching(/^revision 2, of earlier inputs, failed: .*not counted as a try/)],
    });
  });

  test('while it waits is finished by the next, in the same revision, and no hook runs twice', async () => {
    const w = await installed();
    const random = k.configMap('random', { value: '{{ randAlpha 9 }}' });
    await w.commit({
      releases: [
        slow(w, [random, k.hook(k.job('before'), 'pre-upgrade'), k.hook(k.job('after'), 'post-upgrade')]),
      ],
    });
    await killWhen(w, () => isWaiting(w));
    expect([await w.revisions('app'), await w.get('Job', 'after')]).toEqual([
      ['deployed', 'pending-upgrade'],
      undefined,
    ]);
    await w.helmRuns();

    await w.plant(k.configMap('go'));
    expect((await w.converge()).item('app')).toMatchObject({ action: 'upgrade', revision: 2 });

    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
    expect(['before', 'random', 'after'].map((name) => made(w, name).length)).toEqual([1, 1, 1]);
    expect((await w.helmRuns()).filter(({ release }) => release)).toEqual([]);
  });

  test('leaves the deadline where it was', async () => {
    const w = await installed();
    await w.commit({ releases: [slow(w)] });
    await killWhen(w, () => isWaiting(w));
    await w.editLedger((ledger) => (ledger.releases[`${w.ns}/app`].state.progress.since -= 3_600_000));

    expect((await w.apply()).item('app')).toMatchObject({
      action: 'rollback',
      reason: expect.stringContaining('not ready'),
    });
  });

  test.each(['pre-upgrade', 'post-upgrade'])(
    'while a %s hook runs leaves that Job to be waited for',
    async (event) => {
      const w = await installed();
      const hooks = [k.configMap('first'), k.gated(k.job('migrate'), 'go')].map((object) =>
        k.hook(object, event),
      );
      await w.commit({ releases: [app(w, 'app:2', hooks)] });
      await killWhen(w, () => exists(w, 'migrate'));
      const uids = await w.uids('Job/migrate', 'ConfigMap/first');

      const pass = await w.begin();
      await eventually(() => pass.output().includes('going on with revision 2'));
      await w.plant(k.configMap('go'));

      expect([(await pass.done).code, await w.uids('Job/migrate', 'ConfigMap/first')]).toEqual([0, uids]);
      expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
    },
  );

  test('while a Job runs that then removes itself does not run it again', async () => {
    const w = await installed();
    const job = (name: string) =>
      k.gated(k.job(name, 'task:1', { spec: { ttlSecondsAfterFinished: 0 } }), `${name}-go`);
    await w.commit({ releases: [app(w, 'app:2', [job('task'), k.hook(job('hook'), 'pre-upgrade')])] });
    for (const name of ['hook', 'task']) {
      await killWhen(w, () => (name === 'task' ? isWaiting(w) : exists(w, name)));
      await w.plant(k.configMap(`${name}-go`));
      await eventually(async () => !(await w.get('Job', name)));
    }

    await w.converge();

    expect([made(w, 'hook').length, made(w, 'task').length, await w.revisions('app')]).toEqual([
      1,
      1,
      ['superseded', 'deployed'],
    ]);
  });
});

describe('a fix behind a failing wait goes straight over it', () => {
  async function expectFixed(w: World) {
    await eventually(
      async () => expect(await w.revisions('app')).toEqual(['superseded', 'failed', 'deployed']),
      { timeout: 60_000 },
    );
    expect(await imageIn(w)).toBe('app:3');
  }

  test('under a second apply', async () => {
    const w = await installed();
    await w.commit({ releases: [app(w, 'missing:2')] });
    const first = await w.begin();
    await isWaiting(w);

    await w.converge({ releases: [app(w, 'app:3')] });

    await expectFixed(w);
    expect(w.resultOf(await first.done)).toMatchObject({
      code: 1,
      status: 'continue',
      reason: expect.stringContaining('another commit'),
    });
  });

  test.each([undefined, 'pull'] as const)('under the hub, in %s mode', async (mode) => {
    const w = await installed(mode);
    const hub = await w.serve();
    if (mode)
      w.start(['agent', '--hub', hub.url, '--cluster', 'one', '--interval', '300ms'], {
        FERMATA_AGENT_TOKEN: AGENT_TOKEN,
      });
    for (const image of ['missing:2', 'app:3']) {
      if (image === 'app:3') await isWaiting(w);
      await w.commit({ releases: [app(w, image)] });
      await hub.deliver(await hub.pushQuietly());
    }
    await expectFixed(w);
  });

  test('but lets a running hook end first', async () => {
    const w = await installed();
    const hook = (image: string) => [k.hook(k.gated(k.job('migrate', image), 'go'), 'pre-upgrade')];
    await w.commit({ releases: [app(w, 'missing:2', hook('task:2'))] });
    const first = await w.begin();
    await exists(w, 'migrate');
    const uids = await w.uids('Job/migrate');

    await w.commit({ releases: [app(w, 'app:3', hook('task:3'))] });
    await w.begin();
    await first.done;
    w.proxy.clear();
    await eventually(() => w.proxy.requests.filter(({ path }) => path.endsWith('/jobs/migrate')).length >= 3);
    expect([await w.uids('Job/migrate'), w.writes()]).toEqual([uids, []]);
    await w.plant(k.configMap('go'));

    await expectFixed(w);
  });
});

describe('the wait goes on', () => {
  async function waiting(others: object[] = []) {
    const w = await createWorld();
    const rest = others.map((other) => ({ ...w.release('leaving', [k.configMap('leaving')]), ...other }));
    await w.converge({ releases: [app(w, 'app:1'), ...rest] });
    await w.commit({ releases: [slow(w), ...rest] });
    const first = await w.begin();
    await isWaiting(w);
    return { w, first };
  }

  test('beside a commit that installs and uninstalls other releases', async () => {
    const { w } = await waiting([{}]);
    await w.commit({ releases: [slow(w), w.release('other', [k.configMap('other')])] });

    const second = await w.begin('apply', '--concurrency', '1');
    await eventually(
      async () =>
        expect([await w.revisions('other'), await w.revisions('leaving')]).toEqual([['deployed'], []]),
      { timeout: 60_000 },
    );
    expect(await w.revisions('app')).toEqual(['deployed', 'pending-upgrade']);
    await w.plant(k.configMap('go'));

    expect([(await second.done).code, await w.revisions('app')]).toEqual([0, ['superseded', 'deployed']]);
  });

  test.each([
    ['blocked', [k.service('Not_Valid')]],
    ['failed', ['{{ fail "broken" }}']],
  ])('if the new inputs are %s, and its rollback still happens', async (state, objects) => {
    const { w } = await waiting();

    const { item } = await w.apply({ releases: [app(w, 'app:3', objects, { timeout: '5s' })] });

    expect(item('app')).toMatchObject({ state, action: 'rollback' });
    expect(item('app').notes).toContainEqual(
      expect.stringMatching(/^revision 2, of earlier inputs, failed: .*not ready/),
    );
    expect([await imageIn(w), await w.revisions('app')]).toEqual([
      'app:1',
      ['superseded', 'failed', 'deployed'],
    ]);
  });

  test('under an ancestor, which is applied after it', async () => {
    const { w, first } = await waiting();
    const older = await w.begin('apply', '--ref', 'HEAD~1');
    await first.done;
    await eventually(() => older.output().includes('going on with revision 2'));
    await w.plant(k.configMap('go'));

    expect((await older.done).code).toBe(0);
    expect([await imageIn(w), await w.revisions('app')]).toEqual([
      'app:1',
      ['superseded', 'superseded', 'deployed'],
    ]);
  });

  test('if a guard holds the removal of its release', async () => {
    const { w, first } = await waiting();
    await w.commit({ fleet: { maxUninstalls: 0 } });
    const second = await w.begin();
    await first.done;
    await w.plant(k.configMap('go'));

    expect([w.resultOf(await second.done).item('app').state, await w.revisions('app')]).toEqual([
      'held',
      ['superseded', 'deployed'],
    ]);
  });
});
