import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { readdir, rm, stat } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';

import { systemCode } from '../../errors.ts';
import type { Listed, Store, Stored } from '../../hub/ports.ts';
import { sha256 } from '../../json.ts';

/** A store in a folder that one process uses. Its compare-and-swap is atomic because it is synchronous. */
export class FolderStore implements Store {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- a failure must reject, not throw
  async get(key: string): Promise<Stored | undefined> {
    return this.#read(key);
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- nothing may come between the check and the write
  async put(key: string, body: Uint8Array, expected?: string | null): Promise<boolean> {
    if (expected !== undefined && (this.#read(key)?.version ?? null) !== expected) return false;
    const path = join(this.#root, key);
    const draft = join(this.#root, `.${randomUUID()}`);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, body);
    renameSync(draft, path);
    return true;
  }

  async list(prefix: string): Promise<Listed[]> {
    const entries = await readdir(join(this.#root, prefix), { recursive: true, withFileTypes: true }).catch(
      absent,
    );
    const paths = (entries ?? [])
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name));
    const found = await Promise.all(
      paths.map(async (path) => ({ path, stats: await stat(path).catch(absent) })),
    );
    return found.flatMap(({ path, stats }) =>
      stats
        ? [
            {
              key: relative(this.#root, path),
              modified: stats.mtimeMs,
              tag: [stats.ino, stats.mtimeMs, stats.size].join(),
            },
          ]
        : [],
    );
  }

  delete(key: string): Promise<void> {
    return rm(join(this.#root, key), { force: true });
  }

  #read(key: string): Stored | undefined {
    try {
      const body = readFileSync(join(this.#root, key));
      return { body, version: sha256(body) };
    } catch (error) {
      absent(error);
      return undefined;
    }
  }
}

function absent(error: unknown): undefined {
  if (systemCode(error) !== 'ENOENT') throw error;
  return undefined;
}
