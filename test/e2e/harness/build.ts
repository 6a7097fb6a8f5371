import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { execa } from 'execa';
import type { TestProject } from 'vitest/node';

declare module 'vitest' {
  interface ProvidedContext {
    /** The folder that holds what `npm run build` makes. */
    dist: string;
  }
}

/** End-to-end tests run the real bundles, built outside the checkout so that they can lean on nothing in it. */
export default async function setup(project: TestProject) {
  const directory = await mkdtemp(join(tmpdir(), 'fermata-build-'));
  await writeFile(join(directory, 'package.json'), '{"type": "module"}');
  await execa('tsx', ['scripts/build.ts', join(directory, 'dist')], { preferLocal: true });
  await build({ entryPoints: ['test/e2e/harness/warm-host.ts'], outdir: directory, format: 'esm' });
  project.provide('dist', join(directory, 'dist'));
  return () => rm(directory, { recursive: true, force: true });
}
