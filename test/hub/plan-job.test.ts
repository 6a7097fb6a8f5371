import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { example } from '../forges/github/examples.ts';
import { APP_ID, APP_USER } from '../forges/github/fake-github.ts';
import { badGateway, failFirst } from '../forges/github/intercept.ts';
import { clusterFile, profileFile, release, smallFleet } from '../preview/sample-fleet.ts';
import { createTestHub } from './test-hub.ts';

const web = (value: string) => smallFleet(release('web', { values: { data: { value } } }));
const short = (commit: string) => commit.slice(0, 7);

test('under a token, a request gets one comment that follows its commits, and a status on each', async () => {
  const { github, propose, work, jobs } = await createTestHub(web('old'));
  const first = await propose(web('first'));
  expect(jobs).toEqual([
    { version: 1, type: 'plan', subject: 1, delivery: expect.any(String), queued: expect.any(Number) },
  ]);
  await work();
  expect(github.comments[0].body).toContain('data.value: old → first');

  const second = await propose(web('second'), { from: first });
  await work();
  expect(github.comments).toHaveLength(1);
  expect(github.comments[0].body).toMatch(
    `<!-- fermata:plan -->\n### Plan for ${short(second)}: 1 of 1 cluster changes`,
  );
  expect(github.statuses).toMatchObject(
    [first, second].map((sha) => ({
      sha,
      context: 'fermata/plan',
      state: 'success',
      target_url: github.comments[0].html_url,
    })),
  );
});

test('under an App, an invalid request fails its check run, with annotations from the top of the repository', async () => {
  const inFolder = (files: object) =>
    Object.fromEntries(Object.entries(files).map(([path, text]) => [`deploy/${path}`, text]));
  const { github, propose, work } = await createTestHub(inFolder(web('old')), {
    login: 'app',
    env: { FERMATA_REPO_PATH: 'deploy' },
  });
  const head = await propose(inFolder(profileFile('main', { releases: [release('web', { vaules: {} })] })));
  await work();

  expect(github.checkRuns).toMatchObject([
    { name: 'fermata/plan (deploy)', head_sha: head, conclusion: 'failure' },
  ]);
  expect(github.checkRuns[0].output.annotations).toMatchObject([
    { path: 'deploy/profiles/main.yaml', start_line: 12, annotation_level: 'failure' },
  ]);
  expect(github.comments).toMatchObject([
    { user: { login: APP_USER }, body: expect.stringContaining('`profiles/main.yaml:12`') },
  ]);
  expect(github.statuses).toEqual([]);
});

test.each([
  ['is invalid for one cluster', web('${cluster.vars.zone}'), 'failure', 'see profiles/main.yaml:14'],
  ['leaves a profile blank', { 'profiles/main.yaml': '' }, 'failure', 'apps/web will not go through'],
  [
    'breaks a chart',
    { 'charts/echo/templates/all.yaml': '{{ fail "no" }}' },
    'failure',
    'apps/web will not go through',
  ],
  [
    'takes a chart from a new host',
    smallFleet(
      release('web', { chart: { repo: 'oci://registry.invalid/charts', name: 'a', version: '1.0.0' } }),
    ),
    'success',
    'no diff for apps/web',
  ],
  ['uninstalls', smallFleet(), 'success', '1 of 1 cluster changes'],
])('the check of a request that %s', async (_, files, state, description) => {
  const { github, propose, work } = await createTestHub(web('old'));
  await propose(files);
  await work();
  expect(github.statuses).toMatchObject([{ state, description: expect.stringContaining(description) }]);
});

test('a request that mends an invalid branch is not blocked', async () => {
  const { github, propose, work } = await createTestHub(
    { ...web('old'), 'clusters/bad.yaml': '{' },
    { login: 'app' },
  );
  await propose({ 'clusters/bad.yaml': null });
  await work();
  expect(github.checkRuns).toMatchObject([{ conclusion: 'neutral' }]);
});

test('a request that changes nothing passes with no new comment, but an existing one is updated', async () => {
  const { github, propose, work } = await createTestHub(web('old'));
  for (const files of [{}, { 'README.md': 'words' }]) {
    await propose(files);
    await work();
  }
  expect([github.comments, github.statuses.map(({ state }) => state)]).toEqual([[], ['success', 'success']]);

  const changed = await propose(web('new'));
  await work();
  const reverted = await propose(web('old'), { from: changed });
  await work();
  expect(github.comments.map(({ body }) => body)).toEqual([
    `<!-- fermata:plan -->\n### Plan for ${short(reverted)}: no changes`,
  ]);
});

test('a branch that is behind its base shows no false deletions', async () => {
  const { github, repo, push, propose, work, jobs, directory } = await createTestHub(web('old'));
  const from = await repo.head();
  await push({ ...profileFile('later', { releases: [release('later')] }), ...clusterFile('two') });
  jobs.length = 0;
  await propose(web('new'), { from });
  await work();

  expect(github.comments[0].body).toContain('2 of 2 clusters change');
  expect(github.comments[0].body).not.toMatch(/later|uninstall|leaves/);
  // It left nothing behind, and did not touch the mirror that rollouts read.
  expect(await readdir(join(directory, 'cache/git'))).toEqual([]);
});

test("a conflict is said, and the branch's own changes are shown", async () => {
  const { github, repo, push, propose, work, jobs } = await createTestHub(web('old'), { login: 'app' });
  const from = await repo.head();
  await push({ ...web('theirs'), ...profileFile('later', { releases: [release('later')] }) });
  jobs.length = 0;
  await propose(web('mine'), { from });
  await work();

  const [{ body }] = github.comments;
  expect(body).toContain(
    `> It conflicts with main in profiles/main.yaml. These are its own changes since ${short(from)}`,
  );
  expect(body).toContain('data.value: old → mine');
  expect(body).not.toContain('later');
  expect(github.checkRuns).toMatchObject([{ conclusion: 'neutral' }]);
});

test('a fork gets the list, and no render', async () => {
  const { github, helm, propose, work } = await createTestHub(web('old'));
  await propose(web('new'), { fork: true });
  await work();
  expect(github.comments[0].body).toMatch(
    /It comes from a fork[^]*\| `apps\/web` \| upgrade: values \| 1: one \|$/,
  );
  expect(await helm.renders()).toEqual([]);
});

test.each([
  ['was closed', { state: 'closed' } as const],
  ['now goes into another branch', { base: 'next' }],
])('a request that %s since the event is left alone', async (_, pull) => {
  const { github, propose, work } = await createTestHub(web('old'));
  await propose(web('new'), pull);
  await work();
  expect(github.writes()).toEqual([]);
});

test('a slow plan for an old commit never overwrites a newer one', async () => {
  const { github, propose, work, run, jobs } = await createTestHub(web('old'));
  await propose(web('slow'));
  let newer = '';
  // The slow plan is done and looks for its comment, when a newer commit comes and is planned in full.
  github.interfere = async (line) => {
    if (!line.endsWith('/comments')) return undefined;
    github.interfere = undefined;
    newer = await propose(web('newer'));
    await work();
    return undefined;
  };
  await run(jobs.splice(0)[0]);
  await work();

  expect(github.comments.map(({ body }) => body)).toEqual([expect.stringContaining('old → newer')]);
  expect(github.writes()).toEqual([
    'POST /repos/acme/fleet/issues/1/comments',
    `POST /repos/acme/fleet/statuses/${newer}`,
  ]);
});

test('a burst of events, and a job that is delivered twice, make one plan', async () => {
  const { github, helm, propose, work, jobs } = await createTestHub(web('old'));
  for (const value of ['a', 'b', 'c']) await propose(web(value));
  jobs.push(jobs[2]);
  await work();
  expect([github.writes().length, (await helm.renders()).length]).toEqual([2, 3]);
});

test('a merge group gets the check and no comment, and a check can be run again', async () => {
  const { github, propose, deliver, work, jobs } = await createTestHub(web('old'), { login: 'app' });
  const head = await propose(web('queued'));
  jobs.length = 0;
  const event = example('merge_group', 'checks_requested');
  await deliver('merge_group', { ...event, merge_group: { ...event.merge_group, head_sha: head } });
  await work();
  expect(github.checkRuns).toMatchObject([
    { head_sha: head, conclusion: 'success', output: { summary: expect.stringContaining('old → queued') } },
  ]);

  await deliver('check_run', { ...example('check_run', 'rerequested'), check_run: github.checkRuns[0] });
  await work();
  expect([github.checkRuns.length, github.comments]).toEqual([2, []]);
});

test('a commit that cannot be fetched fails the check, and the job asks to be run again', async () => {
  const { github, propose, work } = await createTestHub(web('old'));
  await propose(web('new'), { head: 'f'.repeat(40) });
  await expect(work()).rejects.toThrow('cannot fetch ffff');
  expect(github.statuses).toMatchObject([
    { state: 'failure', description: 'No plan for fffffff: Fermata met an error, which is in its log' },
  ]);
  expect(github.comments).toEqual([]);
});

test("a plan that the host's deadline cuts short says so", async () => {
  const { github, propose, run, jobs } = await createTestHub(web('old'));
  await propose(web('new'));
  await run(jobs[0], { deadline: { at: Date.now() + 29_000, longest: 29_000 } });
  expect(github.statuses).toMatchObject([
    { state: 'failure', description: expect.stringContaining('ran out of time') },
  ]);
});

test('GitHub being down is worth another try, and a locked conversation still gets its check', async () => {
  const { github, propose, run, jobs, logs } = await createTestHub(web('old'));
  await propose(web('new'));
  github.interfere = badGateway;
  await expect(run(jobs[0])).rejects.toThrow('cannot read #1 on GitHub: 502');

  failFirst(github, /^POST .*comments/, [Response.json({ message: 'Issue is locked' }, { status: 403 })]);
  await run(jobs[0]);
  expect(github.statuses).toMatchObject([{ state: 'success' }]);
  expect(logs).toContainEqual(expect.stringContaining('cannot comment on #1 on GitHub: 403 Issue is locked'));
});

test('with no credentials, the hub asks GitHub nothing and queues no report', async () => {
  const { github, propose, push, run, jobs, logs } = await createTestHub(web('old'), { login: 'none' });
  await propose(web('new'));
  await push(web('pushed'));
  for (const job of jobs.splice(0)) await run(job);
  expect([github.requests, jobs.map(({ type }) => type)]).toEqual([[], ['pass']]);
  expect(logs).toContain('not planned, since the hub has no credentials for the forge');
});

test.each([
  ['a request that GitHub names', false],
  ['a request from a fork, which GitHub does not name', true],
])('"Re-run all checks" plans %s again, and believes no other App', async (_, fork) => {
  const { github, propose, work, deliver } = await createTestHub(web('old'), { login: 'app' });
  const head = await propose(web('new'), { fork });
  await work();
  // If this were believed, the commit would be planned as a merge group, which is trusted.
  github.checkRuns.push({ head_sha: head, name: 'fermata/plan', external_id: `${head}:0`, app: { id: 99 } });

  const event = example('check_suite', 'rerequested');
  const pull_requests = fork ? [] : [{ number: 1, base: { ref: 'main' } }];
  await deliver('check_suite', {
    ...event,
    check_suite: { ...event.check_suite, head_sha: head, app: { id: APP_ID }, pull_requests },
  });
  await work();

  expect(github.checkRuns.map((run) => run.external_id.split(':')[0])).toEqual(['1', head, '1']);
});
