import { posix } from 'node:path';

import ignore from 'ignore';

import type { Files } from '../read/files.ts';

/** Of Flux's own list, the files that are YAML. */
const DEFAULTS =
  '.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\ncodeship-*.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml';

/** The paths that Flux has in a source, by its `ignore` and each `.sourceignore` above them. */
export async function withoutIgnored(
  files: Files,
  paths: readonly string[],
  own: string | undefined,
): Promise<string[]> {
  const kept: string[] = [];
  for (const path of paths) {
    const rules = ignore({ ignoreCase: false }).add(own === undefined ? DEFAULTS : '');
    const steps = path.split('/');
    for (const folder of steps.map((_, depth) => steps.slice(0, depth).join('/'))) {
      const file = posix.join(folder, '.sourceignore');
      if (await files.find(file))
        rules.add((await files.text(file)).split('\n').map((line) => within(folder, line)));
    }
    if (!rules.add(own ?? '').ignores(path)) kept.push(path);
  }
  return kept;
}

/** A rule of a folder's file, as one from the top. */
function within(folder: string, line: string): string {
  const [, not = '', pattern = ''] = /^(!?)([^#\s].*)/.exec(line) ?? [];
  if (folder === '' || pattern === '') return line;
  return `${not}/${posix.join(folder, /\/./.test(pattern) ? '' : '**', pattern)}`;
}
