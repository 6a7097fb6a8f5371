import { count } from '../collections.ts';
import { mayBeEncrypted, type EncryptedFile } from '../fleet/desired-set.ts';
import type { SealedFile } from '../fleet/recipe.ts';
import { orNone, type Side } from '../preview/side.ts';
import type { Sops } from '../secrets/sops.ts';
import { failedOr, ok, skipped, type Check } from './check.ts';

export async function encryptedFilesOf(side: Side): Promise<(EncryptedFile | SealedFile)[]> {
  const { set, content } = side.desired;
  const files = await Promise.all([
    ...set.configs
      .filter(mayBeEncrypted)
      .map((config) =>
        side.contentOf(config).then(({ encrypted, sealed = [] }) => [...encrypted, ...sealed], orNone),
      ),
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
  files: readonly (EncryptedFile | SealedFile)[],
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
    ('use' in file && file.use !== 'manifests'
      ? sops.decryptData(file, signal)
      : sops.decrypt(file, signal)
    ).then(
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
