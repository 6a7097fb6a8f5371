import { expect, test } from 'vitest';
import { example } from '../../forges/github/examples.ts';
import { READ_ONLY_TOKEN } from '../../forges/github/fake-github.ts';
import { createWorld } from '../harness/world.ts';
import { app, onActions, pullEvent } from './ci-world.ts';

async function withRequest(token?: string | null) {
  const w = await createWorld();
  const ci = await onActions(w, token);
  await w.commit(app(w, 'old'));
  await ci.remote.push();
  async function propose(commit: () => Promise<string>, fork = false) {
    const head = await ci.propose('refs/pull/1/head', commit);
    ci.github.pulls.set(1, { head, fork });
    return head;
  }
  const plan = (head: string, fork = false) => ci.run('pull_request', pullEvent(head, { fork }), head);
  return { w, ci, propose, plan };
}

test('a request gets a comment that a second push updates, and a job that is late posts nothing', async () => {
  const { w, ci, propose, plan } = await withRequest();
  const first = await propose(() => w.commit(app(w, 'first')));
  // The request is behind, and its plan has only its own changes.
  await w.repo.commit({
    'clusters/two.yaml': 'apiVersion: fermata/v1\nkind: Cluster\nmetadata: {name: two}\n',
  });
  await ci.remote.push();

  const { code, output, summary } = await plan(first);
  expect([code, output], output).toEqual([0, expect.stringContaining('data.value: old → first')]);
  expect(summary).toMatch(/2 of 2 clusters change[^]*old → first/);
  expect(ci.github.comments).toMatchObject([{ body: `<!-- fermata:plan -->\n${summary.trim()}` }]);
  expect(ci.github.statuses).toMatchObject([
    { sha: first, context: 'fermata/plan', state: 'success', target_url: ci.github.comments[0].html_url },
  ]);

  await plan(await propose(() => w.commit(app(w, 'second'))));
  expect((await plan(first)).summary).toContain('The request has changed since this job began');
  expect(ci.github.comments).toMatchObject([{ body: expect.stringContaining('old → second') }]);
  expect(w.proxy.requests).toEqual([]);
});

test("a fork's job with a read-only token has its plan in the summary, and does not fail for lack of rights", async () => {
  const { w, ci, propose, plan } = await withRequest(READ_ONLY_TOKEN);
  const { code, output, summary } = await plan(await propose(() => w.commit(app(w, 'new')), true), true);

  expect([code, ci.github.comments, ci.github.statuses], output).toEqual([0, [], []]);
  expect(summary).toMatch(
    /1 of 1 cluster changes?[^]*\/app` \| upgrade[^]*> A fork's job has a read-only token/,
  );
  expect([summary.includes('Warning'), await w.helmRuns()]).toEqual([false, []]);
});

test('an invalid request, and one that will not go through, fail the job and the check', async () => {
  const { w, ci, propose, plan } = await withRequest();
  const invalid = await plan(await propose(() => w.repo.commit({ 'clusters/one.yaml': '{' })));
  const broken = await plan(await propose(() => w.commit(app(w, 'a', ['{{ fail "broken" }}' as any]))));
  expect([invalid.code, broken.code]).toEqual([2, 1]);
  expect(ci.github.statuses.map(({ state }) => state)).toEqual(['failure', 'failure']);
  expect(invalid.summary).toContain('clusters/one.yaml');
});

test("a request that deletes the fleet's folder fails its check", async () => {
  const { w, ci, propose } = await withRequest();
  await w.fermata('init', 'deploy');
  await w.repo.commit();
  await ci.remote.push();
  const head = await propose(() => w.repo.commit({ deploy: null }));

  const { code, output } = await ci.run('pull_request', pullEvent(head), head, {
    env: { FERMATA_REPO_PATH: 'deploy' },
  });
  expect([code, ci.github.statuses], output).toMatchObject([
    2,
    [{ context: 'fermata/plan (deploy)', state: 'failure' }],
  ]);
});

test('a merge group gets the check and no comment', async () => {
  const { w, ci } = await withRequest();
  const head = await ci.propose('refs/heads/gh-readonly-queue/main/pr-1', () => w.commit(app(w, 'queued')));
  const payload = example('merge_group', 'checks_requested');
  payload.merge_group.head_sha = head;

  expect((await ci.run('merge_group', payload, head)).summary).toContain('old → queued');
  expect([ci.github.comments, ci.github.statuses]).toMatchObject([
    [],
    [{ sha: head, context: 'fermata/plan', state: 'success' }],
  ]);
});

test('with no token the plan is only shown, and with an App it gets a check run', async () => {
  const { w, ci, propose, plan } = await withRequest(null);
  const head = await propose(() => w.commit(app(w, 'new')));
  const { code, summary } = await plan(head);
  expect([code, ci.github.requests]).toEqual([0, []]);
  expect(summary).toMatch(/old → new[^]*> Nothing is posted/);

  await ci.run('pull_request', pullEvent(head), head, {
    env: { ...ci.github.installApp(), GITHUB_TOKEN: 'unused' },
  });
  expect(ci.github.checkRuns).toMatchObject([{ head_sha: head, conclusion: 'success' }]);
});

test('outside a job, or with a broken event file, it says so', async () => {
  const { w, ci } = await withRequest();
  expect(await w.fermata('ci')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('this is no job of'),
  });
  expect(await ci.run('pull_request', { number: 1 }, await w.repo.head())).toMatchObject({
    code: 2,
    output: expect.stringContaining('GITHUB_EVENT_PATH does not hold a pull_request event'),
  });
});
