import { spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Makes a Go program spend memory to save CPU, which is what a test run is short of. */
export const THRIFTY_GO = { GOGC: '300' };
/** Undoes that, for a program that is being measured. */
export const GO_DEFAULTS = { GOGC: '' };

export interface Daemon {
  /** Names the log file, and the program in errors. */
  name: string;
  program: string;
  args: string[];
  /** The whole environment, besides PATH and HOME: the user's settings and proxies are not inherited. */
  env?: Record<string, string>;
  /** Polled with the output so far until it is true. Throwing means "not yet". */
  ready(output: string): boolean | Promise<boolean>;
}

/** A temporary directory and the programs that run in it. Neither outlives this process, however it ends. */
export interface Sandbox {
  directory: string;
  /** Resolves once the program is ready. Rejects, quoting its output, if it exits or takes too long. */
  start(daemon: Daemon): Promise<{ stop(): Promise<void> }>;
  /** Kills the programs and removes the directory. May be called again. */
  close(): Promise<void>;
}

const START_TIMEOUT_MS = 90_000;

const RUN_UNTIL_RELEASED = `
exec 3<&0
"$@" </dev/null 3<&- &
child=$!
(read -r _ <&3; kill -9 "$child") >/dev/null 2>&1 &
watcher=$!
wait "$child"
kill "$watcher" 2>/dev/null
wait`;

// When the parent dies, the programs are killed at the same moment, and may still be writing.
const REMOVE_WHEN_RELEASED = `
read -r closed || sleep 1
rm -rf "$1"`;

export function createSandbox(): Sandbox {
  const directory = mkdtempSync(join(tmpdir(), 'fermata-testbed-'));
  const janitor = tether(REMOVE_WHEN_RELEASED, [directory], 'ignore');
  const started: Tether[] = [];
  let closing: Promise<void> | undefined;

  return {
    directory,
    async start(daemon) {
      if (closing) throw new Error(`Cannot start ${daemon.name}: the testbed was stopped.`);
      const logPath = join(directory, `${daemon.name}.log`);
      const log = openSync(logPath, 'w');
      const env = { HOME: directory, ...THRIFTY_GO, ...daemon.env };
      const child = tether(RUN_UNTIL_RELEASED, [daemon.program, ...daemon.args], log, env);
      closeSync(log);
      started.push(child);
      try {
        await waitUntilReady(daemon, child, logPath);
      } catch (error) {
        await child.release();
        throw error;
      }
      return { stop: child.release };
    },
    close: () => (closing ??= Promise.all(started.map((child) => child.release())).then(janitor.release)),
  };
}

interface Tether {
  hasExited(): boolean;
  release(): Promise<void>;
}

/**
 * Runs a script whose input is a pipe from this process. The system closes the pipe even on SIGKILL,
 * so no signal handler is needed. The script has its own process group, or Ctrl-C would end it
 * before it had cleaned up.
 */
function tether(script: string, args: string[], output: number | 'ignore', env = {}): Tether {
  const shell = spawn('/bin/sh', ['-c', script, 'fermata-testbed', ...args], {
    detached: true,
    stdio: ['pipe', output, output],
    env: { PATH: process.env.PATH, ...env },
  });
  let hasExited = false;
  const exit = new Promise((resolve) => shell.on('exit', resolve).on('error', resolve)).then(() => {
    hasExited = true;
  });
  // Writing to a script that has already ended is no failure.
  shell.stdin?.on('error', () => undefined);
  return {
    hasExited: () => hasExited,
    release() {
      if (shell.stdin?.writable) shell.stdin.end('\n');
      return exit;
    },
  };
}

async function waitUntilReady(daemon: Daemon, child: Tether, logPath: string): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  const output = () => readFileSync(logPath, 'utf8');
  const isReady = async () => daemon.ready(output());
  while (!(await isReady().catch(() => false))) {
    if (child.hasExited() || Date.now() > deadline) {
      const what = child.hasExited() ? 'exited while starting' : `was not ready in ${START_TIMEOUT_MS} ms`;
      throw new Error(`${daemon.name} ${what}:\n${output().split('\n').slice(-20).join('\n')}`);
    }
    await sleep(50);
  }
}
