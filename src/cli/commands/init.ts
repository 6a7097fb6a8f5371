import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';

import { someOf, sortedSet } from '../../collections.ts';
import { FermataError, messageOf } from '../../errors.ts';
import { schemaFiles } from '../../fleet/json-schema.ts';
import { ROOT_FILE } from '../../fleet/load-fleet.ts';
import type { ForgeKind } from '../../forges/kinds.ts';
import { isFolder } from '../../git/layout.ts';
import { Kubeconfigs } from '../../kube/kubeconfig.ts';
import { EXIT, printResult, type ExitCode, type Host, type Output } from '../console.ts';
import { fleetNameFor, starterFiles } from '../starter-files.ts';
import { starterWorkflow, type StarterWorkflow, type WorkflowOptions } from '../starter-workflow.ts';

export interface InitOptions extends WorkflowOptions {
  readonly context?: string;
  readonly ci?: ForgeKind;
  readonly output: Output;
}

export async function init(directory: string, options: InitOptions, host: Host): Promise<ExitCode> {
  const root = resolve(directory);
  const { ci, output } = options;
  if (!ci && (options.from ?? options.branch) !== undefined)
    throw new FermataError('usage', '--from and --branch are for a workflow', { hint: 'Add --ci.' });
  const workflow = ci && (await starterWorkflow(ci, root, options, host.env));
  const isNew = !workflow || !existsSync(join(root, ROOT_FILE));
  const fleet = fleetNameFor(root);
  const schemas = Object.entries(schemaFiles()).map(([name, text]) => [`schemas/${name}`, text] as const);
  // The current context may be production, so it is never taken unasked.
  const context = options.context ?? 'dev';
  const files = [
    ...(isNew ? [...Object.entries(starterFiles(fleet, context)), ...schemas] : []),
    ...(workflow ? [[workflow.path, workflow.text] as const] : []),
  ];
  await writeAll(directory, files, isNew ? 'Name another folder.' : 'Delete that to have it written anew.');

  const isKnown =
    options.context !== undefined || Kubeconfigs.fromEnvironment(host.env).contexts.includes(context);
  const json = {
    directory: root,
    ...(isNew && { fleet }),
    files: files.map(([path]) => path),
    steps: workflow?.steps,
  };
  const wrote = `Wrote the fleet ${fleet} to ${root}.`;
  const lines = workflow
    ? [...(isNew ? [wrote] : []), ...workflowLines(workflow, root, isKnown || !isNew)]
    : [`${wrote} Next, in that folder:`, '', ...commandLines(isKnown)];
  printResult(host, output, json, (paint) => lines.map((line) => paint('plain', line)));
  return EXIT.done;
}

function commandLines(hasContext: boolean): string[] {
  return [
    ...(hasContext ? [] : ['  # name your kubeconfig context in clusters/dev.yaml']),
    '  git init -b main && git add . && git commit -m "Start the fleet"',
    '  fermata doctor',
    '  fermata plan --live',
    '  fermata apply',
  ];
}

function workflowLines(
  { path, branch, steps }: StarterWorkflow,
  root: string,
  hasContext: boolean,
): string[] {
  const all = [
    ...(hasContext ? [] : ['Name your kubeconfig context in clusters/dev.yaml.']),
    ...steps,
    `Commit and push. Each request into ${branch} then gets a plan.`,
  ];
  return [
    `Wrote ${join(root, path)}, for the branch ${branch}. Next:`,
    '',
    ...all.map((step, index) => `  ${index + 1}. ${step}`),
  ];
}

/** All or none. */
async function writeAll(
  directory: string,
  files: readonly (readonly [string, string])[],
  fix: string,
): Promise<void> {
  const root = resolve(directory);
  const taken = sortedSet(files.flatMap(([path]) => obstacleTo(root, path) ?? []));
  if (taken.length > 0) {
    throw new FermataError(
      'usage',
      `${directory === '.' ? 'this folder' : directory} already has ${someOf(taken)}`,
      {
        hint: `Nothing was written. ${fix}`,
      },
    );
  }
  try {
    for (const [path, text] of files) {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await writeFile(join(root, path), text, { flag: 'wx' });
    }
  } catch (cause) {
    throw new FermataError('usage', `cannot write to ${directory}: ${messageOf(cause)}`, {
      hint: 'Name another folder.',
      cause,
    });
  }
}

/** What stands in the way of a new file: one of its name, or a file where it needs a folder. */
function obstacleTo(root: string, path: string): string | undefined {
  if (existsSync(join(root, path))) return path;
  const parent = dirname(path);
  return parent === '.' || isFolder(join(root, parent)) ? undefined : obstacleTo(root, parent);
}
