import { chmod, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { extract } from 'tar';
import { fetchVerified, type Release } from '../../../infra/fetch-verified.ts';
import { sha256 } from '../../../src/json.ts';
import type { Source } from './tool.ts';

/** A maker's own release. Nothing is written before it has matched its published checksum. */
export function download(release: Release): Source {
  const { url, member } = release;
  const file = basename(url);
  const program = member ?? file;
  return {
    description: url,
    key: `download-${file}-${sha256(url).slice(0, 8)}`,
    program,
    async install(directory) {
      // Loading undici changes the process's own `fetch`, so only a download does it.
      const { Http } = await import('../../../src/http/http.ts');
      const bytes = await fetchVerified(release, new Http(process.env));
      const path = join(directory, file);
      await writeFile(path, bytes);
      if (member) {
        if (file.endsWith('.zip')) await execa('unzip', ['-q', path, member, '-d', directory]);
        else await extract({ file: path, cwd: directory, preserveOwner: false }, [member]);
        await rm(path);
      }
      await chmod(join(directory, program), 0o755);
    },
  };
}
