import * as z from 'zod';

import { variable, type Environment } from '../../environment.ts';
import { FermataError } from '../../errors.ts';
import { commitHash, otherBranch, readPush } from '../events.ts';
import type { Watched } from '../names.ts';
import type { Runner, Task } from '../runner.ts';

const mergeRequestVariables = z.object({
  CI_COMMIT_SHA: commitHash,
  CI_MERGE_REQUEST_IID: z.coerce.number().int().positive(),
  CI_MERGE_REQUEST_TARGET_BRANCH_NAME: z.string(),
  CI_MERGE_REQUEST_EVENT_TYPE: z.string().optional(),
  /** Empty, unless the pipeline's own commit is a merge that GitLab has made. */
  CI_MERGE_REQUEST_SOURCE_BRANCH_SHA: commitHash.or(z.literal('')).optional(),
});

/** GitLab CI. A job's own token can fetch, and cannot post. */
export function gitlabRunner(env: Environment): Runner | undefined {
  const get = (name: string): string | undefined => variable(env, name);
  const source = get('CI_PIPELINE_SOURCE');
  if (source === undefined) return undefined;
  const [target, jobToken] = [get('CI_MERGE_REQUEST_PROJECT_URL'), get('CI_JOB_TOKEN')];
  const repoName = get('CI_MERGE_REQUEST_PROJECT_PATH') ?? get('CI_PROJECT_PATH');
  const readTask = (watched: Watched): Task => {
    // Not by the source: a child pipeline has one of its own.
    if (get('CI_MERGE_REQUEST_IID') !== undefined) return mergeRequestTask(env, watched);
    const commits = { before: get('CI_COMMIT_BEFORE_SHA'), after: get('CI_COMMIT_SHA') };
    const push = readPush({ ...commits, ref: `refs/heads/${get('CI_COMMIT_BRANCH') ?? ''}` }, watched);
    return push.type === 'push' && source !== 'push' ? { type: 'sweep', after: push.after } : push;
  };
  return {
    forge: 'gitlab',
    repoName,
    serverUrl: get('CI_SERVER_URL'),
    apiUrl: get('CI_API_V4_URL'),
    // A fork's pipeline runs in the fork.
    repoUrl: target && repoName !== get('CI_PROJECT_PATH') ? `${target}.git` : undefined,
    gitLogin: jobToken && `gitlab-ci-token:${jobToken}`,
    jobId: get('CI_JOB_ID'),
    jobUrl: get('CI_JOB_URL'),
    readTask,
  };
}

function mergeRequestTask(env: Environment, watched: Watched): Task {
  const { data: given, error } = mergeRequestVariables.safeParse(env);
  if (!given) {
    throw new FermataError('usage', `${String(error.issues[0]?.path[0])} is not as GitLab CI sets it`, {
      hint: "Pass the job's CI_ variables on to fermata.",
    });
  }
  if (given.CI_MERGE_REQUEST_TARGET_BRANCH_NAME !== watched.branch) return otherBranch(watched);
  const own = given.CI_COMMIT_SHA;
  // Only someone who may merge can put a request on the train.
  if (given.CI_MERGE_REQUEST_EVENT_TYPE === 'merge_train')
    return { type: 'plan', subject: own, commit: own, isFork: false };
  return {
    type: 'plan',
    subject: given.CI_MERGE_REQUEST_IID,
    commit: given.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA || own,
    isFork: env.CI_MERGE_REQUEST_SOURCE_PROJECT_ID !== env.CI_MERGE_REQUEST_PROJECT_ID,
    // On any other commit, a status would start a pipeline of its own, which would hide this one.
    checked: own,
  };
}
