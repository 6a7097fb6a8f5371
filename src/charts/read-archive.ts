import { posix } from 'node:path';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';

import type { ReadEntry } from 'tar';

import { hasCode, messageOf, systemCode, type FermataError } from '../errors.ts';
import { inMiB, LIMITS } from '../fleet/limits.ts';
import { chartError } from './chart-error.ts';
import { checkPath, type Allowance, type ChartFiles } from './chart-files.ts';

const PLAIN_FILES: readonly string[] = ['File', 'OldFile', 'ContiguousFile'];

/** The files of a `.tgz`, without their top folder. Nothing touches the disk. */
export async function readArchive(archive: Uint8Array, allowance: Allowance): Promise<ChartFiles> {
  const { subject } = allowance;
  if (archive.length > LIMITS.archiveBytes) {
    throw chartError(
      `${subject} is ${inMiB(archive.length)}, over the limit of ${inMiB(LIMITS.archiveBytes)}`,
      'Leave out what the chart does not need, with .helmignore.',
    );
  }
  if (!isGzip(archive)) throw notAChart(subject, 'it is not a .tgz file');
  try {
    const tar = await inflate(archive, allowance);
    // The parser would inflate a second layer by itself, without a bound.
    if (isGzip(tar)) throw notAChart(subject, 'it is compressed twice');
    const files = await readTar(tar, allowance);
    if (!files.has('Chart.yaml')) throw notAChart(subject, 'it has no Chart.yaml in its top folder');
    return files;
  } catch (error) {
    throw hasCode(error, 'chart') ? error : notAChart(subject, messageOf(error));
  }
}

function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** Stops as soon as the output passes the allowance. */
async function inflate(archive: Uint8Array, allowance: Allowance): Promise<Buffer> {
  try {
    const tar = await promisify(gunzip)(archive, { maxOutputLength: allowance.bytes + 1 });
    allowance.takeBytes(tar.length);
    return tar;
  } catch (error) {
    if (systemCode(error) === 'ERR_BUFFER_TOO_LARGE') allowance.takeBytes(Infinity);
    throw error;
  }
}

/** The parser works synchronously on a buffer, so whatever a listener throws comes out of `end`. */
async function readTar(tar: Buffer, allowance: Allowance): Promise<ChartFiles> {
  const { Parser } = await import('tar');
  const files = new Map<string, Uint8Array>();
  const read = (entry: ReadEntry): void => {
    allowance.takeFile();
    checkPath(entry.path, allowance.subject);
    if (entry.type === 'Directory') {
      entry.resume();
      return;
    }
    if (!PLAIN_FILES.includes(entry.type)) {
      throw chartError(
        `${allowance.subject} holds ${JSON.stringify(entry.path)}, which is a link or a device`,
        'Package it with helm package, which stores plain files only.',
      );
    }
    // Helm takes a backslash for a separator too.
    const path = posix.join(...entry.path.split(/[/\\]/).slice(1));
    const chunks: Buffer[] = [];
    entry.on('end', () => files.set(path, Buffer.concat(chunks))).on('data', (chunk) => chunks.push(chunk));
  };
  const parser = new Parser({ strict: true, brotli: false, zstd: false, onReadEntry: read });
  parser.on('ignoredEntry', read);
  parser.end(tar);
  return files;
}

function notAChart(subject: string, reason: string): FermataError {
  return chartError(
    `${subject} is not a chart archive: ${reason}`,
    'Check the address, or have the chart packaged again with helm package.',
  );
}
