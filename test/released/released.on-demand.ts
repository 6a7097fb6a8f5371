import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { startFlux } from '../e2e/flux/controllers.ts';
import { HELM_RELEASE } from '../e2e/flux/stand-in.ts';
import { startFermata } from '../e2e/harness/command.ts';
import { WEBHOOK_SECRET } from '../e2e/harness/hub.ts';
import * as k from '../e2e/harness/objects.ts';
import { AGENT_TOKEN, createWorld, type FleetState } from '../e2e/harness/world.ts';
import { startChartRepository } from '../charts/chart-repository.ts';
import { isWrite } from '../soak/api-faults.ts';
import type { ProxiedRequest } from '../testbed/api-proxy.ts';
import { FAILURES, stagedWorld } from '../e2e/stages/staged-world.ts';
import { eventually } from '../testbed/eventually.ts';
import { one } from '../testbed/shared-clusters.ts';

// The first release is built from this repository's history, and leaves clusters for today's code to go on from.

const RELEASED = '530ebe7';
let dist: string;
let charts: Awaited<ReturnType<typeof startChartRepository>> | undefined;

beforeAll(async () => {
  const folder = await mkdtemp(join(tmpdir(), 'fermata-released-'));
  await execa('git', ['archive', RELEASED]).pipe('tar', ['--extract'], { cwd: folder });
  await execa('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: folder });
  await execa('tsx', ['scripts/build.ts'], { cwd: folder, preferLocal: true });
  dist = join(folder, 'dist');
  const stopFlux = await startFlux(one);
  return async () =>
    void (await Promise.all([stopFlux?.(), charts?.close(), rm(folder, { recursive: true })]));
});

describe.each(['helm', 'flux'])('a cluster that the first release left under the %s engine', (engine) => {
  async function world() {
    const w = await createWorld('push', { helmMayWrite: true });
    await w.commit({});
    if (!charts) await (charts = await startChartRepository()).publish(join(w.repo.dir, 'charts/raw'));
    const { url } = charts;
    const app = (objects: object[], more: object = {}): FleetState => ({
      cluster: { engine },
      fleet: { registries: [{ url, plainHttp: true }] },
      releases: [w.release('app', objects, { chart: { repo: url, name: 'raw', version: '1.0.0' }, ...more })],
    });
    const startOld = async (state: FleetState) => {
      await w.commit(state);
      return startFermata(['apply', '--output', 'json'], w.env, w.repo.dir, dist);
    };
    async function killOld(
      state: FleetState,
      moment: (request: ProxiedRequest) => boolean | Promise<boolean>,
    ) {
      let isReached = false;
      const stop = w.proxy.intercept(async (request) =>
        ((await moment(request)) && (isReached = true)) || isReached ? 'hang' : undefined,
      );
      const pass = await startOld(state);
      await eventually(() => isReached, { timeout: 90_000 });
      pass.kill();
      await pass.done;
      await w.expireLease();
      stop();
    }
    const old = async (state: FleetState) => w.resultOf(await (await startOld(state)).done).item('app');
    expect((await old(app([k.configMap('map'), k.claim('data')]))).state).toBe('ready');
    expect((await w.ledger()).version).toBe(1);
    return { w, app, old, killOld, base: [k.configMap('map'), k.claim('data')] };
  }

  test('ready: nothing is written, and the next change is one upgrade', async () => {
    const { w, app } = await world();
    w.proxy.clear();
    expect([(await w.status()).item('app').state, (await w.sweep('--exit-code')).code, w.writes()]).toEqual([
      'ready',
      0,
      [],
    ]);
    await w.converge(app([k.configMap('map', { key: 'new' })]));
    expect([await w.revisions('app'), (await w.ledger()).version]).toEqual([['superseded', 'deployed'], 2]);
    await w.uids('PersistentVolumeClaim/data');
  });

  test('failed: its tries count on, and a stalled one stays stalled', async () => {
    const { w, app, old, base } = await world();
    const failing = app([...base, k.job('fails', 'crash')]);
    for (const tried of ['once', '2 times']) expect((await old(failing)).reason).toContain(`Tried ${tried}`);
    expect((await w.apply()).item('app')).toMatchObject({ state: 'stalled', action: 'rollback' });
    expect([(await w.apply()).item('app').state, (await w.revisions('app')).length]).toEqual(['stalled', 7]);
  });

  test('suspended: it stays so, and resuming it makes no revision', async () => {
    const { w, app, old, base } = await world();
    await startFermata(['suspend', `${w.ns}/app`], w.env, w.repo.dir, dist).done;
    await old(app(base, { suspend: true }));
    expect((await w.converge(app(base))).item('app').suspension.by).toBe('person');
    await w.fermata('resume', `${w.ns}/app`);
    expect([(await w.converge()).item('app').state, await w.revisions('app')]).toEqual([
      'ready',
      ['deployed'],
    ]);
  });

  test('pending: the same revision is finished, and its hook does not run again', async () => {
    const { w, app, killOld, base } = await world();
    const slow = app([...base, k.gated(k.deployment('web'), 'go'), k.hook(k.job('migrate'), 'pre-upgrade')]);
    await killOld(slow, async () => (await w.get('Deployment', 'web')) !== undefined);
    const uids = await w.uids('Job/migrate');
    await w.plant(k.configMap('go'));
    await w.converge();
    expect([await w.revisions('app'), await w.uids('Job/migrate')]).toEqual([
      ['superseded', 'deployed'],
      uids,
    ]);
  });

  test('half uninstalled: the uninstall is finished, and the claim kept', async () => {
    const { w, killOld } = await world();
    await killOld(
      { cluster: { engine } },
      ({ method, path }) => method === 'DELETE' && path.endsWith('/map'),
    );
    expect((await w.converge()).item('app').action).toBe('uninstall');
    expect([await w.revisions('app'), await w.get('ConfigMap', 'map')]).toEqual([[], undefined]);
    if (engine === 'flux') expect(await w.get(HELM_RELEASE, 'app')).toBeUndefined();
    await w.uids('PersistentVolumeClaim/data');
  });

  test.each([0, 1])(
    'half adopted, after %s writes: the object is adopted in one revision, and kept',
    async (spared) => {
      const { w, app, killOld, base } = await world();
      await w.plant(k.configMap('theirs'));
      const uids = await w.uids('ConfigMap/theirs');
      let writes = 0;
      await killOld(
        app([...base, k.configMap('theirs')], { adopt: ['cm/theirs'] }),
        (sent) => isWrite(sent) && sent.path.endsWith('/theirs') && writes++ >= spared,
      );
      await w.converge();
      expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
      await w.converge({ cluster: { engine } });
      expect(await w.uids('ConfigMap/theirs')).toEqual(uids);
    },
  );
});

test("the first release's agent works with today's hub, and today's agent goes on from it", async () => {
  const w = await createWorld('pull', { helmMayWrite: true });
  for (const value of ['one', 'two']) {
    await w.commit({
      manifests: { c: [k.configMap('c', { value })] },
      config: [w.entry('c')],
      releases: [w.release('app', [k.configMap('app', { value })])],
    });
    const hub = await w.serve();
    await hub.push();
    const agent = ['agent', '--hub', hub.url, '--cluster', 'one', '--once'];
    const { code, stderr } = await startFermata(
      agent,
      { ...w.env, FERMATA_AGENT_TOKEN: AGENT_TOKEN },
      w.repo.dir,
      dist,
    ).done;
    expect([code, (await w.get('ConfigMap', 'app')).data.value], stderr).toEqual([0, value]);
  }
  await w.converge();
  expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
});

test("the first release's agent keeps its last index where it would delete what is held, and is shown so", async () => {
  const w = await createWorld('pull', { helmMayWrite: true });
  const state = (...names: string[]) => ({
    releases: names.map((name) => w.release(name, [k.configMap(name)])),
  });
  await w.commit(state('a', 'b'));
  const hub = await w.serve();
  const old = async (next: FleetState) => {
    await w.commit(next);
    await hub.push();
    const args = ['agent', '--hub', hub.url, '--cluster', 'one', '--once'];
    await startFermata(args, { ...w.env, FERMATA_AGENT_TOKEN: AGENT_TOKEN }, w.repo.dir, dist).done;
    const status = await w.start(['status', '--hub', hub.url], { FERMATA_WEBHOOK_SECRET: WEBHOOK_SECRET })
      .done;
    return [(await one.list('ConfigMap', w.ns)).length, status.stdout.includes('its agent needs an upgrade')];
  };
  expect(await old(state('a', 'b'))).toEqual([2, false]);
  expect(await old(state('a'))).toEqual([1, false]);
  expect(await old({ files: { 'profiles/main.yaml': '' } })).toEqual([1, true]);
  expect(await old({ ...state('a', 'c'), fleet: { maxPrunes: 5 } })).toEqual([1, true]);
  expect(await old(state('a', 'c'))).toEqual([2, false]);

  expect((await w.converge(state('c'))).item('a').action).toBe('uninstall');
});

test('what the first release installed is guarded from the first pass on, and removed when that is stated', async () => {
  const w = await createWorld('push', { helmMayWrite: true });
  const state = {
    manifests: { c: [k.configMap('c')] },
    config: [w.entry('c')],
    profiles: { apps: { releases: [w.release('app')] } },
  };
  await w.commit(state);
  await startFermata(['apply'], w.env, w.repo.dir, dist).done;

  const held = await w.apply({ ...state, files: { 'profiles/apps.yaml': '', 'config/c.yaml': '' } });
  for (const name of ['app', 'c']) expect(held.item(name).reason).toContain('is blank');
  const stated = await w.converge({ releases: [] });
  expect([stated.item('app').action, stated.item('c').action]).toEqual(['uninstall', 'prune']);
});

test("the first release's agent follows its stage, and gets no commit that the canary has failed", async () => {
  const w = await stagedWorld(['two'], { helmMayWrite: true });
  await w.commit(w.app('good'));
  const hub = await w.serve();
  const agent = async () => {
    const env = { ...w.env, FERMATA_AGENT_TOKEN: `${AGENT_TOKEN}two` };
    await startFermata(['agent', '--hub', hub.url, '--cluster', 'two', '--once'], env, w.repo.dir, dist).done;
    await hub.idle();
    return w.values();
  };
  expect([await agent(), await agent()]).toEqual([
    ['good', undefined],
    ['good', 'good'],
  ]);

  for (const [state, expected] of [
    [w.app('bad', FAILURES[2][1]), 'good'],
    [w.app('fixed'), 'fixed'],
  ] as const) {
    await w.commit(state);
    await hub.push();
    expect(await agent()).toEqual([expected, expected]);
  }
});
