import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';

import type { Metafile } from 'esbuild';
import * as z from 'zod';

const manifest = z.object({
  name: z.string(),
  version: z.string(),
  license: z.string().default('see its source'),
});

/** The licence of each package whose code is in a bundle, which those licences ask to be passed on. */
export async function licencesOf({ outputs }: Metafile): Promise<string> {
  const bundled = Object.values(outputs).flatMap(({ inputs }) => Object.keys(inputs));
  // The page's script is compiled apart, and is text by the time that it is bundled.
  bundled.push('node_modules/preact');
  const folders = new Set(bundled.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = await Promise.all(
    [...folders].sort().map(async (folder) => {
      const { name, version, license } = manifest.parse(
        JSON.parse(await readFile(join(folder, 'package.json'), 'utf8')),
      );
      const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice)(\W(?!js)|$)/i.test(file));
      const texts = await Promise.all(files.map((file) => readFile(join(folder, file), 'utf8')));
      return [`${name} ${version} (${license})`, ...texts].join('\n\n');
    }),
  );
  return notices.join(`\n${'-'.repeat(80)}\n\n`);
}
