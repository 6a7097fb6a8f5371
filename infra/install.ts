import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { bundleCommand } from '../scripts/bundle-command.ts';
import { explain } from '../src/errors.ts';
import { installPrograms } from './programs.ts';

// For the image and the action: fills a new folder, whose `bin/` then has fermata, helm, sops and kustomize.

const [folder = 'fermata'] = process.argv.slice(2);
const architecture = process.arch === 'arm64' ? 'arm64' : 'amd64';
// Its own, since a program that another job has left on the machine would not be verified again.
const cacheDir = await mkdtemp(join(tmpdir(), 'fermata-programs-'));
try {
  await mkdir(join(folder, 'bin'), { recursive: true });
  await bundleCommand(folder);
  await writeFile(join(folder, 'package.json'), '{"type": "module"}\n');
  await symlink('../fermata.js', join(folder, 'bin/fermata'));
  await installPrograms(join(folder, 'bin'), { env: process.env, architecture, cacheDir });
} catch (error) {
  console.error(explain(error));
  process.exitCode = 1;
} finally {
  await rm(cacheDir, { recursive: true, force: true });
}
