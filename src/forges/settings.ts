import { variable, type Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { httpAddressOf } from '../git/http-address.ts';
import { FORGE_TITLES, FORGES, type ForgeKind } from './kinds.ts';

/** A repository on a forge. It takes no credentials to know this much. */
export interface HostedRepo {
  readonly forge: ForgeKind;
  readonly repoUrl: string;
  /** `owner/name`, or on GitLab the path with all its groups. Absent if it is not set, and the URL has none. */
  readonly repoName: string | undefined;
}

export interface Setting {
  /** The variable that it came from. */
  readonly name: string;
  readonly value: string;
}

export const misconfigured = (message: string, hint: string): FermataError =>
  new FermataError('usage', message, { hint });

/** Which forge it is. */
export function forgeOf(env: Environment): ForgeKind {
  const named = variable(env, 'FERMATA_FORGE')?.trim().toLowerCase() ?? 'github';
  const forge = FORGES.find((kind) => kind === named);
  if (forge) return forge;
  throw misconfigured(
    'FERMATA_FORGE names no forge that Fermata knows',
    'Set it to github, gitlab or gitea. For Forgejo, set gitea.',
  );
}

/** `FERMATA_FORGE_…`, or on GitHub `FERMATA_GITHUB_…`, which no other forge is ever sent. */
export function forgeSetting(env: Environment, key: 'TOKEN' | 'REPO' | 'API_URL'): Setting | undefined {
  const names = [`FERMATA_FORGE_${key}`, ...(forgeOf(env) === 'github' ? [`FERMATA_GITHUB_${key}`] : [])];
  // A secret that was read from a file often ends in a line break.
  return names.map((name) => ({ name, value: env[name]?.trim() ?? '' })).find(({ value }) => value !== '');
}

export function readHostedRepo(env: Environment, repoUrl: string): HostedRepo {
  const [forge, named] = [forgeOf(env), forgeSetting(env, 'REPO')];
  const pattern = forge === 'gitlab' ? /^[\w.-]+(\/[\w.-]+)+$/ : /^[\w.-]+\/[\w.-]+$/;
  if (named && !pattern.test(named.value))
    throw misconfigured(`${named.name} does not name a repository`, 'Write it as owner/name.');
  const repoName = named?.value ?? nameIn(env, forge, repoUrl);
  return { forge, repoUrl, repoName: pattern.test(repoName) ? repoName : undefined };
}

function nameIn(env: Environment, forge: ForgeKind, repoUrl: string): string {
  const path = pathOf(repoUrl).replace(/\.git$/, '');
  if (forge !== 'gitlab') return path.split('/').slice(-2).join('/');
  // Groups nest, so only the address of the API tells whether GitLab itself is under a path.
  const root = pathOf(forgeSetting(env, 'API_URL')?.value ?? '').replace(/api\/v4$/, '');
  return path.startsWith(root) ? path.slice(root.length) : path;
}

function pathOf(address: string): string {
  const url = httpAddressOf(address);
  return url === undefined ? '' : new URL(url).pathname.replace(/^\/+|\/+$/g, '');
}

const API_PATHS: Readonly<Record<ForgeKind, string>> = {
  github: '/api/v3',
  gitlab: '/api/v4',
  gitea: '/api/v1',
};

/** The default belongs to the repository's own host, so that credentials reach no one else. */
export function apiUrlOf(env: Environment, { forge, repoUrl }: HostedRepo): string {
  const named = forgeSetting(env, 'API_URL');
  const address = named?.value ?? httpAddressOf(repoUrl) ?? '';
  if (!/^https?:\/\//.test(address) || !URL.canParse(address)) {
    const title = FORGE_TITLES[forge];
    throw misconfigured(
      named
        ? `${named.name} is not an HTTP(S) URL`
        : `${title} credentials are set, but FERMATA_REPO_URL does not say where ${title} is`,
      `Set ${named?.name ?? 'FERMATA_FORGE_API_URL'} to ${forge === 'github' ? 'https://api.github.com, or for Enterprise Server to ' : ''}https://HOST${API_PATHS[forge]}.`,
    );
  }
  const { origin, pathname, hostname } = new URL(address);
  if (named) return origin + pathname.replace(/\/+$/, '');
  const [, cloud] = /^(?:www\.)?(github\.com|[\w-]+\.ghe\.com)$/.exec(hostname) ?? [];
  if (forge === 'github' && cloud !== undefined) return `https://api.${cloud}`;
  const root = forge === 'gitea' ? pathOf(address).split('/').slice(0, -2) : [];
  return [origin, ...root].join('/') + API_PATHS[forge];
}
