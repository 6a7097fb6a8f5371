import { variable, type Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { parseDuration } from '../fleet/duration.ts';
import type { Watched } from '../forges/names.ts';
import { readHostedRepo, type HostedRepo } from '../forges/settings.ts';

export interface HubSettings extends HostedRepo, Watched {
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

/** The branch that the clusters follow. */
export function branchOf(env: Environment): string {
  return (variable(env, 'FERMATA_BRANCH') ?? 'main').replace(/^refs\/heads\//, '');
}

export function readSettings(env: Environment): HubSettings {
  const repoUrl = required(
    env,
    'FERMATA_REPO_URL',
    'Set it to the profile repository, such as https://github.com/acme/fleet.git.',
  );
  return {
    ...readHostedRepo(env, repoUrl),
    repoPath: variable(env, 'FERMATA_REPO_PATH') ?? '',
    branch: branchOf(env),
    sweepInterval: durationVariable(env, 'FERMATA_SWEEP_INTERVAL', '10m'),
  };
}
