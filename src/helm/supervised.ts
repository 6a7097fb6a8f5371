import { spawn } from 'node:child_process';
import type { Readable } from 'node:stream';

import type { Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { inMiB } from '../fleet/limits.ts';

export interface Supervision {
  readonly signal: AbortSignal;
  /** A folder to remove when the process ends, even if this one was killed. */
  readonly scratch?: string | undefined;
  /** A bound on its memory, where the system honours one. */
  readonly memoryMiB?: number | undefined;
}

const LONGEST_OUTPUT = 64 * 1024 * 1024;

/**
 * A plain child outlives a parent that is killed. So the program runs in a process group of its own, beside a
 * watchdog that kills the group once descriptor 3 is closed.
 */
const WATCHDOG = `
scratch=$1; memory=$2; shift 2
(read -r _; [ -z "$scratch" ] || rm -rf -- "$scratch"; kill -s KILL 0) <&3 >/dev/null 2>&1 &
[ -z "$memory" ] || ulimit -d "$memory" 2>/dev/null
exec "$@" 3<&-
`;

export async function supervise(
  command: readonly string[],
  input: string,
  env: Environment,
  { signal, scratch = '', memoryMiB }: Supervision,
): Promise<{ ok: boolean; stdout: string; stderr: string }> {
  const memory = memoryMiB === undefined ? '' : String(memoryMiB * 1024);
  signal.throwIfAborted();
  const child = spawn('/bin/sh', ['-c', WATCHDOG, 'fermata-watchdog', scratch, memory, ...command], {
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
      exited.finally(end),
      collect(child.stdout),
      collect(child.stderr),
    ]);
    return { ok: code === 0, stdout, stderr };
  } finally {
    signal.removeEventListener('abort', end);
    end();
  }
}

async function collect(stream: Readable): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > LONGEST_OUTPUT)
      throw new FermataError('helm', `helm printed over ${inMiB(LONGEST_OUTPUT)}`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString('utf8');
}
