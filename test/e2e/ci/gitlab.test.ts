import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { FakeGitLab, PROJECT, TOKEN } from '../../forges/gitlab/fake-gitlab.ts';
import { serveOnLoopback } from '../../testbed/loopback.ts';
import { one } from '../../testbed/shared-clusters.ts';
import { startFermata, type Env } from '../harness/command.ts';
import { createWorld } from '../harness/world.ts';
import { app, serveRepository, valueIn } from './ci-world.ts';

/** Jobs with the script and the variables of the pipeline that `init` writes. */
async function onGitLab(username: string, password: string) {
  const w = await createWorld();
  const served = await serveRepository(w, { auth: { username, password } });
  const gitlab = new FakeGitLab();
  const api = await serveOnLoopback((request) => gitlab.handle(request));
  onTestFinished(api.close);
  await w.commit(app(w, 'old', [], { drift: { mode: 'report' } }));
  await w.fermata('init', '--ci', 'gitlab');
  const { script, variables, artifacts } = parse(await readFile(join(w.repo.dir, '.gitlab-ci.yml'), 'utf8'))[
    '.fermata'
  ];
  const main = await w.repo.commit();
  await served.remote.push();

  async function run(source: string, commit: string, more: Env) {
    const { dir } = await served.checkOut(commit);
    const { id } = gitlab.addPipeline(commit, more.CI_COMMIT_BRANCH ?? 'refs/merge-requests/1/merge');
    const env = {
      ...w.env,
      ...variables,
      GITLAB_CI: 'true',
      CI_PIPELINE_SOURCE: source,
      CI_COMMIT_SHA: commit,
      CI_PROJECT_PATH: PROJECT,
      CI_API_V4_URL: `${api.url}/api/v4`,
      CI_JOB_TOKEN: 'a-job-token',
      ...more,
    };
    const { code, stderr } = await startFermata(script[0].split(' ').slice(1), env, dir).done;
    expect(code, stderr).toBe(0);
    return { id, summary: await readFile(join(dir, artifacts.paths[0]), 'utf8') };
  }
  return { w, ...served, gitlab, main, run };
}

const mergeRequest = (more: Env): Env => ({
  CI_MERGE_REQUEST_IID: '1',
  CI_MERGE_REQUEST_TARGET_BRANCH_NAME: 'main',
  CI_MERGE_REQUEST_PROJECT_ID: '5',
  CI_MERGE_REQUEST_SOURCE_PROJECT_ID: '5',
  CI_MERGE_REQUEST_PROJECT_PATH: PROJECT,
  CI_MERGE_REQUEST_SOURCE_BRANCH_SHA: '',
  CI_MERGE_REQUEST_EVENT_TYPE: 'detached',
  ...more,
});

test('a push, a schedule, a merge request and a merge train each report in their own pipeline', async () => {
  const { w, gitlab, main, run, propose } = await onGitLab('x-access-token', TOKEN);
  const token = { FERMATA_FORGE_TOKEN: TOKEN };
  const pushed = await run('push', main, { ...token, CI_COMMIT_BRANCH: 'main' });
  expect([await valueIn(w), pushed.summary]).toEqual([
    'old',
    expect.stringContaining('Up to date on 1 cluster'),
  ]);
  await one.patch('ConfigMap', w.ns, 'app', { data: { value: 'by hand' } });
  await run('schedule', main, { ...token, CI_COMMIT_BRANCH: 'main' });
  expect(gitlab.issues).toMatchObject([{ state: 'opened' }]);

  const head = await propose('refs/merge-requests/1/head', () => w.commit(app(w, 'new')));
  const merge = await w.repo.git('commit-tree', `${head}^{tree}`, '-p', main, '-p', head, '-m', 'Merge');
  await propose('refs/merge-requests/1/merge', async () => w.repo.git('checkout', '--quiet', merge));
  gitlab.mergeRequests.set(1, { sha: head });
  const merged = (type: string) =>
    mergeRequest({ ...token, CI_MERGE_REQUEST_SOURCE_BRANCH_SHA: head, CI_MERGE_REQUEST_EVENT_TYPE: type });
  const planned = await run('merge_request_event', merge, merged('merged_result'));
  expect(gitlab.notes).toMatchObject([
    { body: expect.stringMatching(`Plan for ${head.slice(0, 7)}[^]*old → new`) },
  ]);
  const train = await run('merge_request_event', merge, merged('merge_train'));

  expect(gitlab.jobs).toMatchObject([
    { name: 'fermata/rollout', status: 'success', pipeline_id: pushed.id },
    { name: 'fermata/plan', status: 'success', pipeline_id: planned.id },
    { name: 'fermata/plan', status: 'success', pipeline_id: train.id },
  ]);
  expect([gitlab.pipelines.length, gitlab.notes.length]).toEqual([4, 1]);
});

test("a fork's pipeline, which has only its job's token, plans against the project that it is for", async () => {
  const { w, remote, run, propose } = await onGitLab('gitlab-ci-token', 'a-job-token');
  const head = await propose('refs/merge-requests/1/head', () => w.commit(app(w, 'new')));
  const fork = {
    CI_PROJECT_PATH: 'mallory/fleet',
    CI_MERGE_REQUEST_SOURCE_PROJECT_ID: '6',
    CI_MERGE_REQUEST_PROJECT_URL: remote.url.replace(/\.git$/, ''),
    // Its origin is the fork, which is not to be asked.
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: 'remote.origin.url',
    GIT_CONFIG_VALUE_0: join(w.directory, 'the-fork'),
  };
  const { summary } = await run('merge_request_event', head, mergeRequest(fork));
  expect(summary).toMatch(/It comes from a fork[^]*\/app` \| upgrade[^]*> Nothing is posted/);
});
