import { posix } from 'node:path';

import { inMiB, LIMITS } from '../../fleet/limits.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { itemsOf, textOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import type { Chart, Login } from '../model.ts';
import type { Files } from './files.ts';

type Access = Omit<Login, 'url'>;

/** A chart in an HTTP repository or a registry. With no version, the old tools all take the newest. */
export function remoteChart(
  repo: string,
  name: string,
  version: string | undefined,
  access: Access = {},
): Chart {
  const url = withoutLogin(repo).replace(/\/+$/, '');
  // In a registry, a tag cannot hold a plus.
  const spelled = url.startsWith('oci:') ? version?.replace(/^(v?\d+\.\d+\.\d+.*)_/, '$1+') : version;
  return {
    type: 'remote',
    fields: { repo: url, name, version: spelled || '*' },
    login: loginFor(repo, access),
  };
}

/** `address` has the chart's name as its last part. */
export function ociChart(address: string, version: string | undefined, access?: Access): Chart {
  const [, repo = '', name = ''] = /^(.*)\/([^/]+)\/*$/.exec(address) ?? [];
  return remoteChart(repo, name, version, access);
}

export function gitChart(git: string, ref: string | undefined, path: string, access: Access = {}): Chart {
  return { type: 'remote', fields: gitSource(git, ref, path), login: loginFor(git, access) };
}

export function gitSource(
  git: string,
  ref: string | undefined,
  path: string,
): Record<string, string | undefined> {
  const folder = posix.normalize(path).replace(/^\/+|\/+$/g, '');
  return {
    git: withoutLogin(git),
    ref: ref && ref !== 'HEAD' ? ref : undefined,
    path: folder === '.' || folder === '' ? undefined : folder,
  };
}

export function loginFor(address: string, { secret, plainHttp }: Access): Login | undefined {
  const url = withoutLogin(address).replace(/\/+$/, '');
  const login = {
    url,
    secret: secret ?? (withoutLogin(address) === address ? undefined : new URL(url).hostname),
    plainHttp: plainHttp === true || url.startsWith('http:') || undefined,
  };
  return (login.secret ?? login.plainHttp) ? login : undefined;
}

function withoutLogin(address: string): string {
  return address.replace(/^((?:https?|oci):\/\/)[^/@]*@/, '$1');
}

export async function isChart(files: Files, path: string): Promise<boolean> {
  return (await files.find(posix.join(path, 'Chart.yaml'))) !== undefined;
}

/** A chart of the old repository, with its `file://` dependencies. */
export async function localChart(files: Files, path: string, place: Place): Promise<Chart> {
  const copies = new Map<string, Uint8Array>();
  const seen = new Set<string>();
  let size = 0;
  const add = async (folder: string, from: Place): Promise<string> => {
    const found = await files.repo.require(folder, from, 'the top of the repository');
    if (seen.has(found.path)) return found.path;
    seen.add(found.path);
    if (found.type === 'folder' && !(await isChart(files, folder)))
      refuse(from, `${folder} has no Chart.yaml`, 'Make it a chart, or list it under config.');
    for (const file of await files.under(folder)) {
      const bytes = await files.bytes(file);
      if ((size += bytes.length) > LIMITS.unpackedBytes)
        refuse(place, `${path} is over ${inMiB(LIMITS.unpackedBytes)}`, 'Keep only the chart in its folder.');
      copies.set(files.prefix + file, bytes);
    }
    for (const name of found.type === 'folder' ? ['Chart.yaml', 'requirements.yaml'] : []) {
      const file = posix.join(found.path, name);
      const [node] = copies.has(files.prefix + file) ? parseYaml(await files.text(file), file) : [];
      for (const dependency of itemsOf(node, 'dependencies')) {
        const [, local] = /^file:\/\/(.*)/.exec(textOf(dependency, 'repository') ?? '') ?? [];
        if (local !== undefined) await add(posix.join(found.path, local), { file, line: dependency.line });
      }
    }
    return found.path;
  };
  return { type: 'local', path: posix.join(files.prefix, await add(path, place)), files: copies };
}
