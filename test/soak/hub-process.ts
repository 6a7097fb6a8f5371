import { join } from 'node:path';
import { execa } from 'execa';
import { eventually } from '../testbed/eventually.ts';

export type HubProcess = Awaited<ReturnType<typeof startHubProcess>>;

/** The built `fermata serve`, once it listens. It begins with one sweep. */
export async function startHubProcess(
  dist: string,
  dataDir: string,
  env: Record<string, string | undefined>,
  onLine: (line: string) => void,
) {
  const args = [join(dist, 'fermata.js'), 'serve', '--port', '0', '--data-dir', dataDir];
  const child = execa(process.execPath, args, {
    env,
    extendEnv: false,
    reject: false,
    all: true,
    buffer: false,
    killSignal: 'SIGKILL',
  });
  let url = '';
  const ended = (async () => {
    for await (const line of child.iterable({ from: 'all' })) {
      url ||= /^Listening on (\S+)/.exec(line)?.[1] ?? '';
      onLine(line);
    }
  })();
  const signal = (name: NodeJS.Signals) => void child.kill(name);
  await eventually(() => url !== '', { timeout: 60_000 }).catch((error: unknown) => {
    signal('SIGKILL');
    throw error;
  });

  return {
    url,
    dataDir,
    signal,
    pid: child.pid,
    isIdle: () =>
      fetch(`${url}/healthz`, { signal: AbortSignal.timeout(1000) })
        .then(async (response) => (await response.text()).includes('idle'))
        .catch(() => false),
    async kill() {
      signal('SIGKILL');
      await ended;
    },
  };
}
