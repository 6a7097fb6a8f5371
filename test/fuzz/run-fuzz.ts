import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { ensureTools } from '../testbed/tools.ts';
import { TARGETS } from './targets.ts';

const HEAP_MIB = 256;
/** For one input. Most take milliseconds, and an import about a second. */
const SECONDS = 30;

export interface Fuzzed {
  taken: number;
  refused: number;
  findings: { input: string; failure: string }[];
}

async function startReader() {
  const execArgv = ['--import', 'tsx', `--max-old-space-size=${HEAP_MIB}`];
  const reader = fork(join(import.meta.dirname, 'reader.ts'), { execArgv });
  await once(reader, 'message');
  return reader;
}

async function ask(reader: ChildProcess, input: string): Promise<{ isTaken?: boolean; failure?: string }> {
  const done = new AbortController();
  const timer = setTimeout(() => reader.kill('SIGKILL'), SECONDS * 1000);
  reader.send(input);
  const crashed = async () => {
    const [, signal] = await once(reader, 'exit', done);
    return {
      failure:
        signal === 'SIGKILL' ? `it took over ${SECONDS} s` : `it crashed, or took over ${HEAP_MIB} MiB`,
    };
  };
  return Promise.race([once(reader, 'message', done).then(([answer]) => answer), crashed()]).finally(() => {
    clearTimeout(timer);
    done.abort();
  });
}

/** Has each reader take `runs` times its weight of damaged inputs. The seed fixes them all. */
export async function runFuzz(
  targets: string[],
  seed: number,
  runs: number,
): Promise<Record<string, Fuzzed>> {
  await ensureTools(['helm', 'kustomize', 'helmfile']);
  const results: Record<string, Fuzzed> = {};
  let reader = await startReader();
  for (const target of targets) {
    const result: Fuzzed = (results[target] = { taken: 0, refused: 0, findings: [] });
    for (let n = 0; n < runs * TARGETS[target].weight; n++) {
      const input = `${target} ${seed} ${n}`;
      const { isTaken, failure } = await ask(reader, input);
      if (failure === undefined) result[isTaken ? 'taken' : 'refused']++;
      else result.findings.push({ input, failure });
      if (reader.exitCode !== null || reader.signalCode !== null) reader = await startReader();
    }
  }
  reader.kill();
  return results;
}
