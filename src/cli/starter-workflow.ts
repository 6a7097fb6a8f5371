import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';

import { execa } from 'execa';

import type { Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { GITEA_WORKFLOW } from '../forges/gitea/workflow.ts';
import { GITHUB_WORKFLOW } from '../forges/github/workflow.ts';
import { GITLAB_WORKFLOW } from '../forges/gitlab/workflow.ts';
import type { ForgeKind } from '../forges/kinds.ts';
import { readHostedRepo } from '../forges/settings.ts';
import type { Workflow, WorkflowTemplate } from '../forges/workflow.ts';
import { findGitDir } from '../git/layout.ts';

export interface WorkflowOptions {
  readonly from?: string;
  readonly branch?: string;
}

export interface StarterWorkflow extends Workflow {
  readonly branch: string;
}

const TEMPLATES: Readonly<Record<ForgeKind, WorkflowTemplate>> = {
  github: GITHUB_WORKFLOW,
  gitlab: GITLAB_WORKFLOW,
  gitea: GITEA_WORKFLOW,
};
/** No account can have this name, so no stranger's code runs if it is left in. */
const NO_OWNER = 'YOUR_OWN_ACCOUNT';

/** The workflow for the fleet in `root`, which may not exist yet. Its path is from there. */
export async function starterWorkflow(
  forge: ForgeKind,
  root: string,
  options: WorkflowOptions,
  env: Environment,
): Promise<StarterWorkflow> {
  const found = findGitDir(root);
  const top = found?.top ?? root;
  const git = async (...args: string[]): Promise<string | undefined> =>
    (found && (await execa('git', args, { cwd: top, env, extendEnv: false, reject: false })).stdout) ||
    undefined;

  const template = TEMPLATES[forge];
  const origin = readHostedRepo({}, (await git('remote', 'get-url', 'origin')) ?? '');
  const source = options.from ?? template.source.of(origin.repoName?.split('/')[0] ?? NO_OWNER);
  if (!template.source.pattern.test(source))
    throw new FermataError('usage', `--from does not name ${forge === 'gitlab' ? 'an image' : 'an action'}`, {
      hint: `Write it as ${template.source.form}.`,
    });
  const branch =
    options.branch ??
    (await git('symbolic-ref', '--short', 'refs/remotes/origin/HEAD'))?.replace(/^origin\//, '') ??
    (await git('branch', '--list', '--format=%(refname:short)', 'main', 'master'))?.split('\n')[0] ??
    (await git('branch', '--show-current')) ??
    'main';
  const repoPath = relative(top, root);
  assertPlain('branch', branch, 'Name another with --branch.');
  assertPlain('folder', repoPath || '.', 'Rename it.');

  const workflow = template.write({ branch, repoPath, source, has: (path) => existsSync(join(top, path)) });
  return {
    ...workflow,
    path: relative(root, join(top, workflow.path)),
    branch,
  };
}

/** A workflow would take other characters for patterns, variables or expressions. */
function assertPlain(what: string, name: string, hint: string): void {
  if (/^[\w./-]+$/.test(name)) return;
  const message = `a workflow cannot name the ${what} ${JSON.stringify(name)}: it takes only letters, digits and . _ - /`;
  throw new FermataError('usage', message, { hint });
}
