import { createHmac } from 'node:crypto';

import type { SshAddress } from '../../fleet/addresses.ts';

export interface HostKey {
  /** Such as `ssh-ed25519`. */
  readonly type: string;
  readonly base64: string;
}

/** The keys that a `known_hosts` text accepts for a host. Certificate authorities are not read. */
export function knownKeys(text: string, { host, port = 22 }: SshAddress): HostKey[] {
  const name = (port === 22 ? host : `[${host}]:${port}`).toLowerCase();
  const lines = text.split('\n').flatMap((line) => {
    const [, marker, patterns = '', type = '', base64] =
      /^\s*(?:(@\S+)\s+)?([^#\s]\S*)\s+(\S+)\s+(\S+)/.exec(line) ?? [];
    return base64 !== undefined && names(patterns, name) ? [{ marker, type, base64 }] : [];
  });
  const revoked = new Set(lines.flatMap(({ marker, base64 }) => (marker === '@revoked' ? base64 : [])));
  return lines.filter(({ marker, base64 }) => marker === undefined && !revoked.has(base64));
}

function names(patterns: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|(.+)\|(.+)$/.exec(patterns) ?? [];
  if (salt !== undefined)
    return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash;
  const matching = patterns.split(',').filter((pattern) => {
    const source = pattern
      .replace(/^!/, '')
      .replace(/\W/g, (sign) => (sign === '*' ? '.*' : sign === '?' ? '.' : `\\${sign}`));
    return new RegExp(`^${source}$`, 'i').test(name);
  });
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith('!'));
}
