import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';

export interface Sample {
  seconds: number;
  /** The peak of the process itself, without its children. Only for Node processes. */
  megabytes: number;
}

export interface Launch {
  cwd?: string;
  env: Record<string, string | undefined>;
}

/** Times a whole process, from spawn to exit. */
export async function timed(program: string, args: string[], { cwd, env }: Launch): Promise<Sample> {
  const began = performance.now();
  await execa(program, args, {
    cwd,
    env: { PATH: process.env.PATH, ...env },
    extendEnv: false,
    stdin: 'ignore',
  });
  return { seconds: (performance.now() - began) / 1000, megabytes: NaN };
}

/** The same for a Node program, which is made to note its peak memory as it exits. */
export async function timedNode(directory: string, args: string[], launch: Launch): Promise<Sample> {
  const [hook, note] = [join(directory, 'peak.cjs'), join(directory, 'peak.txt')];
  await writeFile(
    hook,
    `process.on('exit', () => require('fs').writeFileSync(${JSON.stringify(note)}, String(process.resourceUsage().maxRSS)))`,
  );
  const { seconds } = await timed(process.execPath, ['--require', hook, ...args], launch);
  return { seconds, megabytes: (Number(await readFile(note, 'utf8')) * 1024) / 1e6 };
}

/** Samples by name, over all rounds. */
export class Samples {
  readonly #all = new Map<string, Sample[]>();

  add(name: string, sample: Sample) {
    this.#all.set(name, [...(this.#all.get(name) ?? []), sample]);
    console.error(`${name}: ${sample.seconds.toFixed(2)} s`);
  }

  /** The median. */
  seconds(name: string) {
    const sorted = this.#of(name)
      .map(({ seconds }) => seconds)
      .sort((a, b) => a - b);
    return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
  }

  /** The highest. */
  megabytes(name: string) {
    return Math.max(...this.#of(name).map(({ megabytes }) => megabytes));
  }

  #of(name: string) {
    const found = this.#all.get(name);
    if (!found) throw new Error(`Nothing was measured for ${name}.`);
    return found;
  }
}

export interface Finding {
  work: string;
  measured: string;
  target: string;
  /** Absent if there is no target. */
  holds?: boolean;
}

export interface Part {
  (options: { dist: string; rounds: number; peers: string | undefined }): Promise<Finding[]>;
}

/** Ten times the work may take twelve times as long, which leaves room for noise. */
export function tenfold(
  work: string,
  samples: Samples,
  [small, large]: string[],
  smallSize: string,
): Finding {
  const [seconds, megabytes] = [samples.seconds(large), samples.megabytes(large)];
  const ratio = seconds / samples.seconds(small);
  return {
    work,
    measured: `${ratio.toFixed(1)} times the time for ${smallSize}: ${inSeconds(seconds)}, ${megabytes.toFixed(0)} MB`,
    target: '12 or less, under 300 MB',
    holds: ratio <= 12 && megabytes < 300,
  };
}

export const inSeconds = (seconds: number) => `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
export const document = (kind: string, metadata: object, spec: object) =>
  JSON.stringify({ apiVersion: 'fermata/v1', kind, metadata, spec }, null, 2);
