import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';

import { variable, type Environment } from '../../environment.ts';
import type { Forge } from '../../forges/forge.ts';
import { readLogin } from '../../forges/login.ts';
import type { Watched } from '../../forges/names.ts';
import { openForge } from '../../forges/open-forge.ts';
import type { Runner } from '../../forges/runner.ts';
import { forgeSetting, readHostedRepo } from '../../forges/settings.ts';
import { Checkout } from '../../git/checkout.ts';
import { httpAddressOf } from '../../git/http-address.ts';
import { findGitDir, isFolder } from '../../git/layout.ts';
import { openRepository } from '../../git/open-repository.ts';
import type { Repository } from '../../git/repository.ts';
import { branchOf } from '../../hub/settings.ts';

export interface RepositoryOptions {
  readonly repo: string;
  readonly path?: string;
}

export interface Connection {
  readonly repository: Repository;
  readonly watched: Watched;
  readonly forge: Forge | undefined;
}

/** A job's repository and its forge. No login goes to a server that it is not for. */
export async function connect(
  options: RepositoryOptions,
  given: Environment,
  runner: Runner,
): Promise<Connection> {
  const named = variable(given, 'FERMATA_REPO_URL') ?? runner.repoUrl;
  const root = options.path ?? variable(given, 'FERMATA_REPO_PATH') ?? '';
  const location = { ...locate(options.repo, root, named), directory: tmpdir(), env: given };
  const plain = await openRepository(location);
  const url = plain instanceof Checkout ? (named ?? (await plain.origin())) : location.address;
  const watched = { branch: branchOf(given), repoPath: (await plain.whereabouts()).root };

  const own = { ...given, FERMATA_FORGE: variable(given, 'FERMATA_FORGE') ?? runner.forge };
  const [hasOwnLogin, isAtHome] = [readLogin(own) !== undefined, isOnServerOf(runner, url)];
  const env = hasOwnLogin && !isAtHome ? own : withDefaults(own, runner, hasOwnLogin);
  const forge = openForge(env, readHostedRepo(env, url));
  const token = async (): Promise<string | undefined> =>
    hasOwnLogin || isAtHome ? forge?.token() : undefined;
  const password = await token();
  const login =
    password === undefined ? (isAtHome ? runner.gitLogin : undefined) : `x-access-token:${password}`;
  return {
    repository: await openRepository({ ...location, token, upstream: { url, login } }),
    watched,
    forge,
  };
}

function locate(repo: string, root: string, url: string | undefined): { address: string; root: string } {
  const clone = isFolder(repo) ? findGitDir(resolve(repo)) : undefined;
  // A job that has checked nothing out reads the server, as a hub does.
  if (!clone) return { address: (repo === '.' && url) || repo, root };
  const folder = resolve(join(repo, root));
  // The commit that is checked out may lack the fleet's folder, and that has to be reported like any other fault.
  return isFolder(folder)
    ? { address: repo, root }
    : { address: clone.gitdir, root: relative(clone.top, folder) };
}

/** A folder is on no other server. */
function isOnServerOf({ serverUrl, apiUrl }: Runner, url: string): boolean {
  const hostsOf = (...addresses: (string | undefined)[]): string[] =>
    addresses.flatMap((address = '') => httpAddressOf(address) ?? []).map((one) => new URL(one).hostname);
  return hostsOf(url).every((host) => hostsOf(serverUrl, apiUrl).includes(host));
}

function withDefaults(env: Environment, runner: Runner, hasOwnLogin: boolean): Environment {
  return {
    ...env,
    ...(!forgeSetting(env, 'REPO') && { FERMATA_FORGE_REPO: runner.repoName }),
    ...(!forgeSetting(env, 'API_URL') && { FERMATA_FORGE_API_URL: runner.apiUrl }),
    ...(!hasOwnLogin && { FERMATA_FORGE_TOKEN: runner.token }),
  };
}
