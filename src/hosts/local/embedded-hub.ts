import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';

import { API, LARGEST_REPORT } from '../../agent/protocol.ts';
import { statusToken } from '../../agent/tokens.ts';
import type { Environment } from '../../environment.ts';
import { explain } from '../../errors.ts';
import { reply, type HttpRequest, type HttpResponse } from '../../hub/http.ts';
import { createHub } from '../../hub/hub.ts';
import { handleAgentRequest } from '../../hub/pull/agent-api.ts';
import { requestSweep } from '../../hub/schedule.ts';
import { readSettings, required } from '../../hub/settings.ts';
import { wakeIfDue } from '../../hub/stages/alarm-clock.ts';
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
    if (!request.path.startsWith(`${API}/`)) return reply(404, 'there is no such route');
    return handleAgentRequest(request, {
      ...settings,
      store,
      queue,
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
  let woken: number | undefined;
  const waking = setInterval(() => {
    wakeIfDue(store, queue, woken).then(
      (at) => (woken = at),
      (error: unknown) => log.warn(explain(error)),
    );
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
