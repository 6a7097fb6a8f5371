import { expect, test } from 'vitest';
import { eventually } from '../../testbed/eventually.ts';
import * as k from './objects.ts';
import type { FleetState, World } from './world.ts';

type EngineWorld = Omit<World, 'commit' | 'apply' | 'converge'> & {
  commit(state: FleetState): Promise<unknown>;
  apply(state?: FleetState): ReturnType<World['apply']>;
  converge(state?: FleetState): ReturnType<World['apply']>;
};

/** `test` and `retries`, which must work alike under both engines. */
export function chartTests(create: () => Promise<EngineWorld>) {
  const app = (w: EngineWorld, value: string, smoke: object, more: object = {}) => ({
    releases: [
      w.release('app', [k.configMap('app', { value }), k.hook(smoke, 'test')], { test: true, ...more }),
    ],
  });
  const valueIn = async (w: EngineWorld) => (await w.get('ConfigMap', 'app')).data.value;

  test('test hooks run after each install and upgrade that asks for them, and at no other time', async () => {
    const w = await create();
    await w.converge(app(w, 'a', k.job('smoke'), { test: false }));
    expect(await w.get('Job', 'smoke')).toBeUndefined();

    await w.converge(app(w, 'b', k.job('smoke')));
    const first = await w.uids('Job/smoke');
    await w.sweep();
    expect(await w.uids('Job/smoke')).toEqual(first);

    await w.converge(app(w, 'c', k.job('smoke')));
    expect(await w.uids('Job/smoke')).not.toEqual(first);
    expect(await w.revisions('app')).toEqual(['superseded', 'superseded', 'deployed']);
  });

  test.each([0, 1])('a failed test is a failed upgrade, tried %i more times', async (retries) => {
    const w = await create();
    await w.converge(app(w, 'good', k.job('smoke'), { retries }));
    await w.commit(app(w, 'bad', k.job('smoke', 'crash'), { retries }));

    const states = [];
    for (let pass = 0; pass < retries + 2; pass++) {
      const { item, code } = await w.apply();
      expect([code, await valueIn(w)]).toEqual([1, 'good']);
      expect(item('app').reason).toMatch(/^the test hook Job\/\w+\/smoke failed/);
      states.push(item('app').state);
    }
    expect(states).toEqual([...Array(retries).fill('failed'), 'stalled', 'stalled']);
    expect((await w.revisions('app')).filter((status) => status === 'failed')).toHaveLength(retries + 1);

    await w.converge(app(w, 'fixed', k.job('smoke'), { retries }));
    expect(await valueIn(w)).toBe('fixed');
  });

  test('a pass that dies during a test leaves the verdict to the next one, which does not run it again', async () => {
    const w = await create();
    await w.converge(app(w, 'good', k.job('first')));
    await w.commit(app(w, 'bad', k.gated(k.job('smoke', 'crash'), 'go')));
    const pass = await w.begin();
    const uids = await eventually(() => w.uids('Job/smoke'));
    pass.kill('SIGKILL');
    await pass.done;
    await Promise.all([w.expireLease(), w.plant(k.configMap('go'))]);

    const { item } = await w.apply();

    expect([item('app').state, await valueIn(w)]).toEqual(['failed', 'good']);
    expect(await w.uids('Job/smoke')).toEqual(uids);
    expect(await w.revisions('app')).toEqual(['superseded', 'failed', 'deployed']);
  });
}
