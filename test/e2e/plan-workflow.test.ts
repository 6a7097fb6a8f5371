import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, inject, test } from 'vitest';
import { parse } from 'yaml';
import { createWorld } from './harness/world.ts';

test("the sample workflow's plan step shows what a merge changes, and fails for an invalid one", async () => {
  const workflow = parse(await readFile('examples/github-workflow/fermata-plan.yml', 'utf8'));
  const { run } = workflow.jobs.plan.steps.find(({ id }: any) => id === 'plan');
  const w = await createWorld();
  const command = `#!/bin/sh\nexec '${process.execPath}' '${join(inject('dist'), 'fermata.js')}' "$@"\n`;
  await writeFile(join(w.directory, 'fermata'), command, { mode: 0o755 });
  const [summary, output] = [join(w.directory, 'summary'), join(w.directory, 'output')];
  const env = {
    ...w.env,
    PATH: `${w.directory}:${w.env.PATH}`,
    BASE: 'HEAD^1',
    RUNNER_TEMP: w.directory,
    GITHUB_STEP_SUMMARY: summary,
    GITHUB_OUTPUT: output,
  };
  const step = async () =>
    (await execa('bash', ['-ec', run], { cwd: w.repo.dir, env, extendEnv: false, reject: false })).exitCode;

  await w.commit({ releases: [] });
  await w.commit({ releases: [w.release('web')] });
  expect(await step()).toBe(0);
  await w.repo.commit({ 'clusters/one.yaml': '{' });
  expect(await step()).toBe(1);
  expect(await readFile(output, 'utf8')).toBe('code=3\ncode=2\n');
  expect(await readFile(summary, 'utf8')).toMatch(/install raw 1\.0\.0[^]*the repository is invalid/);
});
