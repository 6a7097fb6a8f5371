import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';

import { someOf, sortedSet } from '../../collections.ts';
import { FermataError, messageOf } from '../../errors.ts';
import { schemaFiles } from '../../fleet/json-schema.ts';
import { isFolder } from '../../git/layout.ts';
import { Kubeconfigs } from '../../kube/kubeconfig.ts';
import { EXIT, printResult, type ExitCode, type Host, type Output } from '../console.ts';
import { fleetNameFor, starterFiles } from '../starter-files.ts';

export interface InitOptions {
  readonly context?: string;
  readonly output: Output;
}

export async function init(directory: string, options: InitOptions, host: Host): Promise<ExitCode> {
  const root = resolve(directory);
  const fleet = fleetNameFor(root);
  const schemas = Object.entries(schemaFiles()).map(([name, text]) => [`schemas/${name}`, text] as const);
  // The current context may be production, so it is never taken unasked.
  const context = options.context ?? 'dev';
  const files = [...Object.entries(starterFiles(fleet, context)), ...schemas];

  const taken = sortedSet(files.flatMap(([path]) => obstacleTo(root, path) ?? []));
  if (taken.length > 0) {
    throw new FermataError('usage', `${directory} already has ${someOf(taken)}`, {
      hint: 'Nothing was written. Name another folder.',
    });
  }
  try {
    for (const [path, text] of files) {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await writeFile(join(root, path), text, { flag: 'wx' });
    }
  } catch (cause) {
    throw new FermataError('usage', `cannot write to ${directory}: ${messageOf(cause)}`, {
      hint: 'Name another folder.',
      cause,
    });
  }

  const isKnown =
    options.context !== undefined || Kubeconfigs.fromEnvironment(host.env).contexts.includes(context);
  printResult(
    host,
    options.output,
    { directory: root, fleet, files: files.map(([path]) => path) },
    (paint) => [
      paint('plain', `Wrote the fleet ${fleet} to ${root}. Next, in that folder:`),
      '',
      ...(isKnown ? [] : ['  # name your kubeconfig context in clusters/dev.yaml']),
      '  git init && git add . && git commit -m "Start the fleet"',
      '  fermata doctor',
      '  fermata plan --live',
      '  fermata apply',
    ],
  );
  return EXIT.done;
}

/** What stands in the way of a new file: one of its name, or a file where it needs a folder. */
function obstacleTo(root: string, path: string): string | undefined {
  if (existsSync(join(root, path))) return path;
  const parent = dirname(path);
  return parent === '.' || isFolder(join(root, parent)) ? undefined : obstacleTo(root, parent);
}
