import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { execa } from 'execa';
import { eventually } from '../testbed/eventually.ts';
import { listenOnLoopback } from '../testbed/loopback.ts';
import { AGENT_TOKEN } from './setups.ts';

/** A hub or an agent. Each begins with one sweep. */
export interface Process {
  pid: number | undefined;
  signal(name: NodeJS.Signals): void;
  /** Whether it has done all that it was asked to before `since`. */
  isIdle(since: number): Promise<boolean>;
  kill(): Promise<void>;
}

export interface Launch {
  dist: string;
  env: Record<string, string | undefined>;
  onLine: (line: string) => void;
}

function launch({ dist, env, onLine }: Launch, args: string[]) {
  const options = {
    env,
    extendEnv: false,
    reject: false,
    all: true,
    buffer: false,
    killSignal: 'SIGKILL',
  } as const;
  const child = execa(process.execPath, [join(dist, 'fermata.js'), ...args], options);
  const ended = (async () => {
    for await (const line of child.iterable({ from: 'all' })) onLine(line);
  })();
  const signal = (name: NodeJS.Signals) => void child.kill(name);
  const kill = async () => {
    signal('SIGKILL');
    await ended;
  };
  return { pid: child.pid, signal, kill };
}

/** The built `fermata serve`, once it listens. */
export async function startHub(how: Launch, dataDir: string): Promise<Process & { url: string }> {
  let url = '';
  const onLine = (line: string) => {
    url ||= /^Listening on (\S+)/.exec(line)?.[1] ?? '';
    how.onLine(line);
  };
  const hub = launch({ ...how, onLine }, ['serve', '--port', '0', '--data-dir', dataDir]);
  await eventually(() => url !== '', { timeout: 60_000 }).catch(async (error: unknown) => {
    await hub.kill();
    throw error;
  });
  const isIdle = () =>
    fetch(`${url}/healthz`, { signal: AbortSignal.timeout(1000) })
      .then(async (response) => (await response.text()).includes('idle'))
      .catch(() => false);
  return { ...hub, url, isIdle };
}

export interface HubLink {
  /** Of the hub that runs now. */
  url(): string;
  /** Whether a request, or only its answer, is to be lost. */
  fateOf(request: string): 'request' | 'answer' | undefined;
}

/** The built `fermata agent`, which reaches the hub through a relay of its own. */
export async function startAgent(how: Launch, cluster: string, link: HubLink): Promise<Process> {
  /** When the polls came that the hub has answered, one after another, with no news. */
  let quietPolls: number[] = [];
  const relay = createServer(async (incoming, outgoing) => {
    const { method, url = '', headers } = incoming;
    const [at, fate] = [Date.now(), link.fateOf(`${method} ${url}`)];
    try {
      const body = method === 'POST' ? await buffer(incoming) : undefined;
      if (fate === 'request') throw new Error('lost');
      const { host, connection, 'content-length': length, ...sent } = headers as Record<string, string>;
      const answer = await fetch(link.url() + url, {
        method,
        headers: sent,
        body,
        signal: AbortSignal.timeout(5000),
      });
      const bytes = Buffer.from(await answer.arrayBuffer());
      if (fate === 'answer') throw new Error('lost');
      quietPolls = answer.status === 304 ? [...quietPolls.slice(-2), at] : [];
      outgoing.writeHead(answer.status, Object.fromEntries(answer.headers)).end(bytes);
    } catch {
      outgoing.destroy();
    }
  });
  const { port, close } = await listenOnLoopback(relay);
  const args = ['agent', '--hub', `http://127.0.0.1:${port}`, '--cluster', cluster, '--interval', '500ms'];
  const agent = launch({ ...how, env: { ...how.env, FERMATA_AGENT_TOKEN: AGENT_TOKEN } }, args);
  return {
    ...agent,
    // A pass polls once when it has the lock, and again only while it waits.
    isIdle: (since) => Promise.resolve(quietPolls.length === 3 && quietPolls[2] > since),
    kill: () => agent.kill().finally(close),
  };
}
