import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';

import { LARGEST_REPORT } from '../../agent/protocol.ts';
import { statusToken } from '../../agent/tokens.ts';
import type { Environment } from '../../environment.ts';
import { explain } from '../../errors.ts';
import { wakeIfDue } from '../../hub/alarm-clock.ts';
import { reply, type HttpRequest, type HttpResponse } from '../../hub/http.ts';
import { createHub } from '../../hub/hub.ts';
import { handleRequest } from '../../hub/routes.ts';
import { requestSweep } from '../../hub/schedule.ts';
import { readSettings, required } from '../../hub/settings.ts';
import { handleWebhook, LARGEST_PAYLOAD } from '../../hub/webhook.ts';
import { handleJob } from '../../hub/worker.ts';
import type { Logger } from '../../log.ts';
import { folderSecrets } from '../../secrets/folder-secrets.ts';
import { FolderStore } from './folder-store.ts';
import { listen } from './http-server.ts';
import { MemoryQueue } from './memory-queue.ts';

export interface EmbeddedOptions {
  readonly env: Environment;
  readonly host: string;
  readonly port: number;
  readonly dataDir: string;
  readonly concurrency: number;
  readonly log: Logger;
  readonly signal: AbortSignal;
  readonly onListening: (url: string) => void;
}

const CACHE_BYTES = 1024 ** 3;
const WAKE_EVERY = 1000;

/** The hub in one process, until `signal` stops it. It runs the handlers that the functions export. */
export async function runEmbeddedHub({
  env,
  host,
  port,
  dataDir,
  concurrency,
  log,
  signal,
  onListening,
}: EmbeddedOptions): Promise<void> {
  const settings = readSettings(env);
  const secret = required(env, 'FERMATA_WEBHOOK_SECRET', "Set it to the secret of the repository's webhook.");
  const cacheDir = join(dataDir, 'cache');
  const store = new FolderStore(join(dataDir, 'store'));
  const queue: MemoryQueue = new MemoryQueue({
    concurrency,
    signal,
    run: (job) => handleJob(job, hub, { log, signal }),
    onError: (job, error, isLast) =>
      log.error({ delivery: job.delivery, job: job.type, retried: !isLast }, explain(error)),
  });
  const hub = await createHub({ env, queue, store, secrets: folderSecrets(env), cacheDir });

  const handle = async (request: HttpRequest): Promise<HttpResponse> => {
    if (request.path === '/webhook') return handleWebhook(request, { settings, secret, queue, log });
    if (request.path === '/healthz') return reply(200, queue.isIdle ? 'idle' : 'working');
    return handleRequest(request, {
      ...settings,
      store,
      queue,
      reader: hub.reader,
      log,
      statusToken: () => Promise.resolve(statusToken(env)),
    });
  };
  const largestBody = (path: string): number => (path === '/webhook' ? LARGEST_PAYLOAD : LARGEST_REPORT);
  const server = await listen({ host, port, largestBody, handle, log });

  // Mirrors of an earlier process are of no use to this one.
  await rm(join(cacheDir, 'git'), { recursive: true, force: true });
  await requestSweep(queue);
  const sweeping = setInterval(() => {
    void requestSweep(queue);
    hub.tools.charts.trim(CACHE_BYTES).catch((error: unknown) => log.warn(explain(error)));
  }, settings.sweepInterval);
  const woken = new Map<string, number>();
  const waking = setInterval(() => {
    wakeIfDue(store, queue, woken).catch((error: unknown) => log.warn(explain(error)));
  }, WAKE_EVERY);
  log.info({ url: server.url, branch: settings.branch }, 'listening');
  onListening(server.url);

  if (!signal.aborted) await once(signal, 'abort');
  clearInterval(sweeping);
  clearInterval(waking);
  await server.close();
  await queue.drained();
  await hub.repository.close();
}
