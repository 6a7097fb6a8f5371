import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createSopsKey } from '../../testbed/sops.ts';
import type { World } from './world.ts';

/** Gives a world an age key, and returns a function that encrypts YAML for it with the real sops. */
export async function withSops(w: World) {
  const { key, encrypt } = await createSopsKey();
  w.env.SOPS_AGE_KEY_FILE = join(w.directory, 'age.key');
  await writeFile(w.env.SOPS_AGE_KEY_FILE, key);
  return encrypt;
}
