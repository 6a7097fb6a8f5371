import { spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { inject, onTestFinished } from 'vitest';
import type { Order } from './warm-host.ts';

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

/** Processes that have run a command to its end. They exit with this one. */
const idleHosts: ChildProcess[] = [];

/** Starts the built command with exactly these variables. It is killed when the test ends. */
export function startFermata(args: string[], env: Env, cwd = process.cwd(), dist = inject('dist')): Running {
  const order: Order = { entry: join(dist, 'fermata.js'), args, env, cwd, endMark: randomUUID() };
  // Node reads its own variables only as it starts.
  const isCold = dist !== inject('dist') || Object.keys(env).some((name) => name.startsWith('NODE_'));
  const child = isCold
    ? spawn(process.execPath, [order.entry, ...args], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] })
    : (idleHosts.pop() ??
      spawn(process.execPath, [join(dist, '../warm-host.js')], { stdio: ['ignore', 'pipe', 'pipe', 'ipc'] }));
  if (!isCold) child.send(order);

  let [output, isOver] = ['', false];
  const read = (stream: Readable | null) =>
    new Promise<string[]>((resolve) => {
      let text = '';
      const finish = () => {
        stream?.off('data', add).off('end', finish);
        resolve(text.split(order.endMark));
      };
      const add = (chunk: string) => {
        text += chunk;
        output += chunk;
        if (text.endsWith('\n') && text.includes(order.endMark)) finish();
      };
      stream?.setEncoding('utf8').on('data', add).on('end', finish);
    });
  const exitCode = async () => {
    if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
    return child.exitCode ?? undefined;
  };
  let isSignalled = false;
  const done = Promise.all([read(child.stdout), read(child.stderr)]).then(async ([[out, code], [err]]) => {
    isOver = true;
    if (code !== undefined && isSignalled) child.kill('SIGKILL');
    else if (code !== undefined) idleHosts.push(child);
    const [stdout, stderr] = [out, err].map((text) => text.replace(/\n$/, ''));
    return {
      code: code === undefined ? await exitCode() : Number(code),
      stdout,
      stderr,
      get json() {
        if (stdout === '') throw new Error(`fermata printed no result:\n${stderr}`);
        return JSON.parse(stdout);
      },
    };
  });
  const kill = (signal: NodeJS.Signals = 'SIGKILL') => void (isOver || (isSignalled = child.kill(signal)));
  onTestFinished(async () => {
    kill();
    await done;
  });
  return {
    pid: child.pid ?? 0,
    done,
    output: () => output.replaceAll(new RegExp(`${order.endMark}.*\n`, 'g'), ''),
    kill,
  };
}
