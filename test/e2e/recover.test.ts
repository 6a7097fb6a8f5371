import { readdir, readFile } from 'node:fs/promises';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import type { ProxiedRequest } from '../testbed/api-proxy.ts';
import { eventually } from '../testbed/eventually.ts';
import { isRunning } from '../testbed/is-running.ts';
import { one } from '../testbed/shared-clusters.ts';
import * as k from './harness/objects.ts';
import { createWorld, type FleetState, type World } from './harness/world.ts';

/** A process that has ended stays listed until its parent, which may be frozen, collects it. */
async function isAtWork(pid: number) {
  const state = await readFile(`/proc/${pid}/stat`, 'utf8').then(
    (stat) => stat.split(') ')[1],
    async () =>
      isRunning(pid) ? (await execa('ps', ['-o', 'stat=', '-p', String(pid)], { reject: false })).stdout : '',
  );
  return /^[^Z]/.test(state);
}

type Moment = (request: ProxiedRequest) => boolean;
const sends =
  (method: string, path: RegExp): Moment =>
  (request) =>
    request.method === method && !request.query.dryRun && path.test(request.path);

/** Starts a pass, and stops all at the request that `moment` picks, which never reaches the cluster. */
async function reach(w: World, state: FleetState, moment: Moment) {
  await w.commit(state);
  let reached = false;
  const stop = w.proxy.intercept((request) => {
    reached ||= moment(request);
    return reached ? 'hang' : undefined;
  });
  const pass = await w.begin();
  await eventually(() => reached, { timeout: 60_000 });
  return { pass, stop };
}

async function killAt(w: World, state: FleetState, moment: Moment) {
  const { pass, stop } = await reach(w, state, moment);
  pass.kill();
  await pass.done;
  stop();
  await w.expireLease();
}

const version = (w: World, n: number, more: object[] = [], options: object = {}) => ({
  releases: [
    w.release(
      'app',
      [
        k.configMap('map', { n: `n${n}` }),
        k.configMap(`only-${n}`),
        k.deployment('web', { image: `app:${n}` }),
        ...more,
      ],
      options,
    ),
  ],
});
const contents = async (w: World) => ({
  maps: (await one.list('ConfigMap', w.ns)).map(({ metadata, data }) => data.n ?? metadata.name).sort(),
  image: (await w.get('Deployment', 'web'))?.spec.template.spec.containers[0].image,
  status: (await w.revisions('app')).at(-1),
});
const at = (n: number) => ({ maps: [`n${n}`, `only-${n}`], image: `app:${n}`, status: 'deployed' });
const NOTHING = { maps: [], image: undefined, status: undefined };

describe.each([
  ['finishes the job', false],
  ['goes back if the commit was reverted', true],
])('after a pass is killed, the next one %s', (_, reverted) => {
  const next = (w: World, old: FleetState) => w.converge(reverted ? old : undefined);

  test('during an install', async () => {
    const w = await createWorld();
    await killAt(w, version(w, 1), sends('PATCH', /deployments/));
    expect(await w.revisions('app')).toEqual(['pending-install']);
    await next(w, {});
    expect(await contents(w)).toEqual(reverted ? NOTHING : at(1));
  });

  test('during an upgrade', async () => {
    const w = await createWorld();
    await w.converge(version(w, 1));
    await killAt(w, version(w, 2), sends('PATCH', /deployments/));
    expect((await w.status()).item('app')).toMatchObject({
      state: 'pending',
      reason: expect.stringContaining('interrupted'),
    });
    await next(w, version(w, 1));
    expect(await contents(w)).toEqual(at(reverted ? 1 : 2));
  });

  test('during a rollback', async () => {
    const w = await createWorld();
    await w.converge(version(w, 1));
    const rollingBack: Moment = (request) =>
      sends('PATCH', /deployments/)(request) && request.body.includes('app:1');
    await killAt(w, version(w, 2, [k.job('fails', 'crash')]), rollingBack);
    expect((await w.revisions('app')).at(-1)).toBe('pending-rollback');

    const { item } = await w.apply(reverted ? version(w, 1) : undefined);
    expect(item('app')).toMatchObject(
      reverted ? { state: 'ready' } : { state: 'failed', action: 'rollback' },
    );
    expect(await contents(w)).toEqual(at(1));
    expect(await w.get('Job', 'fails')).toBeUndefined();
  });

  test('during an uninstall', async () => {
    const w = await createWorld();
    await w.converge(version(w, 1));
    await killAt(w, {}, sends('DELETE', /configmaps/));
    expect(await w.revisions('app')).toEqual(['uninstalling']);
    await next(w, version(w, 1));
    expect(await contents(w)).toEqual(reverted ? at(1) : NOTHING);
  });

  test("between a recreate's delete and its create", async () => {
    const w = await createWorld();
    const selecting = (app: string) => ({
      releases: [w.release('app', [k.deployment('web', { app })], { recreate: ['Deployment'] })],
    });
    await w.converge(selecting('old'));
    await killAt(w, selecting('new'), sends('PATCH', /deployments/));
    await eventually(async () => (await w.get('Deployment', 'web')) === undefined);

    await next(w, selecting('old'));
    expect((await w.get('Deployment', 'web')).spec.selector.matchLabels.app).toBe(reverted ? 'old' : 'new');
  });
});

test('a revision that was finished before its pass died is not made again', async () => {
  const w = await createWorld();
  await w.converge(version(w, 1));
  await w.commit(version(w, 2));
  const stop = w.proxy.intercept(async ({ method, path }) => {
    if (method !== 'PUT' || !path.includes('/ledger-') || (await w.revisions('app'))[1] !== 'deployed')
      return undefined;
    pass.kill();
    return 'drop';
  });
  const pass = await w.begin();
  await pass.done;
  stop();
  await w.expireLease();

  await w.converge();
  expect(await w.revisions('app')).toEqual(['superseded', 'deployed']);
});

test('helm does not outlive a pass that is killed, and leaves no file behind', async () => {
  const w = await createWorld();
  const lookup = '{{ if lookup "v1" "ConfigMap" .Release.Namespace "never" }}{{ end }}';
  const { pass } = await reach(w, { releases: [w.release('app', [lookup])] }, sends('GET', /never$/));
  const [helm] = (await w.helmRuns()).filter(({ release }) => release);
  const scratch = async () => (await readdir(w.directory)).filter((name) => name.startsWith('fermata-'));
  expect([await isAtWork(helm.pid), await scratch()]).toEqual([true, [expect.any(String)]]);

  pass.kill();

  await eventually(async () => expect([await isAtWork(helm.pid), await scratch()]).toEqual([false, []]));
});

test('a frozen pass that has lost its Lease writes nothing when it wakes', async () => {
  const w = await createWorld();
  await w.converge(version(w, 1));
  const { pass, stop } = await reach(w, version(w, 2), sends('PATCH', /deployments/));
  pass.kill('SIGSTOP');
  stop();

  await w.converge(version(w, 3));
  w.proxy.clear();
  pass.kill('SIGCONT');

  expect(w.resultOf(await pass.done)).toMatchObject({
    code: 1,
    reason: expect.stringContaining('could not renew its lock'),
  });
  expect([w.proxy.writes(), await contents(w)]).toEqual([[], at(3)]);
});

test('SIGTERM gives up the lock, and is not counted as a try', async () => {
  const w = await createWorld();
  await w.commit({ releases: [w.release('app', [k.gated(k.deployment('web'), 'go')])] });
  const pass = await w.begin();
  await eventually(async () => (await w.get('Deployment', 'web')) !== undefined);
  pass.kill('SIGTERM');

  expect((await pass.done).code).toBe(1);
  expect((await one.get('Lease', 'fermata-system', `lock-${w.ns}`)).spec.holderIdentity).toBeFalsy();
  expect((await w.ledger()).releases[`${w.ns}/app`].state.attempt.tries).toBe(0);
  await w.plant(k.configMap('go'));
  await w.converge();
  expect(await w.revisions('app')).toEqual(['deployed']);
});

test("someone else's pending revision is left alone until it is 15 minutes old", async () => {
  const w = await createWorld();
  await killAt(w, version(w, 1), sends('PATCH', /deployments/));
  await one.delete('Secret', 'fermata-system', `ledger-${w.ns}`);
  expect((await w.apply()).item('app')).toMatchObject({
    state: 'held',
    reason: expect.stringContaining('15 minutes'),
  });

  const longAgo = String(Math.floor(Date.now() / 1000) - 16 * 60);
  await one.patch('Secret', w.ns, 'sh.helm.release.v1.app.v1', {
    metadata: { labels: { createdAt: longAgo, modifiedAt: longAgo } },
  });
  await w.converge();
  expect(await contents(w)).toEqual(at(1));
});
