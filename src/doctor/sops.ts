import { count } from '../collections.ts';
import type { Desired, EncryptedFile } from '../fleet/desired-set.ts';
import type { Sops } from '../secrets/sops.ts';
import { failedOr, ok, skipped, type Check } from './check.ts';

export async function encryptedFilesOf({ set, content }: Desired): Promise<EncryptedFile[]> {
  const files = await Promise.all([
    ...set.configs
      .filter(({ encrypted }) => encrypted)
      .map(async (config) => (await content.config(config)).encrypted),
    ...set.releases
      .filter(({ encrypted }) => encrypted)
      .map(async (release) =>
        (await content.release(release)).files.flatMap((file) =>
          'encrypted' in file ? [file.encrypted] : [],
        ),
      ),
  ]);
  return files.flat();
}

/** The program, and if it runs, whether a key is at hand for each file. */
export async function checkSops(
  files: readonly EncryptedFile[],
  sops: Sops,
  signal: AbortSignal,
): Promise<Check[]> {
  const found =
    files.length > 0
      ? await sops.version().then(ok, failedOr('Install sops.'))
      : skipped('no file that was checked is encrypted');
  const program: Check = { type: 'program', subject: 'sops', ...found };
  if (program.status !== 'ok') return [program];

  const tried = files.map((file) =>
    sops.decrypt(file, signal).then(
      () => [],
      (error: unknown): Check[] => [
        { type: 'sops', subject: file.path, ...failedOr('Run sops --decrypt on it to see why.')(error) },
      ],
    ),
  );
  const failures = (await Promise.all(tried)).flat();
  const opened = files.length - failures.length;
  const keys: Check[] =
    opened > 0 ? [{ type: 'sops', subject: 'keys', ...ok(`${count(opened, 'file')} decrypted`) }] : [];
  return [program, ...keys, ...failures];
}
