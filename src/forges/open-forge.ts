import type { Environment } from '../environment.ts';
import { Http } from '../http/http.ts';
import type { Forge } from './forge.ts';
import { gitea } from './gitea/gitea.ts';
import { github } from './github/github.ts';
import { gitlab } from './gitlab/gitlab.ts';
import { FORGE_TITLES } from './kinds.ts';
import { readLogin } from './login.ts';
import { DEFAULT_TIMING, type Route } from './route.ts';
import { apiUrlOf, misconfigured, type HostedRepo } from './settings.ts';

/** Nothing if there are no credentials. */
export function openForge(env: Environment, repo: HostedRepo, timing = DEFAULT_TIMING): Forge | undefined {
  const login = readLogin(env);
  if (login === undefined) return undefined;
  const { forge, repoName } = repo;
  if (repoName === undefined) {
    throw misconfigured(
      `${FORGE_TITLES[forge]} credentials are set, but the repository's address ${repo.repoUrl ? 'does not end in owner/name' : 'is not known'}`,
      'Set FERMATA_REPO_URL or FERMATA_FORGE_REPO, or unset the credentials.',
    );
  }
  const route: Route = { forge, apiUrl: apiUrlOf(env, repo), http: new Http(env), timing };
  return typeof login === 'string'
    ? { github, gitlab, gitea }[forge](route, repoName, login)
    : github(route, repoName, login);
}
