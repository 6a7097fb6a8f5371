import { basename } from 'node:path';

import pRetry, { AbortError } from 'p-retry';

import { messageOf } from '../src/errors.ts';
import type { Http } from '../src/http/http.ts';
import { sha256 } from '../src/json.ts';

/** A program as its maker publishes it. */
export interface Release {
  readonly url: string;
  /** The URL of the maker's SHA-256: one bare digest, or a list in the format of `sha256sum`. */
  readonly checksums: string;
  /** The program's path in the archive. Without it, the download is the program. */
  readonly member?: string;
}

/** The download, if it matches its published checksum. */
export async function fetchVerified({ url, checksums }: Release, http: Http): Promise<Buffer> {
  const file = basename(url);
  const published = digestIn((await fetchBytes(checksums, http)).toString(), file);
  if (published === undefined) throw new Error(`${checksums} has no checksum for ${file}`);
  const bytes = await fetchBytes(url, http);
  if (sha256(bytes) !== published) throw new Error(`${url} does not match its published checksum`);
  return bytes;
}

function digestIn(list: string, file: string): string | undefined {
  const rows = list
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+\*?/));
  const row = rows.find(([, name]) => (name === undefined ? rows.length === 1 : basename(name) === file));
  return row?.[0]?.toLowerCase() || undefined;
}

function fetchBytes(url: string, http: Http): Promise<Buffer> {
  const attempt = async (): Promise<Buffer> => {
    const response = await http.fetch(url, {}, { timeoutMs: 600_000 }).catch((error: unknown) => {
      throw new Error(`cannot fetch ${url}: ${messageOf(error)}`);
    });
    if (response.ok) return Buffer.from(await response.arrayBuffer());
    const message = `${url} answered ${response.status}`;
    throw response.status >= 500 || response.status === 429 ? new Error(message) : new AbortError(message);
  };
  return pRetry(attempt, { retries: 2, minTimeout: 500 });
}
