import { readFile, symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { temporaryFolder } from '../charts/harness.ts';
import { createRepo } from '../testbed/git-repo.ts';
import { ensureTools } from '../testbed/tools.ts';
import { fermata } from './run-in-process.ts';

async function written(forge: string, folder = temporaryFolder(), ...flags: string[]) {
  const ran = await fermata(['init', folder, '--ci', forge, '--output', 'json', ...flags]);
  expect(ran.code, ran.stderr).toBe(0);
  const { files, steps } = ran.json();
  const path = join(folder, files.at(-1));
  const text = await readFile(path, 'utf8');
  return { folder, files, steps, path, text, workflow: parse(text) };
}

test.each(['github', 'gitea'])(
  'the workflow for %s passes actionlint, and gives a request no secret',
  async (forge) => {
    const { actionlint } = await ensureTools(['actionlint']);
    const { folder, path, workflow } = await written(forge);
    // With the action in place, its inputs are checked too.
    await createRepo(folder);
    await symlink(resolve('.'), join(folder, '.fermata'));
    expect((await execa(actionlint, [path], { cwd: folder, reject: false })).stdout).toBe('');

    const { plan, rollout } = workflow.jobs;
    expect([workflow.permissions, Object.keys(workflow.on)]).toEqual([
      {},
      expect.not.arrayContaining(['pull_request_target']),
    ]);
    expect(workflow.on.schedule).toHaveLength(1);
    expect(JSON.stringify([plan, workflow.env])).not.toMatch(/secrets|environment/);
    expect([rollout.if.includes('pull_request'), rollout.concurrency]).toEqual([
      false,
      { group: 'fermata-rollout-${{ github.ref }}', 'cancel-in-progress': false },
    ]);
    for (const { steps } of [plan, rollout]) {
      expect(steps[0].with).toEqual({ 'fetch-depth': 0, 'persist-credentials': false });
      expect(steps.filter((step: any) => 'run' in step)).toEqual([]);
    }
  },
  180_000,
);

test("the pipeline fits GitLab's schema, and the action fits GitHub's and has no expression in a script", async () => {
  const { 'check-jsonschema': check } = await ensureTools(['check-jsonschema']);
  const { path, workflow } = await written('gitlab');
  await execa(check, ['--builtin-schema', 'vendor.gitlab-ci', path]);
  expect([workflow['fermata-plan'].environment, workflow['fermata-rollout'].resource_group]).toEqual([
    undefined,
    'fermata-main',
  ]);

  await execa(check, ['--builtin-schema', 'vendor.github-actions', 'action.yml']);
  const scripts = parse(await readFile('action.yml', 'utf8')).runs.steps.flatMap(({ run }: any) => run ?? []);
  expect([scripts.length, scripts.join()]).toEqual([4, expect.not.stringContaining('${{')]);
}, 180_000);

test("a fleet that exists gets only the workflow, at the top, for the repository's branch and owner", async () => {
  const repo = await createRepo(temporaryFolder());
  const fleet = join(repo.dir, 'deploy/eu');
  await fermata(['init', fleet]);
  await repo.commit({ '.gitlab-ci.yml': 'mine' });
  await repo.git('remote', 'add', 'origin', 'git@github.com:acme/infra.git');
  await repo.git('update-ref', 'refs/remotes/origin/env/prod', 'HEAD');
  await repo.git('symbolic-ref', 'refs/remotes/origin/HEAD', 'refs/remotes/origin/env/prod');

  const { files, workflow } = await written('github', fleet);
  expect(files).toEqual(['../../.github/workflows/fermata-deploy-eu.yml']);
  expect(workflow).toMatchObject({
    on: { push: { branches: ['env/prod'] } },
    env: { FERMATA_BRANCH: 'env/prod', FERMATA_REPO_PATH: 'deploy/eu' },
  });
  expect(workflow.jobs.plan.steps[1].uses).toBe('acme/fermata@main');
  expect(await fermata(['init', fleet, '--ci', 'github'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already has'),
  });

  // Gitea would stop reading that folder if there were one of its own.
  expect((await fermata(['init', fleet, '--ci', 'gitea'])).stderr).toContain(
    'already has ../../.github/workflows/',
  );

  const included = await written('gitlab', fleet, '--branch', 'no');
  expect(included.steps[0]).toContain('include: [{local: .gitlab/fermata-deploy-eu.yml}]');
  expect(included.workflow['.fermata-deploy-eu'].variables.FERMATA_BRANCH).toBe('no');
  expect(await readFile(join(repo.dir, '.gitlab-ci.yml'), 'utf8')).toBe('mine');
});

test('the branch on which the workflow is added is not taken for the one to follow', async () => {
  const repo = await createRepo(temporaryFolder());
  await repo.commit();
  await repo.git('branch', '--move', 'master');
  await repo.git('switch', '--create', 'fermata');
  expect((await written('github', repo.dir)).workflow.env.FERMATA_BRANCH).toBe('master');
});

test.each([
  [['--ci', 'github', '--branch', '${{secrets.KUBECONFIG}}'], 'a workflow cannot name the branch'],
  [['--ci', 'gitlab', '--branch', 'a"||"b'], 'a workflow cannot name the branch'],
  [['--ci', 'github', '--from', 'acme/fermata'], 'Write it as OWNER/NAME@REF'],
  [['--ci', 'gitlab', '--from', "a'\nscript: b"], 'Write it as REGISTRY/NAME:TAG'],
  [['--ci', 'jenkins'], 'github, gitlab, gitea'],
  [['--branch', 'main'], 'Add --ci'],
])('init %j is refused', async (flags, message) => {
  expect(await fermata(['init', temporaryFolder(), ...flags])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
});
