import { variable, type Environment } from '../environment.ts';
import { GitHub } from '../github/github.ts';
import { readStanding } from '../github/permissions.ts';
import { readGitHubSettings } from '../github/settings.ts';
import { Http } from '../http/http.ts';
import { githubRepoOf } from '../hub/settings.ts';
import { failed, failedOr, ok, skipped, type Check, type Finding } from './check.ts';

/** The credentials that a hub with these variables would have. `origin` stands in for `FERMATA_REPO_URL`. */
export async function checkForge(
  env: Environment,
  origin: string | undefined,
  signal: AbortSignal,
): Promise<Check> {
  const repoUrl = variable(env, 'FERMATA_REPO_URL') ?? origin ?? '';
  const found = await look(env, repoUrl, signal).catch(failedOr("Check the token, or the App's id and key."));
  return { type: 'forge', subject: 'GitHub', ...found };
}

async function look(env: Environment, repoUrl: string, signal: AbortSignal): Promise<Finding> {
  const settings = readGitHubSettings(env, { repoUrl, githubRepo: githubRepoOf(env, repoUrl) });
  if (!settings) return skipped('neither FERMATA_GITHUB_TOKEN nor an App is set, and only a hub needs one');
  const { login, lacking, isComplete } = await readStanding(new GitHub(settings, new Http(env)), signal);
  const reached = `${settings.owner}/${settings.repo}, as ${login}`;
  if (lacking.length > 0)
    return failed(
      `${reached}, who lacks ${lacking.join(', ')}`,
      "Grant that in the token's or the App's settings.",
    );
  return ok(
    `${reached}, ${isComplete ? 'with every permission that a hub needs' : 'who can read; GitHub does not tell what a fine-grained token may write'}`,
  );
}
