import { expect, test } from 'vitest';
import { badGateway } from '../forges/github/intercept.ts';
import { clusterFile } from '../preview/sample-fleet.ts';
import { createReportingHub, version } from './reporting-hub.ts';
import { DRIFTED, FAILED, UNREACHABLE } from './results.ts';

const PENDING = 'pending: Rolling out';

test("a push is pending until its last cluster is done, then has the fleet's result, and sweeps add nothing", async () => {
  const { rollOut, ended, sweep, statusesOf, github } = await createReportingHub(['one', 'two']);
  const commit = await rollOut(version('new'));
  await ended({ one: {}, two: { status: 'continue' } });
  expect(statusesOf(commit)).toEqual([PENDING]);
  await ended({ two: {} });
  expect(statusesOf(commit)).toEqual([PENDING, 'success: Up to date on 2 clusters']);
  expect(github.statuses[0].context).toBe('fermata/rollout');

  const asked = github.requests.length;
  for (let round = 0; round < 2; round++) {
    await sweep();
    await ended({ one: {}, two: {} });
  }
  expect(github.requests).toHaveLength(asked);
});

test('a failure is named, and a sweep that mends it corrects the status', async () => {
  const { rollOut, ended, sweep, statusesOf } = await createReportingHub(['a', 'b', 'c', 'd']);
  const commit = await rollOut(version('new'));
  await ended({ a: FAILED, b: FAILED, c: UNREACHABLE, d: {} });
  await sweep();
  await ended({ a: {}, b: {}, c: { status: 'skipped' }, d: {} });
  expect(statusesOf(commit)).toEqual([
    PENDING,
    'failure: Failed on 3 of 4 clusters: apps/web on a, b; the pass on c',
    'success: Up to date on 3 of 4 clusters; frozen: c',
  ]);
});

test('a commit that needs no pass, or is invalid, has its result at once', async () => {
  const { rollOut, ended, statusesOf } = await createReportingHub(['one']);
  await rollOut(version('new'));
  await ended({ one: {} });
  expect(statusesOf(await rollOut({ 'README.md': 'words' }))).toEqual(['success: Up to date on 1 cluster']);
  expect(statusesOf(await rollOut(version('${cluster.vars.zone}')))).toEqual([
    'failure: Failed on 1 of 1 cluster: invalid for one',
  ]);
  expect(statusesOf(await rollOut({ 'clusters/bad.yaml': '{' }))).toEqual([
    expect.stringMatching(/^failure: Not applied: clusters\/bad.yaml:1/),
  ]);
});

test('commits that a later one overtook get its result, and those that had their own keep it', async () => {
  const { rollOut, push, ended, deliver, work, statusesOf } = await createReportingHub(['one']);
  const done = await rollOut(version('done'));
  await ended({ one: {} });
  const begun = await rollOut(version('begun'));
  const skipped = await push(version('skipped'));
  const last = await rollOut(version('last'));
  await deliver('push', { repository: { full_name: 'acme/fleet' }, ref: 'refs/heads/main', after: done });
  await work();
  await ended({ one: FAILED });

  const inherited = `failure: Overtaken by ${last.slice(0, 7)}. Failed on 1 of 1 cluster: apps/web on one`;
  expect([done, begun, skipped].map(statusesOf)).toEqual([
    [PENDING, 'success: Up to date on 1 cluster'],
    [PENDING, inherited],
    [inherited],
  ]);
});

test('while pushes keep coming, only ten commits stay pending', async () => {
  const { rollOut, statusesOf } = await createReportingHub(['one']);
  const commits: string[] = [];
  for (let n = 0; n < 12; n++) commits.push(await rollOut(version(`v${n}`)));
  expect(commits.map((commit) => statusesOf(commit).at(-1)?.split(':')[0])).toEqual([
    'error',
    ...Array(11).fill('pending'),
  ]);
});

test('a pull cluster counts once its agent confirms that very change, and a silent one is stale', async () => {
  const { rollOut, ended, sweep, silence, statusesOf } = await createReportingHub(['edge', 'one']);
  const first = await rollOut(version('new'));
  await ended({ one: {}, edge: { digest: 'of an older index' } });
  expect(statusesOf(first)).toEqual([PENDING]);
  await ended({ edge: {} });
  await silence('edge');
  await sweep();
  expect(statusesOf(first).slice(1)).toEqual([
    'success: Up to date on 2 clusters',
    'success: Up to date on 2 clusters; stale: edge',
  ]);

  const second = await rollOut(version('newer'));
  await ended({ one: {} });
  await ended({ edge: {} });
  expect(statusesOf(second)).toEqual([
    PENDING,
    'failure: Failed on 1 of 2 clusters: stale: edge',
    'success: Up to date on 2 clusters',
  ]);
});

test('an agent that never reports does not leave a commit pending', async () => {
  const { rollOut, sweep, statusesOf } = await createReportingHub(['edge'], {
    env: { FERMATA_SWEEP_INTERVAL: '1ms' },
  });
  const commit = await rollOut(version('new'));
  await sweep();
  expect(statusesOf(commit)).toEqual([PENDING, 'failure: Failed on 1 of 1 cluster: stale: edge']);
});

test("an agent's report is queued only if it is news, and the worker has credentials", async () => {
  const queued: number[] = [];
  for (const login of ['token', 'none'] as const) {
    const { sweep, finish, jobs } = await createReportingHub(['edge'], { login });
    await sweep();
    for (const more of [{}, {}, DRIFTED, DRIFTED]) await finish('edge', more);
    queued.push(jobs.length);
  }
  expect(queued).toEqual([2, 0]);
});

test('a pass job that cannot reach its cluster fails the commit', async () => {
  const { push, run, jobs, statusesOf } = await createReportingHub([]);
  const commit = await push(clusterFile('one', { connection: { secret: 'absent' } }));
  for (let job = jobs.shift(); job; job = jobs.shift()) await run(job);
  expect(statusesOf(commit).at(-1)).toBe('failure: Failed on 1 of 1 cluster: the pass on one');
});

test('while GitHub is down no job fails, and the next sweep posts what is owed', async () => {
  const { rollOut, ended, sweep, statusesOf, github, logs } = await createReportingHub(['one']);
  const first = await rollOut(version('new'));
  github.interfere = badGateway;
  await ended({ one: {} });
  const second = await rollOut(version('newer'));
  await ended({ one: {} });
  expect(logs).toContainEqual(expect.stringMatching(/^cannot read the status of \w+ on GitHub: 502/));

  github.interfere = undefined;
  await sweep();
  expect([first, second].map((commit) => statusesOf(commit).at(-1))).toEqual([
    `success: Overtaken by ${second.slice(0, 7)}. Up to date on 1 cluster`,
    'success: Up to date on 1 cluster',
  ]);
});

test('a lost store posts nothing again', async () => {
  const { rollOut, ended, sweep, github, store } = await createReportingHub(['one']);
  await rollOut(version('new'));
  await ended({ one: {} });
  store.items.clear();
  await sweep();
  await ended({ one: {} });
  expect(github.writes()).toHaveLength(2);
});

test('1,000 clusters cost a few requests, and a few reads for each pass', { timeout: 120_000 }, async () => {
  const names = Array.from({ length: 1000 }, (_, n) => `c${n}`);
  const { rollOut, sweep, finish, run, jobs, github, store, statusesOf } = await createReportingHub(names);
  /** The worst case: each report runs before the next pass ends, so none covers another. */
  async function everyPassEnds(more: object) {
    let reads = 0;
    for (const name of names) {
      await finish(name, more);
      store.reads.length = 0;
      for (const job of jobs.splice(0)) await run({ ...job, queued: Date.now() });
      reads += store.reads.filter((key) => key.startsWith('clusters/')).length;
    }
    return reads;
  }
  const commit = await rollOut(version('new'));
  expect(await everyPassEnds({})).toBeLessThan(12_000);
  expect(statusesOf(commit)).toEqual([PENDING, 'success: Up to date on 1000 clusters']);
  expect(github.requests.length).toBeLessThan(10);

  await sweep();
  expect(await everyPassEnds(DRIFTED)).toBeLessThan(12_000);
  await sweep();
  expect(github.issues).toMatchObject([{ body: expect.stringContaining('Drift on 1000 of 1000 clusters') }]);
  expect(github.writes().length).toBeLessThan(15);
});
