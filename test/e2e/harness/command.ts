import { join } from 'node:path';
import { execa } from 'execa';
import { inject, onTestFinished } from 'vitest';

export interface Ran {
  code: number | undefined;
  stdout: string;
  stderr: string;
  /** Standard output, read as JSON. */
  readonly json: any;
}

export interface Running {
  pid: number;
  done: Promise<Ran>;
  /** All that it has printed so far. */
  output(): string;
  kill(signal?: NodeJS.Signals): void;
}

export type Env = Record<string, string | undefined>;

/** Starts the built command with exactly these variables. It is killed when the test ends. */
export function startFermata(args: string[], env: Env, cwd?: string, dist = inject('dist')): Running {
  const child = execa(process.execPath, [join(dist, 'fermata.js'), ...args], {
    cwd,
    env,
    extendEnv: false,
    reject: false,
    stdin: 'ignore',
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const done = child.then(({ exitCode, stdout, stderr }) => ({
    code: exitCode,
    stdout,
    stderr,
    get json() {
      if (stdout === '') throw new Error(`fermata printed no result:\n${stderr}`);
      return JSON.parse(stdout);
    },
  }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await done;
  });
  return {
    pid: child.pid ?? 0,
    done,
    output: () => output,
    kill: (signal = 'SIGKILL') => void child.kill(signal),
  };
}
