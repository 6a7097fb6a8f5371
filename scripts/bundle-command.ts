import { writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';

import { build, type Plugin } from 'esbuild';

import { BUNDLING } from './bundling.ts';
import { licencesOf } from './licences.ts';

const CORE = resolve('src/cli/commands/apply.ts');

/**
 * esbuild makes a file for each set of lazy imports that share some code, and Node takes a millisecond or two to load
 * one. If each of those imports takes all that a pass needs, that stays in one piece.
 */
const coreInOnePiece: Plugin = {
  name: 'core-in-one-piece',
  setup(build) {
    build.onResolve({ filter: /^\..*\.ts$/ }, ({ kind, path, resolveDir }) =>
      kind === 'dynamic-import' ? { path: resolve(resolveDir, path), namespace: 'lazy' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: `import ${JSON.stringify(CORE)}; export * from ${JSON.stringify(path)};`,
      resolveDir: '.',
    }));
  },
};

/** Writes `fermata.js`, and under `lib/` what it loads and the licences of that. */
export async function bundleCommand(outdir: string): Promise<void> {
  const { metafile } = await build({
    ...BUNDLING,
    plugins: [...(BUNDLING.plugins ?? []), coreInOnePiece],
    entryPoints: { fermata: 'src/cli/main.ts' },
    outdir,
    splitting: true,
    metafile: true,
    chunkNames: 'lib/[name]-[hash]',
  });
  await writeFile(join(outdir, 'lib/LICENSES.txt'), await licencesOf(metafile));
}
