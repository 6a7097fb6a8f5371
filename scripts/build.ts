import { rm } from 'node:fs/promises';

import { build } from 'esbuild';

import { bundleCommand } from './bundle-command.ts';
import { BUNDLING } from './bundling.ts';

/** Tests build into a folder of their own. */
const [outdir = 'dist'] = process.argv.slice(2);

await rm(outdir, { recursive: true, force: true });
await Promise.all([
  bundleCommand(outdir),
  // Each function is one file in a folder of its own, which is what the stack deploys.
  build({
    ...BUNDLING,
    entryPoints: ['functions/*.ts'],
    outdir,
    entryNames: 'functions/[name]/index',
    outExtension: { '.js': '.mjs' },
  }),
]);
