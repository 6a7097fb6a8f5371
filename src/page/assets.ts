import { join } from 'node:path';

import { buildSync } from 'esbuild';

import { lazy } from '../collections.ts';

export interface Assets {
  readonly script: string;
  readonly style: string;
}

/** What `browser/` compiles to. The build puts the result in place of this file, so no bundle has esbuild. */
export const pageAssets: () => Assets = lazy(() => {
  const compile = (entry: string): string =>
    buildSync({
      entryPoints: [join(import.meta.dirname, 'browser', entry)],
      bundle: true,
      minify: true,
      write: false,
      target: 'es2022',
    })
      .outputFiles.map(({ text }) => text)
      .join('');
  return { script: compile('main.tsx'), style: compile('style.css') };
});
