import { expect, test } from 'vitest';
import { WORKFLOW_TOKEN } from '../../forges/github/fake-github.ts';
import { badGateway } from '../../forges/github/intercept.ts';
import { eventually } from '../../testbed/eventually.ts';
import { one } from '../../testbed/shared-clusters.ts';
import { startFermata } from '../harness/command.ts';
import * as k from '../harness/objects.ts';
import { createWorld, type World } from '../harness/world.ts';
import { stagedWorld } from '../stages/staged-world.ts';
import { app, onActions, valueIn } from './ci-world.ts';

const DONE = 'Up to date on 1 cluster';
const isWaiting = (w: Pick<World, 'ledger' | 'ns'>) =>
  eventually(async () => (await w.ledger()).releases[`${w.ns}/app`].state.progress?.phase === 'wait', {
    timeout: 60_000,
  });

test('a push converges the cluster, sets the status and writes the summary', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  const commit = await w.commit(app(w, 'first'));

  const { code, output, summary } = await ci.push();

  expect([code, await valueIn(w)], output).toEqual([0, 'first']);
  expect(ci.statusesOf(commit)).toEqual(['pending: Rolling out', `success: ${DONE}`]);
  expect(ci.github.statuses.at(-1)).toMatchObject({
    context: 'fermata/rollout',
    target_url: 'https://github.example/acme/fleet/actions/runs/42',
  });
  expect(summary).toContain(`### ${commit.slice(0, 7)}: ${DONE}`);
  expect(summary).toContain(`| \`${w.ns}/app\` | installed | one | raw 1.0.0 |`);
  expect(output).toMatch(/^::stop-commands::[-0-9a-f]{36}\n/);

  w.proxy.clear();
  const again = await ci.push({ flags: ['--output', 'json'] });
  expect(JSON.parse(again.stdout)).toMatchObject({ commit, clusters: [{ status: 'converged' }] });
  expect([w.writes(), ci.statusesOf(commit).length]).toEqual([[], 2]);
  const other = await ci.run('push', ci.pushEvent(commit, 'refs/heads/topic'), commit);
  expect([other.code, other.stdout]).toEqual([
    0,
    expect.stringMatching(/^Nothing to do: it is not about the branch main\.\n.*FERMATA_BRANCH/),
  ]);
});

test('a job with no checkout reads FERMATA_REPO_URL, and without that says what it needs', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  await w.commit(app(w, 'a'));
  await ci.remote.push();
  const job = (env: object) =>
    startFermata(
      ['ci'],
      { ...w.env, ...ci.variables, GITHUB_EVENT_NAME: 'workflow_dispatch', ...env },
      w.directory,
    ).done;

  expect(await job({})).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('name it in FERMATA_REPO_URL'),
  });
  expect([(await job({ FERMATA_REPO_URL: ci.remote.url })).code, await valueIn(w)]).toEqual([0, 'a']);
});

test('two jobs that run out of order leave the newest commit', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  const [older, newer] = [await w.commit(app(w, 'older')), await w.commit(app(w, 'newer'))];
  await ci.push();
  w.proxy.clear();

  const late = await ci.startPush(older);
  const { code, summary } = await late.done;

  expect([code, await valueIn(w), w.writes()]).toEqual([0, 'newer', []]);
  expect(ci.statusesOf(older)).toEqual([`success: Overtaken by ${newer.slice(0, 7)}. ${DONE}`]);
  expect(summary).toContain(`main has moved on from ${older.slice(0, 7)}`);
  expect([await late.clone.head(), await late.clone.git('for-each-ref')]).toEqual([older, '']);
});

test.each(['with no stages', 'with stages'])(
  'a job that has read the head, and gets the lock only after a newer job, does not go back (%s)',
  async (kind) => {
    const w = await createWorld();
    const ci = await onActions(w);
    const fleet =
      kind === 'with stages' ? { rollout: { stages: [{ name: 'all', clusterSelector: {} }] } } : {};
    const older = await w.commit({ ...app(w, 'older'), fleet });
    await ci.push();

    // Going back to a set that it has just left would be a revert, which waits for nothing.
    let goOn: ((verdict: undefined) => void) | undefined;
    w.proxy.intercept(() => (goOn ? undefined : new Promise((resolve) => (goOn = resolve))));
    const slow = await ci.startPush(older);
    await eventually(() => goOn !== undefined);
    await w.commit({ ...app(w, 'newer'), fleet });
    await ci.push();
    w.proxy.clear();
    goOn?.(undefined);

    const { code, output } = await slow.done;
    expect([code, await valueIn(w), w.writes()], output).toEqual([0, 'newer', []]);
  },
);

test('a server that lags behind a push is waited for, and does not take the fleet back', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  await w.commit(app(w, 'older'));
  await ci.remote.push();
  const newer = await w.commit(app(w, 'newer'));
  await w.converge();
  await ci.remote.push('main:refs/heads/elsewhere');

  const { code, output } = await (await ci.startPush(newer)).done;
  expect([code, output, ci.github.statuses]).toEqual([
    1,
    expect.stringContaining('so nothing was applied'),
    [],
  ]);

  const job = await ci.startPush(newer);
  const asked = ci.git.requests.length;
  await eventually(() => ci.git.requests.length > asked + 6);
  await ci.remote.push();
  expect([(await job.done).code, await w.revisions('app')]).toEqual([0, ['deployed']]);
});

test('a login goes to no server but its own, and a kubeconfig in the wrong place is not shown', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  const commit = await w.commit(app(w, 'a'));
  const elsewhere = ci.remote.url.replace('127.0.0.1', 'localhost');

  // That server would take the runner's token, and does not get it.
  expect((await ci.push({ env: { FERMATA_REPO_URL: elsewhere } })).output).toContain('cannot fetch');
  const own = await ci.push({ env: { FERMATA_REPO_URL: elsewhere, FERMATA_FORGE_TOKEN: WORKFLOW_TOKEN } });
  expect([own.code, await valueIn(w), ci.github.requests]).toEqual([0, 'a', []]);
  expect(ci.git.requests.map(({ path }) => path)).toContain(
    `/api/v3/repos/acme/fleet/commits/${commit}/statuses`,
  );

  const { output, summary } = await ci.push({ env: { KUBECONFIG: 'users:\n- user: {token: hunter2}\n' } });
  expect(output).toContain("KUBECONFIG holds a file's text");
  expect(output + summary).not.toContain('hunter2');
});

test('a job that waits for a bad release goes on with the fix, though not with an invalid head', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  const web = (image: string) => app(w, image, [k.deployment('web', { image })], { timeout: '1h' });
  const bad = await w.commit(web('crash'));
  await ci.remote.push();
  const job = await ci.startPush(bad);
  await isWaiting(w);

  await w.repo.commit({ 'clusters/one.yaml': '{' });
  await ci.remote.push();
  const asked = ci.git.requests.length;
  await eventually(() => ci.git.requests.slice(asked).filter(({ method }) => method === 'GET').length > 3);
  const fix = await w.commit(web('app:2'));
  await ci.remote.push();

  const { code, output } = await job.done;
  expect([code, await valueIn(w)], output).toEqual([0, 'app:2']);
  expect(ci.statusesOf(fix).at(-1)).toBe(`success: ${DONE}`);
  expect(ci.statusesOf(bad)).toEqual([
    'pending: Rolling out',
    `success: Overtaken by ${fix.slice(0, 7)}. ${DONE}`,
  ]);
});

test('a cancelled job leaves its status to the next, even if a force push drops its commit', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  const root = await w.commit({ releases: [] });
  const first = await w.commit(app(w, 'a', [k.deployment('web', { image: 'crash' })], { timeout: '1h' }));
  await ci.remote.push();
  const job = await ci.startPush(first);
  await isWaiting(w);
  job.kill('SIGINT');
  expect([(await job.done).code, ci.statusesOf(first)]).toEqual([1, ['pending: Rolling out']]);

  await w.repo.git('reset', '--quiet', '--hard', root);
  const second = await w.commit(app(w, 'b'));
  await ci.remote.push('main', { force: true });
  const next = await ci.run('push', { ...ci.pushEvent(second), before: first }, second, { depth: 9 });
  expect([next.code, (await job.done).summary]).toEqual([0, expect.stringContaining(': Cancelled.')]);
  expect(ci.statusesOf(first).at(-1)).toBe(`success: Overtaken by ${second.slice(0, 7)}. ${DONE}`);
});

test('a failure, an invalid head and a held removal each fail the job and the commit', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  const fleet = { maxUninstalls: 0 };
  const failing = await w.commit({
    ...app(w, 'a', ['{{ fail "ask @admin\\n::error::<b>now</b>" }}' as any]),
    fleet,
  });
  const failed = await ci.push();
  expect([failed.code, ci.statusesOf(failing).at(-1)]).toEqual([
    1,
    `failure: Failed on 1 of 1 cluster: ${w.ns}/app on one`,
  ]);
  expect(failed.summary).toMatch(/⛔ .*ask @&#8203;admin .*\\<b\\>now/);

  const invalid = await w.repo.commit({ 'clusters/one.yaml': '{' });
  const refused = await ci.push();
  expect([refused.code, ci.statusesOf(invalid).at(-1)]).toEqual([
    2,
    expect.stringMatching(/^failure: Not applied: clusters\/one.yaml:1/),
  ]);
  expect(refused.summary).toContain('- ⛔ clusters/one.yaml');

  await w.commit({ ...app(w, 'a'), fleet });
  await ci.push();
  await w.commit({ releases: [], fleet });
  const held = await ci.push();
  expect([held.code, await valueIn(w)]).toEqual([1, 'a']);
  expect(held.summary).toMatch(/⛔ held .*approvedUninstalls/);
});

test('a checkout of one commit fetches the history that a removal needs', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  await w.commit(app(w, 'a'));
  await ci.push();
  await w.commit({ releases: [] });
  for (const n of [1, 2]) await w.repo.commit({ 'README.md': `${n}` });

  const { code, output } = await ci.push();
  expect([code, await valueIn(w)], output).toEqual([0, undefined]);
});

test('a schedule opens the drift issue and closes it, and a push leaves it alone', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  const commit = await w.commit(app(w, 'a', [], { drift: { mode: 'report' } }));
  await ci.push();
  await one.patch('ConfigMap', w.ns, 'app', { data: { value: 'by hand' } });

  const swept = await ci.sweep();
  await ci.sweep();
  await ci.push();
  expect([swept.code, swept.summary], swept.output).toEqual([
    0,
    expect.stringMatching(/drifted .*data\.value/),
  ]);
  expect(ci.github.issues).toMatchObject([
    { state: 'open', title: `Drift in the fleet ${w.ns}`, body: expect.stringContaining('data.value') },
  ]);

  await one.patch('ConfigMap', w.ns, 'app', { data: { value: 'a' } });
  await ci.sweep();
  expect(ci.github.issues).toMatchObject([{ state: 'closed' }]);
  expect([ci.github.writes().length, ci.statusesOf(commit).length]).toEqual([4, 2]);
});

test('a rollout waits for no forge, and goes nowhere while the head cannot be read', async () => {
  const w = await createWorld();
  const ci = await onActions(w);
  await w.commit(app(w, 'a'));
  let isUp = false;
  ci.github.interfere = () =>
    isUp ? Response.json({ message: 'Not accessible' }, { status: 403 }) : badGateway();
  const pushing = ci.push();
  await eventually(async () => (isUp = (await valueIn(w)) === 'a'));
  const { code, summary } = await pushing;
  expect([code, summary]).toEqual([0, expect.stringMatching(/> Warning: cannot read the status .* 403/)]);

  await w.commit(app(w, 'b'));
  const blind = await ci.push({ env: { GITHUB_TOKEN: 'an-expired-token' } });
  expect([blind.code, await valueIn(w)]).toEqual([1, 'a']);
  expect(blind.output).toMatch(/cannot fetch refs\/heads\/main from http:/);
  expect(blind.output).not.toContain('an-expired-token');
});

test('a soak leaves the commit pending, a later sweep goes on, and a failure stops at the canary', async () => {
  const w = await stagedWorld();
  const ci = await onActions(w);
  const rules = { canary: { soak: '1h' } };
  const first = await w.commit({ ...w.app('a'), ...rules });
  const soaking = await ci.push();
  expect([soaking.code, await w.values()], soaking.output).toEqual([0, ['a', undefined]]);
  expect(ci.statusesOf(first).at(-1)).toMatch(/^pending: Stage canary is soaking/);
  expect(soaking.summary).toMatch(/\| canary \| \w{7} \| 0 of 1 \| soaking \|/);

  // As after `git pull`, the pending commit is the second parent.
  const side = await w.repo.git('commit-tree', 'HEAD^{tree}', '-m', 'Aside');
  const second = await w.repo.git('commit-tree', 'HEAD^{tree}', '-p', side, '-p', first, '-m', 'Merge');
  await w.repo.git('reset', '--quiet', second);
  await ci.push();
  await w.age();
  expect([(await ci.sweep()).code, await w.values()]).toEqual([0, ['a', 'a']]);
  expect([first, second].map((commit) => ci.statusesOf(commit).at(-1))).toEqual([
    `success: Overtaken by ${second.slice(0, 7)}. Up to date on 2 clusters`,
    'success: Up to date on 2 clusters',
  ]);

  const bad = await w.commit({ ...w.app('bad', [k.service('web', { type: 'Sideways' })]), ...rules });
  expect([(await ci.push()).code, await w.values()]).toEqual([1, ['a', 'a']]);
  expect(ci.statusesOf(bad).at(-1)).toMatch(/^failure: Stage canary is halted/);
});

test('a job that stays through a soak notices the next commit', async () => {
  const w = await stagedWorld();
  const ci = await onActions(w);
  const first = await w.commit({ ...w.app('a'), canary: { soak: '1h' } });
  await ci.remote.push();
  const job = await ci.startPush(first, { flags: ['--wait-stages'] });
  await eventually(() => job.output().includes('stage canary is soaking'), { timeout: 60_000 });

  await w.commit(w.app('b'));
  await ci.remote.push();
  expect([(await job.done).code, await w.values()]).toEqual([0, ['b', 'b']]);
});

test('with a pull cluster in an earlier stage, the job and the commit say that it needs the hub', async () => {
  const w = await stagedWorld(['one']);
  const ci = await onActions(w);
  const commit = await w.commit(w.app('a'));
  const { code, output } = await ci.push();
  expect([code, output, await w.values()]).toEqual([
    2,
    expect.stringContaining('Add --hub URL'),
    [undefined, undefined],
  ]);
  expect(ci.statusesOf(commit).at(-1)).toMatch(/^failure: Not applied: .*Add --hub URL/);
});
