import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

import pLimit from 'p-limit';

import { inMiB, LIMITS } from '../fleet/limits.ts';
import { chartError } from './chart-error.ts';

/** Files in memory, by relative path. Every path has passed `checkPath`. */
export type ChartFiles = ReadonlyMap<string, Uint8Array>;

/** Files open at once, for one folder. */
export const OPEN_FILES = 8;

/** Refuses a path that could leave its folder on any platform. */
export function checkPath(path: string, subject: string): void {
  if (/^[/\\]|^[a-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)|\0|^$/i.test(path)) {
    throw chartError(
      `${subject} holds the path ${JSON.stringify(path)}, which leaves the chart`,
      'Do not use this chart until its publisher has packaged it again.',
    );
  }
}

export function under(folder: string, files: ChartFiles): [string, Uint8Array][] {
  return [...files].map(([path, bytes]) => [`${folder}/${path}`, bytes]);
}

/** Settles only when no write is left running, so the caller may remove the folder after a failure. */
export async function writeFiles(folder: string, files: ChartFiles): Promise<void> {
  const folders = new Set([...files.keys()].map((path) => dirname(join(folder, path))));
  for (const path of folders) await mkdir(path, { recursive: true });
  const limit = pLimit(OPEN_FILES);
  const writes = [...files].map(([path, bytes]) =>
    limit(() => writeFile(join(folder, path), bytes, { flag: 'wx' })),
  );
  await Promise.allSettled(writes);
  await Promise.all(writes);
}

/** What one chart may still unpack. Its subcharts draw on the same allowance, so nesting gains nothing. */
export class Allowance {
  readonly subject: string;
  #bytes: number = LIMITS.unpackedBytes;
  #files: number = LIMITS.folderFiles;

  constructor(subject: string) {
    this.subject = subject;
  }

  get bytes(): number {
    return this.#bytes;
  }

  takeBytes(amount: number): void {
    this.#bytes -= amount;
    if (this.#bytes < 0) this.#refuse(inMiB(LIMITS.unpackedBytes));
  }

  takeFile(): void {
    if (--this.#files < 0) this.#refuse(`${LIMITS.folderFiles} files`);
  }

  #refuse(limit: string): never {
    throw chartError(
      `${this.subject} unpacks to more than the limit of ${limit}, subcharts included`,
      'Leave out what the chart does not need, with .helmignore.',
    );
  }
}
