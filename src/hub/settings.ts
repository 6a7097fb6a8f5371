import { variable, type Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { parseDuration } from '../fleet/duration.ts';
import { httpAddressOf } from '../git/http-address.ts';

export interface HubSettings {
  readonly repoUrl: string;
  readonly repoPath: string;
  readonly branch: string;
  /** `owner/name`. Absent if it is not set, and the URL does not end in one. */
  readonly githubRepo: string | undefined;
  readonly sweepInterval: number;
}

export function required(env: Environment, name: string, hint: string): string {
  const value = variable(env, name);
  if (value === undefined) throw new FermataError('usage', `${name} is not set`, { hint });
  return value;
}

export function durationVariable(env: Environment, name: string, fallback: string): number {
  const milliseconds = parseDuration(variable(env, name) ?? fallback);
  if (milliseconds === undefined)
    throw new FermataError('usage', `${name} is not a duration`, { hint: 'Write it like 90s, 10m or 1h.' });
  return milliseconds;
}

export function readSettings(env: Environment): HubSettings {
  const repoUrl = required(
    env,
    'FERMATA_REPO_URL',
    'Set it to the profile repository, such as https://github.com/acme/fleet.git.',
  );
  return {
    repoUrl,
    repoPath: variable(env, 'FERMATA_REPO_PATH') ?? '',
    branch: (variable(env, 'FERMATA_BRANCH') ?? 'main').replace(/^refs\/heads\//, ''),
    githubRepo: githubRepoOf(env, repoUrl),
    sweepInterval: durationVariable(env, 'FERMATA_SWEEP_INTERVAL', '10m'),
  };
}

export function githubRepoOf(env: Environment, repoUrl: string): string | undefined {
  const githubRepo =
    variable(env, 'FERMATA_GITHUB_REPO') ??
    /^https?:\/\/[^/]+(?:\/.*)?\/([\w.-]+\/[\w.-]+?)(?:\.git)?\/*$/.exec(httpAddressOf(repoUrl) ?? '')?.[1];
  if (githubRepo !== undefined && !/^[\w.-]+\/[\w.-]+$/.test(githubRepo)) {
    throw new FermataError('usage', 'FERMATA_GITHUB_REPO does not name a repository', {
      hint: 'Write it as owner/name.',
    });
  }
  return githubRepo;
}
