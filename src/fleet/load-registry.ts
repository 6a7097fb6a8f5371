import { createPublicKey } from 'node:crypto';

import { parseSshAddress, urlOf } from './addresses.ts';
import type { Registry } from './documents.ts';
import { refuse, type Place } from './problem.ts';
import type { RepoFiles } from './repo-files.ts';
import { decodeText } from './yaml/decode-text.ts';

/** An entry as a desired set carries it: with a URL, and with the key in place of its path. */
export async function loadRegistry(entry: Registry, repo: RepoFiles, place: Place): Promise<Registry> {
  if (parseSshAddress(entry.url)) return { ...entry, url: urlOf(entry.url).href };
  if (!entry.cosign) return entry;
  const file = await repo.require(entry.cosign.key, place);
  const key = file.type === 'file' ? decodeText(await repo.read(file), file.path).trim() : '';
  if (!isPublicKey(key))
    refuse(
      place,
      `${file.path} is not a public key`,
      'Name the cosign.pub that cosign generate-key-pair wrote.',
    );
  return { ...entry, cosign: { key } };
}

function isPublicKey(text: string): boolean {
  try {
    return text.startsWith('-----BEGIN PUBLIC KEY-----') && createPublicKey(text).type === 'public';
  } catch {
    return false;
  }
}
