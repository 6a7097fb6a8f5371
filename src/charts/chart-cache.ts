import {
  chmod,
  mkdir,
  mkdtemp,
  readdir,
  readFile,
  rename,
  rm,
  stat,
  utimes,
  writeFile,
} from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';

import pLimit from 'p-limit';
import * as z from 'zod';

import { messageOf, systemCode } from '../errors.ts';
import { digestOf, sha256 } from '../json.ts';
import { chartError } from './chart-error.ts';
import { OPEN_FILES, writeFiles, type ChartFiles } from './chart-files.ts';

// charts/v1/
//   entries/DIGEST/   Never changed. Named by the digest of its files, so damage shows. Its mtime is its last use.
//   names/HASH        The digest of the entry that a chart's identity stands for.
//   scratch/          Where both are written before they are renamed into place. No process needs a lock.

const IN_USE_MS = 30 * 60_000;
const entryDigest = z.string().regex(/^[0-9a-f]{64}$/);

/** Folders on disk, found by the identity of a chart, a source or a build. Any number of processes may share them. */
export class ChartCache {
  readonly #cacheDir: string;
  readonly #root: string;
  readonly #entries: string;
  readonly #names: string;
  readonly #scratch: string;

  constructor(cacheDir: string) {
    this.#cacheDir = cacheDir;
    this.#root = resolve(cacheDir, 'charts', 'v1');
    this.#entries = join(this.#root, 'entries');
    this.#names = join(this.#root, 'names');
    this.#scratch = join(this.#root, 'scratch');
  }

  /** The folder of an entry, which is made unless it is there and intact. */
  async obtain(identity: string, make: () => Promise<ChartFiles>): Promise<string> {
    const cached = await this.#onDisk(() => this.#find(identity));
    if (cached !== undefined) return cached;
    const files = await make();
    return this.#store(identity, files);
  }

  async #find(identity: string): Promise<string | undefined> {
    const digest = await this.#readName(sha256(identity));
    return digest !== undefined && (await this.#claim(digest)) ? join(this.#entries, digest) : undefined;
  }

  /** It takes the place of a damaged entry. */
  async #store(identity: string, files: ChartFiles): Promise<string> {
    return this.withScratch(async (scratch) => {
      const [draft, name] = [join(scratch, 'entry'), join(scratch, 'name')];
      await writeFiles(draft, files);
      const digest = await digestOfFolder(draft);
      const entry = join(this.#entries, digest);
      const publish = (): Promise<boolean> =>
        rename(draft, entry).then(() => true, ifCode(['ENOTEMPTY', 'EEXIST'], false));
      if (!(await publish()) && !(await this.#claim(digest))) {
        await this.#discard(entry);
        // If this fails too, another process has just put the same files there.
        await publish();
      }
      await writeFile(name, digest);
      await rename(name, join(this.#names, sha256(identity)));
      return entry;
    });
  }

  /** Lends an empty folder on the cache's file system. */
  withScratch<T>(use: (folder: string) => Promise<T>): Promise<T> {
    return this.#onDisk(() => this.#withScratch(use));
  }

  /** Gives an error of the file system its context. */
  async #onDisk<T>(action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      if (!/^E[A-Z]+$/.test(systemCode(error) ?? '')) throw error;
      throw chartError(
        `Cannot use the chart cache in ${this.#cacheDir}: ${messageOf(error)}`,
        'Set FERMATA_CACHE_DIR to a writable folder with free space.',
        error,
      );
    }
  }

  async #withScratch<T>(use: (folder: string) => Promise<T>): Promise<T> {
    for (const folder of [this.#entries, this.#names, this.#scratch]) {
      await mkdir(folder, { recursive: true, mode: 0o700 });
    }
    await chmod(this.#root, 0o700);
    const folder = await mkdtemp(join(this.#scratch, 'work-'));
    try {
      return await use(folder);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  async trim(maxBytes: number, idle: boolean): Promise<void> {
    const isRecent = async (path: string): Promise<boolean> => Date.now() - (await lastUse(path)) < IN_USE_MS;
    const entries = [];
    for (const name of await namesIn(this.#entries)) {
      const path = join(this.#entries, name);
      entries.push({ path, used: await lastUse(path), bytes: await sizeOf(path) });
    }
    let total = entries.reduce((sum, { bytes }) => sum + bytes, 0);
    for (const { path, bytes } of entries.sort((left, right) => left.used - right.used)) {
      if (total <= maxBytes) break;
      if (!idle && (await isRecent(path))) continue;
      await this.#discard(path);
      total -= bytes;
    }

    for (const name of await namesIn(this.#names)) {
      const digest = await this.#readName(name);
      const isLive = digest !== undefined && (await lastUse(join(this.#entries, digest))) > 0;
      if (!isLive) await rm(join(this.#names, name), { force: true });
    }
    // What killed processes left behind.
    for (const name of await namesIn(this.#scratch)) {
      const path = join(this.#scratch, name);
      if (idle || !(await isRecent(path))) await rm(path, { recursive: true, force: true });
    }
  }

  async #readName(name: string): Promise<string | undefined> {
    return entryDigest.safeParse(await readFile(join(this.#names, name), 'utf8').catch(ifMissing(''))).data;
  }

  /** Marks an entry as used, before checking it, so that no `trim` takes it in between. */
  async #claim(digest: string): Promise<boolean> {
    const [entry, now] = [join(this.#entries, digest), new Date()];
    return utimes(entry, now, now)
      .then(async () => (await digestOfFolder(entry)) === digest)
      .catch(ifMissing(false));
  }

  /** Moves it away first, so that nobody sees half an entry. */
  async #discard(entry: string): Promise<void> {
    await this.withScratch((scratch) => rename(entry, join(scratch, 'entry')).catch(ifMissing(undefined)));
  }
}

async function filesIn(folder: string): Promise<string[]> {
  const found = await readdir(folder, { recursive: true, withFileTypes: true });
  return found.filter((item) => item.isFile()).map((item) => join(item.parentPath, item.name));
}

async function digestOfFolder(folder: string): Promise<string> {
  const paths = (await filesIn(folder)).sort();
  return digestOf(
    await pLimit(OPEN_FILES).map(paths, async (path) => [
      relative(folder, path),
      sha256(await readFile(path)),
    ]),
  );
}

function sizeOf(folder: string): Promise<number> {
  return filesIn(folder)
    .then((paths) => Promise.all(paths.map((path) => stat(path))))
    .then((files) => files.reduce((sum, { size }) => sum + size, 0), ifMissing(0));
}

function lastUse(path: string): Promise<number> {
  return stat(path).then(({ mtimeMs }) => mtimeMs, ifMissing(0));
}

function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch(ifMissing([]));
}

/** Another process may remove anything at any time. */
function ifMissing<T>(fallback: T): (error: unknown) => T {
  return ifCode(['ENOENT'], fallback);
}

function ifCode<T>(codes: readonly string[], fallback: T): (error: unknown) => T {
  return (error) => {
    if (codes.includes(systemCode(error) ?? '')) return fallback;
    throw error;
  };
}
