import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

import { count } from '../../collections.ts';
import { LOCK_FILE, writeLockFile } from '../../fleet/lock-file.ts';
import { table, type Row } from '../../report/terminal.ts';
import { findPins, type PinChange } from '../../sources/find-pins.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import { requireWorkingTree, usingRepository, type FleetOptions } from '../fleet-options.ts';
import { toolsFor } from '../tools.ts';

export interface LockOptions extends Pick<FleetOptions, 'repo' | 'path' | 'output'> {
  readonly update?: true | readonly string[];
}

const TONES = { added: 'good', moved: 'warn', dropped: 'dim', failed: 'bad' } as const;

/** Writes the working tree's lock file, for a person to commit. */
export function lock(options: LockOptions, host: Host): Promise<ExitCode> {
  return usingRepository(options, host, async (repository) => {
    const { tree, root } = await requireWorkingTree(repository, `lock writes ${LOCK_FILE}`);
    const { pins, changes, had } = await findPins(
      tree,
      options.update ?? [],
      toolsFor(host.env),
      host.signal,
    );

    const path = join(root, LOCK_FILE);
    const text = writeLockFile(pins);
    const changed = had ? text !== (await readFile(path, 'utf8')).replaceAll('\r\n', '\n') : pins.length > 0;
    if (changed) await writeFile(path, text);

    const failures = changes.filter(({ change }) => change === 'failed').length;
    const state = `${LOCK_FILE} ${changed ? 'now has' : 'stays as it is, with'} ${count(pins.length, 'pin')}.`;
    const verdict =
      failures > 0
        ? `${count(failures, 'source')} could not be pinned. ${state}`
        : changed
          ? `${state} Commit it.`
          : had
            ? state
            : 'Nothing needs a pin.';
    printResult(host, options.output, { changed, pins, changes }, (paint) => [
      ...table(changes.map(rowOf), paint),
      verdict,
    ]);
    return failures > 0 ? EXIT.trouble : EXIT.done;
  });
}

function rowOf({ change, source, from, to, reason }: PinChange): Row {
  const values = [from, to].flatMap((value) => value?.replace(/([0-9a-f]{7})[0-9a-f]{33,}$/, '$1') ?? []);
  return {
    cells: [[TONES[change], change], source, values.join(' → ')],
    details: reason ? [['plain', reason]] : [],
  };
}
