import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';

import { build } from 'esbuild';

import { BUNDLING } from './bundling.ts';
import { licencesOf } from './licences.ts';

/** Writes `fermata.js`, and under `lib/` what it loads and the licences of that. */
export async function bundleCommand(outdir: string): Promise<void> {
  const { metafile } = await build({
    ...BUNDLING,
    entryPoints: { fermata: 'src/cli/main.ts' },
    outdir,
    splitting: true,
    metafile: true,
    chunkNames: 'lib/[name]-[hash]',
  });
  await writeFile(join(outdir, 'lib/LICENSES.txt'), await licencesOf(metafile));
}
