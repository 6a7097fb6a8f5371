import { createLogUpdate } from 'log-update';
import pLimit from 'p-limit';

import type { PluginConsole } from '../kube/exec-plugins.ts';
import { printable } from '../report/terminal.ts';
import type { Host } from './console.ts';

/** Standard error, which live progress shares with credential plugins. Progress makes way for them. */
export class Screen implements PluginConsole {
  readonly lendTerminal: PluginConsole['lendTerminal'];
  readonly signal: AbortSignal;
  readonly #stream: NodeJS.WriteStream;
  readonly #live: ReturnType<typeof createLogUpdate>;
  readonly #borrowers = pLimit(1);
  #isShowing = false;

  constructor({ stderr, isInteractive, signal }: Host) {
    this.signal = signal;
    this.#stream = stderr;
    // The cursor stays, for a plugin's prompt and for a process that is killed.
    this.#live = createLogUpdate(stderr, { showCursor: true });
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

  /** Lines that replace the last ones. */
  show(lines: readonly string[]): void {
    if (this.#borrowers.activeCount > 0) return;
    this.#live(lines.join('\n'));
    this.#isShowing = true;
  }

  clear(): void {
    if (this.#isShowing) this.#live.clear();
    this.#isShowing = false;
  }
}
