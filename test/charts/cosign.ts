import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { ensureTools } from '../testbed/tools.ts';
import { temporaryFolder } from './harness.ts';

/** A key pair of the real cosign. It asks no signing service or log. */
export async function createSigner() {
  const [{ cosign }, HOME] = [await ensureTools(['cosign']), temporaryFolder()];
  const run = (...args: string[]) =>
    execa(cosign, args, { cwd: HOME, env: { HOME, COSIGN_PASSWORD: '' }, extendEnv: false, stdin: 'ignore' });
  await run('generate-key-pair');
  const offline = ['--yes', '--key=cosign.key', '--use-signing-config=false', '--tlog-upload=false'];
  return {
    key: await readFile(join(HOME, 'cosign.pub'), 'utf8'),
    /** `reference` is `oci://HOST/PATH/NAME:TAG`. */
    sign: (reference: string, ...flags: string[]) =>
      run('sign', ...offline, ...flags, reference.replace('oci://', '')),
    attest: (reference: string) =>
      run('attest', ...offline, '--predicate=cosign.pub', reference.replace('oci://', '')),
  };
}
