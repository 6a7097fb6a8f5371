import { existsSync, lstatSync, readdirSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';

import { FermataError, messageOf } from '../../errors.ts';
import type { Copies } from '../model.ts';

export function requireFree(out: string): void {
  const found = lstatSync(out, { throwIfNoEntry: false });
  const isEmpty = found?.isDirectory() === true && readdirSync(out).length === 0;
  if (!found || (isEmpty && resolve(out) !== process.cwd())) return;
  throw new FermataError(
    'usage',
    isEmpty ? `${out} is the current folder, which cannot be replaced` : `${out} exists already`,
    {
      hint: 'Nothing was written. Give --out a new folder.',
    },
  );
}

/** The folder appears whole, or not at all. A rename never replaces one that has anything in it. */
export async function save(out: string, files: Copies, signal: AbortSignal): Promise<void> {
  const target = resolve(out);
  let scratch: string | undefined;
  try {
    if (!existsSync(dirname(target))) await mkdir(dirname(target), { recursive: true });
    scratch = await mkdtemp(join(dirname(target), `.${basename(target)}-`));
    for (const [path, bytes] of files) {
      signal.throwIfAborted();
      await mkdir(dirname(join(scratch, 'fleet', path)), { recursive: true });
      await writeFile(join(scratch, 'fleet', path), bytes, { flag: 'wx' });
    }
    await rename(join(scratch, 'fleet'), target);
  } catch (cause) {
    signal.throwIfAborted();
    throw new FermataError('usage', `cannot write to ${out}: ${messageOf(cause)}`, {
      hint: 'Nothing was written. Name another folder.',
      cause,
    });
  } finally {
    if (scratch !== undefined) await rm(scratch, { recursive: true, force: true });
  }
}
