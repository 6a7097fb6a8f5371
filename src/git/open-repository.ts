import { fileURLToPath } from 'node:url';

import { cleanPath } from '../fleet/repo-files.ts';
import { Checkout } from './checkout.ts';
import type { RemoteOptions } from './remote.ts';
import type { Repository } from './repository.ts';
import type { Upstream } from './tracking-clone.ts';

export interface Location extends Omit<RemoteOptions, 'url' | 'http'> {
  /** A folder or a URL. */
  readonly address: string;
  /** For a folder: the server that its branches are read from. */
  readonly upstream?: Upstream | undefined;
}

function isRemoteAddress(address: string): boolean {
  return /^(?!file:)[a-z][a-z+]*:\/\/|^[^/]+@[^/]+:/i.test(address);
}

function folderOf(address: string): string {
  return address.startsWith('file:///') ? fileURLToPath(address) : address.replace(/^file:\/\//, '');
}

export async function openRepository({ address, env, upstream, ...options }: Location): Promise<Repository> {
  const root = cleanPath(options.root.replace(/^\/+/, '') || '.', { file: 'the path of the fleet' });
  if (!isRemoteAddress(address)) {
    if (!upstream) return new Checkout(folderOf(address), env, root);
    return new (await import('./tracking-clone.ts')).TrackingClone(folderOf(address), env, root, upstream);
  }
  const [{ RemoteRepository }, { Http }] = await Promise.all([
    import('./remote.ts'),
    import('../http/http.ts'),
  ]);
  return new RemoteRepository({ ...options, url: address, root, env, http: new Http(env) });
}
