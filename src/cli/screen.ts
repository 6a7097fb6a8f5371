import pLimit from 'p-limit';

import type { PluginConsole } from '../kube/exec-plugins.ts';
import { printable } from '../report/terminal.ts';
import type { Host } from './console.ts';

/** Standard error, which live progress shares with credential plugins. Progress makes way for them. */
export class Screen implements PluginConsole {
  readonly lendTerminal: PluginConsole['lendTerminal'];
  readonly signal: AbortSignal;
  readonly #stream: NodeJS.WriteStream;
  readonly #borrowers = pLimit(1);
  #showing: { clear(): void } | undefined;

  constructor({ stderr, isInteractive, signal }: Host) {
    this.signal = signal;
    this.#stream = stderr;
    const lend: PluginConsole['lendTerminal'] = (run) =>
      this.#borrowers(() => {
        signal.throwIfAborted();
        this.clear();
        return run();
      });
    this.lendTerminal = isInteractive ? lend : undefined;
  }

  /** A line that stays. */
  print(line: string): void {
    this.clear();
    this.#stream.write(`${printable(line)}\n`);
  }

  /** Gives a function that shows lines in place of the last ones. Its library is slow to load, so only a terminal does. */
  async live(): Promise<(lines: readonly string[]) => void> {
    const { createLogUpdate } = await import('log-update');
    // The cursor stays, for a plugin's prompt and for a process that is killed.
    const update = createLogUpdate(this.#stream, { showCursor: true });
    return (lines) => {
      if (this.#borrowers.activeCount > 0) return;
      update(lines.join('\n'));
      this.#showing = update;
    };
  }

  clear(): void {
    this.#showing?.clear();
    this.#showing = undefined;
  }
}
