import { describe, expect, test } from 'vitest';
import { API_FAULTS, isFromHelm, isWrite } from '../soak/api-faults.ts';
import type { ProxiedRequest } from '../testbed/api-proxy.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, type World } from './harness/world.ts';
import { stagedWorld } from './stages/staged-world.ts';

// The campaign's timing is not seeded, so each kind of failure that it looks for is pinned here to one request.

type Moment = (request: ProxiedRequest) => boolean;
const writes =
  (method: string, end: string): Moment =>
  (request) =>
    isWrite(request) && request.method === method && request.path.endsWith(end);

function fail(w: Pick<World, 'proxy'>, fault: keyof typeof API_FAULTS, moment: Moment, times = Infinity) {
  return w.proxy.intercept((request) => (moment(request) && times-- > 0 ? API_FAULTS[fault]() : undefined));
}

const version = (w: World, n: number, more: object[] = []) => ({
  releases: [w.release('app', [k.configMap('map', { n: `n${n}` }), ...more])],
});
async function installed() {
  const w = await createWorld();
  await w.converge(version(w, 1));
  return w;
}

describe('when the API server fails during a revision', () => {
  test('a short fault is ridden out, with no rollback', async () => {
    const w = await installed();
    fail(w, '429', writes('PATCH', '/map'), 1);
    fail(w, 'timeout', writes('PATCH', '/map'), 1);
    await w.converge(version(w, 2));
    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
  });

  test('a long one is not counted as a try, and the next pass finishes the same revision', async () => {
    const w = await installed();
    const stop = fail(w, '500', writes('PATCH', '/map'));
    expect((await w.apply(version(w, 2))).item('app')).toMatchObject({
      state: 'failed',
      reason: expect.stringContaining('not counted as a try'),
    });
    expect(await w.revisions('app')).toEqual(['deployed', 'pending-upgrade']);
    stop();
    await w.converge();
    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
  });

  test('a render is started again', async () => {
    const w = await installed();
    await w.helmRuns();
    const isFirstRun = () => w.proxy.requests.filter(({ path }) => path === '/version').length === 1;
    w.proxy.clear();
    fail(w, '500', (request) => isFromHelm(request) && isFirstRun());
    await w.converge(version(w, 2));
    expect((await w.helmRuns()).filter(({ release }) => release)).toHaveLength(2);
  });

  test('an object whose status could not be read is not taken for one that is not ready', async () => {
    const w = await installed();
    const isApplied = () => w.proxy.requests.some(writes('PATCH', '/web'));
    const stop = fail(
      w,
      '500',
      ({ method, path }) => method === 'GET' && path.endsWith('/web') && isApplied(),
    );
    expect((await w.apply({ releases: [w.release('app', [k.deployment('web')])] })).code).toBe(1);
    stop();

    const { item } = await w.converge();

    expect([item('app').action, await w.revisions('app')]).toEqual(['upgrade', ['superseded', 'deployed']]);
  });

  test('a rollback is finished by the next pass', async () => {
    const w = await installed();
    const stop = fail(
      w,
      '500',
      (request) => writes('PATCH', '/map')(request) && request.body.includes('"n1"'),
    );
    await w.apply(version(w, 2, [k.job('fails', 'crash')]));
    stop();
    const { item } = await w.apply();
    expect(item('app')).toMatchObject({ action: 'rollback', reason: expect.stringContaining('Tried once') });
    expect((await w.get('ConfigMap', 'map')).data.n).toBe('n1');
    expect(await w.revisions('app')).toEqual(['superseded', 'failed', 'deployed']);
  });

  test.each([
    ['the new revision could not be marked as deployed', '.app.v2'],
    ['the old revision could not be superseded', '.app.v1'],
  ])('the next pass mends it if %s', async (_, record) => {
    const w = await installed();
    const stop = fail(w, '500', writes('PUT', record));
    expect((await w.apply(version(w, 2))).code).toBe(1);
    stop();
    await w.converge();
    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
  });

  test.each([
    ['POST', '/secrets'],
    ['PUT', '.app.v2'],
  ])('an upgrade that lost the answer to a %s of its record is not made again', async (method, end) => {
    const w = await installed();
    fail(w, 'dropped answer', writes(method, end), 1);
    await w.converge(version(w, 2));
    expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
  });

  test.each([
    ['for the same inputs is finished', 2, ['superseded', 'deployed']],
    ['for other inputs is replaced', 3, ['superseded', 'failed', 'deployed']],
  ])(
    "a record that lands after its request timed out is not someone else's, and %s",
    async (_, n, revisions) => {
      const w = await installed();
      let record: any;
      const stop = fail(
        w,
        '500',
        (request) => writes('POST', '/secrets')(request) && (record = JSON.parse(request.body)),
      );
      await w.apply(version(w, 2));
      stop();
      await one.create(record);

      await w.converge(version(w, n));
      expect([await w.revisions('app'), (await w.get('ConfigMap', 'map')).data.n]).toEqual([
        revisions,
        `n${n}`,
      ]);
    },
  );
});

test('a dry run that the API server fails to answer lets nothing through unchecked', async () => {
  const w = await createWorld();
  await w.converge(version(w, 1, [k.deployment('web', { app: 'old' })]));
  fail(w, '500', ({ query, path }) => 'dryRun' in query && path.endsWith('/web'));
  expect((await w.apply(version(w, 2, [k.deployment('web', { app: 'new' })]))).code).toBe(1);
  expect(await w.revisions('app')).toEqual(['deployed']);
});

describe('an object on its way to a release that cannot be rendered survives', () => {
  const moving = k.configMap('moving');
  async function giverHasIt() {
    const w = await createWorld();
    await w.converge({ releases: [w.release('giver', [moving]), w.release('taker')] });
    return { w, uids: await w.uids('ConfigMap/moving') };
  }

  test('a second change of its giver, who had not got to the first', async () => {
    const { w, uids } = await giverHasIt();
    const state = (giver: object[], taker: (object | string)[]) => ({
      releases: [w.release('giver', giver), w.release('taker', taker)],
    });
    const unrenderable = [moving, '{{ fail "not yet" }}'];
    const stop = fail(w, '500', isFromHelm);
    await w.apply(state([], unrenderable));
    stop();

    await w.apply(state([k.configMap('other')], unrenderable));
    await w.converge(state([k.configMap('other')], [moving]));
    expect(await w.uids('ConfigMap/moving')).toEqual(uids);
  });

  test("its giver's approved uninstall, if only the API server was at fault", async () => {
    const { w, uids } = await giverHasIt();
    const stop = fail(w, '500', isFromHelm);
    await w.apply({ releases: [w.release('taker', [moving])] }, '--allow-uninstalls');
    stop();

    await w.converge();
    expect(await w.uids('ConfigMap/moving')).toEqual(uids);
  });
});

describe('an object on its way to a new owner survives a slip that drops that owner', () => {
  const [moving, other] = [k.configMap('moving'), k.configMap('other')];
  const fleet = { maxFleetUninstalls: 0, maxPrunes: 0 };
  const at = (w: World, owner: string, env = 'prod') => ({
    fleet,
    labels: { env },
    profiles: {
      main: {
        clusterSelector: { matchLabels: { env: 'prod' } },
        releases: [w.release(owner, [moving]), w.release('other', [other])],
      },
    },
  });

  test.each<[string, Moment | undefined]>([
    ['no pass saw the rename', undefined],
    ['a pass had begun to move it', writes('POST', '/secrets')],
  ])('if %s', async (_, moment) => {
    const w = await createWorld();
    await w.converge(at(w, 'old'));
    const uids = await w.uids('ConfigMap/moving');
    await w.commit(at(w, 'new'));
    if (moment) {
      const stop = fail(w, '500', moment);
      await w.apply();
      stop();
    }

    expect((await w.apply(at(w, 'new', 'prdo'))).item('other').state).toBe('held');
    expect(await w.uids('ConfigMap/moving')).toEqual(uids);
    await w.converge(at(w, 'new'));
    expect([await w.uids('ConfigMap/moving'), await w.revisions('old')]).toEqual([uids, []]);
  });

  describe("though its old owner's removal is approved", () => {
    const approving = (name: string, state: object) => ({
      ...state,
      fleet: { ...fleet, approvedUninstalls: [name] },
    });

    test('before that uninstall', async () => {
      const w = await createWorld();
      await w.converge(at(w, 'old'));
      const uids = await w.uids('ConfigMap/moving');
      const renamed = (env?: string) => approving(`${w.ns}/old`, at(w, 'new', env));
      await w.commit(renamed());

      expect((await w.apply(renamed('prdo'))).item('old').reason).toContain('Mend that, or approve');
      expect(await w.uids('ConfigMap/moving')).toEqual(uids);
      await w.converge(renamed());
      expect([await w.uids('ConfigMap/moving'), await w.revisions('old')]).toEqual([uids, []]);
    });

    test('after that uninstall, which left the object for the new owner', async () => {
      const w = await createWorld();
      await w.converge(at(w, 'old'));
      const uids = await w.uids('ConfigMap/moving');
      const renamed = (env?: string) => approving(`${w.ns}/old`, at(w, 'new', env));
      const stop = fail(w, '500', ({ query, path }) => 'dryRun' in query && path.endsWith('/moving'));
      expect((await w.apply(renamed())).item('old').state).toBe('removed');
      stop();

      await w.apply(renamed('prdo'));
      expect(await w.uids('ConfigMap/moving')).toEqual(uids);
      await w.converge(renamed());
      expect(await w.uids('ConfigMap/moving')).toEqual(uids);
    });

    test('and that owner is a config entry', async () => {
      const w = await createWorld();
      const state = (inRelease: object[], config: object[], env = 'prod') => ({
        labels: { env },
        manifests: { c: [moving] },
        profiles: {
          main: {
            clusterSelector: { matchLabels: { env: 'prod' } },
            releases: [w.release('other', [other]), w.release('new', inRelease)],
          },
          side: { clusterSelector: {}, config },
        },
      });
      await w.converge({ ...state([], [w.entry('c')]), fleet });
      const uids = await w.uids('ConfigMap/moving');
      const moved = (env?: string) => approving('config/c.yaml', state([moving], [], env));
      await w.commit(moved());

      await w.apply(moved('prdo'));
      await w.converge(moved());
      expect(await w.uids('ConfigMap/moving')).toEqual(uids);
    });

    test('until the slip is approved too', async () => {
      const w = await createWorld();
      await w.converge(at(w, 'old'));
      await w.commit(at(w, 'new'));
      expect((await w.apply(at(w, 'new', 'prdo'), '--allow-uninstalls')).code).toBe(0);
      expect(await w.get('ConfigMap', 'moving')).toBeUndefined();
    });
  });

  test('if onRemove: block is all that holds the slip', async () => {
    const w = await createWorld();
    const guarded = (...args: Parameters<typeof at>) => {
      const state = at(...args);
      state.profiles.main.releases[1].onRemove = 'block';
      return { ...state, fleet: {} };
    };
    await w.converge(guarded(w, 'old'));
    const uids = await w.uids('ConfigMap/moving');
    await w.commit(guarded(w, 'new'));
    expect((await w.apply(guarded(w, 'new', 'prdo'))).item('old').reason).toContain(
      'a mistake in git may be hiding',
    );
    expect(await w.uids('ConfigMap/moving')).toEqual(uids);
  });

  test('if an upgrade drops it, and the config file that has it now is blank', async () => {
    const w = await createWorld();
    const state = (inRelease: object[], inConfig: object[]) => ({
      releases: [w.release('app', inRelease)],
      config: [w.entry('c')],
      manifests: { c: inConfig },
    });
    await w.converge(state([moving], [other]));
    const uids = await w.uids('ConfigMap/moving');
    await w.commit(state([], [other, moving]));

    await w.apply({ ...state([], []), files: { 'config/c.yaml': '' } });
    await w.converge(state([], [other, moving]));
    expect(await w.uids('ConfigMap/moving')).toEqual(uids);
  });

  test('but a removal that the slip itself states goes on', async () => {
    const w = await createWorld();
    await w.converge(at(w, 'old'));
    await w.repo.commit({ 'README.md': 'No pass sees this commit.' });
    const slip = at(w, 'old', 'prdo');
    slip.profiles.main.releases.shift();
    const result = await w.apply(slip);
    expect([result.item('old').state, result.item('other').state]).toEqual(['removed', 'held']);
  });
});

describe('while a guard holds an object that releases read by valuesFrom', () => {
  const feed = (side: string, value: string) => [k.configMap(side, { 'values.yaml': `${side}: ${value}` })];
  const reader = (w: World, name: string, sides: string[], optional: boolean) =>
    w.release(name, [k.configMap(name, { got: sides.map((side) => `{{ .Values.${side} }}`).join() })], {
      valuesFrom: sides.map((side) => ({ kind: 'ConfigMap', name: side, optional })),
    });
  const state = (w: World, value: string, optional = false, env = 'prod') => ({
    fleet: { maxPrunes: 0 },
    labels: { env },
    manifests: { left: feed('left', value), right: feed('right', value) },
    profiles: {
      side: { clusterSelector: { matchLabels: { env: 'prod' } }, config: [w.entry('left')] },
      main: {
        clusterSelector: {},
        config: [w.entry('right')],
        releases: [reader(w, 'both', ['left', 'right'], optional), reader(w, 'same', ['left'], optional)],
      },
    },
  });
  const blank = (w: World, value: string, optional = false) => ({
    ...state(w, value, optional),
    files: { 'config/left.yaml': '' },
  });
  const mistyped = (w: World, value: string, optional = false) => state(w, value, optional, 'prdo');

  test.each([
    ['its file is blank', blank, false],
    ['a label is mistyped, and it is optional', mistyped, true],
  ])('no revision mixes its old values with newer ones, if %s', async (_, slip, optional) => {
    const w = await createWorld();
    await w.converge(state(w, 'old', optional));
    await w.commit(state(w, 'new', optional));

    const { item } = await w.apply(slip(w, 'new', optional));
    expect([item('both'), item('same')]).toMatchObject([
      { state: 'held', reason: expect.stringContaining(`reads ConfigMap/${w.ns}/left, which has left git`) },
      { state: 'ready' },
    ]);
    expect((await w.get('ConfigMap', 'both')).data.got).toBe('old,old');

    expect((await w.converge(state(w, 'new', optional))).item('both').revision).toBe(2);
    expect((await w.get('ConfigMap', 'both')).data.got).toBe('new,new');
  });

  test('one that is uninstalled by hand comes back with the values that it had', async () => {
    const w = await createWorld();
    await w.converge(state(w, 'old'));
    await w.apply(blank(w, 'old'));
    await one.helm(['uninstall', 'both', '--namespace', w.ns]);

    await w.sweep();
    expect((await w.get('ConfigMap', 'both')).data.got).toBe('old,old');
  });
});

test('a hook that has failed does not run again if its pass dies before the ledger says so', async () => {
  const w = await installed();
  const hook = k.hook(k.job('migrate', 'crash:1'), 'post-upgrade');
  let hasRun = false;
  const stop = fail(w, '500', (request) => {
    hasRun ||= writes('PATCH', '/migrate')(request);
    return hasRun && writes('PUT', `/ledger-${w.ns}`)(request);
  });
  await w.apply(version(w, 2, [hook]));
  stop();
  const uids = await w.uids('Job/migrate');

  expect((await w.apply()).item('app')).toMatchObject({
    action: 'rollback',
    reason: expect.stringContaining('the post-upgrade hook Job/'),
  });
  expect(await w.uids('Job/migrate')).toEqual(uids);
});

describe('a move that is cut short leaves nothing of the giver on the object', () => {
  const [before, after] = [k.configMap('moving', { old: 'x' }), k.configMap('moving', { new: 'x' })];
  const inRelease = (w: World, object: object) => ({ releases: [w.release('app', [object])] });
  const inConfig = (w: World, object: object) => ({
    releases: [w.release('app')],
    manifests: { c: [object] },
    config: [w.entry('c')],
  });

  test.each([
    ['to config, at its first write', inRelease, inConfig, 0],
    ['to config, at its second write', inRelease, inConfig, 1],
    ['to a release, at its second write', inConfig, inRelease, 1],
  ])('%s', async (_, from, to, spared) => {
    const w = await createWorld();
    await w.converge(from(w, before));
    let count = 0;
    const stop = fail(
      w,
      '500',
      (sent) => isWrite(sent) && sent.path.endsWith('/moving') && count++ >= spared,
    );
    expect((await w.apply(to(w, after))).code).toBe(1);
    stop();

    await w.converge();
    const { data, metadata } = await w.get('ConfigMap', 'moving');
    expect(data).toEqual({ new: 'x' });
    expect('meta.helm.sh/release-name' in metadata.annotations).toBe(to === inRelease);
  });
});

test('config gets an object back when a move that only the taker had applied is reverted', async () => {
  const w = await createWorld();
  const state = (giver: object[], taker: object[]) => ({
    manifests: { giver: [k.configMap('a'), ...giver], taker: [k.configMap('b'), ...taker] },
    config: [w.entry('giver'), w.entry('taker')],
  });
  const first = state([k.configMap('moving')], []);
  await w.converge(first);
  const uids = await w.uids('ConfigMap/moving');
  const { item } = await w.apply(state([k.configMap('Invalid_Name')], [k.configMap('moving')]));
  expect([item('giver').state, item('taker').state]).toEqual(['blocked', 'ready']);

  await w.converge(first);
  expect(await w.uids('ConfigMap/moving')).toEqual(uids);
});

test('a change that failed on the canary and was reverted rolls out when it comes back', async () => {
  const w = await stagedWorld();
  await w.apply(w.app('a'));
  const outage = fail(w, '500', writes('PATCH', '/configmaps/app'));
  expect((await w.apply(w.app('b'))).stage('canary').state).toBe('halted');
  outage();
  expect((await w.apply(w.app('a'))).code).toBe(0);

  const { code, output } = await w.apply(w.app('b'));

  expect([code, await w.values()], output).toEqual([0, ['b', 'b']]);
});
