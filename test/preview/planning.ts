import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { loadBase } from '../../src/fleet/load-fleet.ts';
import { createToolbox } from '../../src/pass/toolbox.ts';
import { planFleet, type PlanRequest } from '../../src/preview/plan-fleet.ts';
import { folderSecrets } from '../../src/secrets/folder-secrets.ts';
import { memoryTree } from '../fleet/harness.ts';
import { createSandbox } from '../testbed/sandbox.ts';
import { ensureTools } from '../testbed/tools.ts';
import type { Files } from './sample-fleet.ts';

export function scratchFolder(): string {
  const sandbox = createSandbox();
  onTestFinished(() => sandbox.close());
  return sandbox.directory;
}

/** The real helm, behind a script that notes each run's process id, arguments and variables. */
export async function watchedHelm(directory: string) {
  const { helm } = await ensureTools(['helm']);
  const [program, log] = [join(directory, 'helm.sh'), join(directory, 'helm.log')];
  await writeFile(log, '');
  await writeFile(
    program,
    `#!/bin/sh\necho "$$ $* $(env | tr '\\n' ' ')" >> '${log}'\nexec '${helm}' "$@"\n`,
    { mode: 0o755 },
  );
  return {
    env: { PATH: process.env.PATH, FERMATA_HELM: program },
    renders: async () =>
      (await readFile(log, 'utf8')).split('\n').filter((line) => /^\d+ template /.test(line)),
  };
}

type Options = Partial<PlanRequest> & { timeout?: number; stop?: AbortSignal };

export async function planBetween(before: Files, after: Files, { timeout, stop, ...request }: Options = {}) {
  const cacheDir = scratchFolder();
  const { env, renders } = await watchedHelm(cacheDir);
  const [base, head] = [await loadBase(memoryTree(before)), await loadBase(memoryTree(after))];
  if (typeof head === 'string') throw new Error('the fleet is invalid');
  const tools = createToolbox({ env, cacheDir, secrets: folderSecrets(env) });
  const plan = await planFleet({
    commit: '3f9c2ab'.padEnd(40, '0'),
    baseCommit: '81d04e6'.padEnd(40, '0'),
    head,
    base,
    rendering: { tools, timeout, signal: stop ?? new AbortController().signal },
    ...request,
  });
  return { plan, renders: await renders(), change: plan.changes[0] };
}
