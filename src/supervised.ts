import { spawn } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import type { Readable } from 'node:stream';

import type { Environment } from './environment.ts';
import { FermataError } from './errors.ts';

export interface Supervision {
  readonly signal: AbortSignal;
  /** A folder to remove when the process ends, even if this one was killed. */
  readonly scratch?: string | undefined;
  /** A bound on its memory, where the system honours one. */
  readonly memoryMiB?: number | undefined;
  /** Lets the program open its input as the file `STDIN`. */
  readonly asPipe?: boolean;
}

const MOST_MIB = 64;
/** Lambda has no `/dev/fd`, and macOS no `/proc`. */
export const STDIN = existsSync('/proc/self/fd') ? '/proc/self/fd/0' : '/dev/stdin';
/** Before a command. Node's pipes are sockets, which cannot be opened again, and `cat` gives it a real pipe. */
export const THROUGH_A_PIPE = ['-c', 'cat | exec "$@"', 'sh'];

/**
 * A plain child outlives a parent that is killed. So the program runs in a process group of its own, beside a
 * watchdog that kills the group once descriptor 3 is closed.
 */
const WATCHDOG = `
scratch=$1; memory=$2; shift 2
(read -r _; [ ! -d "$scratch" ] || rm -rf -- "$scratch"; kill -s KILL 0) <&3 >/dev/null 2>&1 &
[ -z "$memory" ] || ulimit -d "$memory" 2>/dev/null
exec "$@" 3<&-
`;

export async function supervise(
  command: readonly string[],
  input: string,
  env: Environment,
  { signal, scratch = '', memoryMiB, asPipe }: Supervision,
): Promise<{ code: number | null; stdout: string; stderr: string }> {
  const memory = memoryMiB === undefined ? '' : String(memoryMiB * 1024);
  signal.throwIfAborted();
  const whole = asPipe ? ['/bin/sh', ...THROUGH_A_PIPE, ...command] : command;
  const child = spawn('/bin/sh', ['-c', WATCHDOG, 'fermata-watchdog', scratch, memory, ...whole], {
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  // A process that ends early breaks its pipes. Its exit code tells the story.
  for (const pipe of [child.stdin, child.stdio[3]]) pipe?.on('error', () => undefined);
  const end = (): void => void child.stdio[3]?.destroy();
  signal.addEventListener('abort', end, { once: true });
  child.stdin.end(input);

  const exited = new Promise<number | null>((resolve, reject) =>
    child.once('exit', resolve).once('error', reject),
  );
  try {
    const [code, stdout, stderr] = await Promise.all([
      exited.finally(() => {
        // Sooner than the watchdog could start rm.
        if (scratch) rmSync(scratch, { recursive: true, force: true });
        end();
      }),
      collect(child.stdout, command),
      collect(child.stderr, command),
    ]);
    return { code, stdout, stderr };
  } finally {
    signal.removeEventListener('abort', end);
    end();
  }
}

async function collect(stream: Readable, [program = '']: readonly string[]): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > MOST_MIB * 1024 ** 2)
      throw new FermataError('helm', `${basename(program)} printed over ${MOST_MIB} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString('utf8');
}
