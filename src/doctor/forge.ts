import { variable, type Environment } from '../environment.ts';
import { FORGE_TITLES } from '../forges/kinds.ts';
import { openForge } from '../forges/open-forge.ts';
import { forgeOf, readHostedRepo } from '../forges/settings.ts';
import { failed, failedOr, ok, skipped, type Check, type Finding } from './check.ts';

/** The credentials that a hub with these variables would have. `origin` stands in for `FERMATA_REPO_URL`. */
export async function checkForge(
  env: Environment,
  origin: string | undefined,
  signal: AbortSignal,
): Promise<Check> {
  const subject = FORGE_TITLES[forgeOf(env)];
  const repoUrl = variable(env, 'FERMATA_REPO_URL') ?? origin ?? '';
  const found = await look(env, repoUrl, signal).catch(failedOr('Check the credentials.'));
  return { type: 'forge', subject, ...found };
}

async function look(env: Environment, repoUrl: string, signal: AbortSignal): Promise<Finding> {
  const repo = readHostedRepo(env, repoUrl);
  const forge = openForge(env, repo);
  if (!forge) return skipped('neither FERMATA_FORGE_TOKEN nor an App is set, and only a hub or CI needs one');
  const { login, lacking, unknown } = await forge.api(signal).readRights();
  const reached = `${repo.repoName ?? ''}, as ${login}`;
  if (lacking.length > 0)
    return failed(`${reached}, who lacks ${lacking.join(', ')}`, 'Grant that, as docs/forges.md says.');
  return ok(`${reached}, ${unknown ? `who can read; ${unknown}` : 'with every permission that a hub needs'}`);
}
