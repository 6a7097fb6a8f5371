import { API } from '../../agent/protocol.ts';
import { toJson } from '../../json.ts';
import type { Logger } from '../../log.ts';
import { download } from '../download.ts';
import type { FleetReader } from '../fleet-reader.ts';
import { fleetStatus } from '../fleet-status.ts';
import { reply, unauthorized, type HttpRequest, type HttpResponse } from '../http.ts';
import type { QueueDepth, Store } from '../ports.ts';
import { readHistoryCopy } from './history-copy.ts';
import { metricsResponse } from './metrics.ts';
import { fleetPageResponse, fleetViewResponse, historyViewResponse, signInResponse } from './page.ts';
import { isToken, mayRead, signInCookie, signOutCookie } from './session.ts';

export interface StatusContext {
  readonly store: Store;
  readonly reader: FleetReader;
  readonly queue: { depth(): QueueDepth | Promise<QueueDepth> };
  readonly statusToken: () => Promise<string>;
  readonly sweepInterval: number;
  readonly log: Logger;
}

type Handler = (request: HttpRequest, context: StatusContext, cluster: string) => Promise<HttpResponse>;

/** All that tells anything about the fleet. `NAME` stands for a cluster's. */
const GUARDED = new Map<string, Handler>([
  ['/', fleetPageResponse],
  ['/page/fleet', fleetViewResponse],
  ['/page/history/NAME', historyViewResponse],
  ['/metrics', (_, context) => metricsResponse(context)],
  [
    `${API}/status`,
    async (request, { store, reader, sweepInterval }) =>
      json(request, await fleetStatus(store, await reader.read(), sweepInterval, Date.now())),
  ],
  [
    `${API}/history/NAME`,
    async (request, { store }, cluster) => json(request, await readHistoryCopy(store, cluster)),
  ],
]);

/** The routes of people and their tools. They change nothing. */
export async function handleStatusRequest(
  request: HttpRequest,
  context: StatusContext,
): Promise<HttpResponse> {
  const { method, path } = request;
  if (method === 'POST' && path === '/') return signIn(request, context);
  if (method === 'POST' && path === '/sign-out') return backToPage(signOutCookie(request));

  const [, folder, cluster = ''] = /^(.*\/history)\/(\w[-\w.]{0,62})$/.exec(path) ?? [];
  const handle = GUARDED.get(folder === undefined ? path : `${folder}/NAME`);
  if (!handle) return reply(404, 'there is no such route');
  if (method !== 'GET') return reply(405, 'use GET', { allow: 'GET' });
  if (mayRead(request, await context.statusToken(), Date.now())) return handle(request, context, cluster);
  return path === '/' ? signInResponse(false) : unauthorized("the token is not the hub's status token");
}

async function signIn(request: HttpRequest, { statusToken, log }: StatusContext): Promise<HttpResponse> {
  const given = new URLSearchParams(Buffer.from(request.body).toString('utf8')).get('token');
  const token = await statusToken();
  if (isToken(given?.trim(), token)) return backToPage(signInCookie(request, token, Date.now()));
  log.warn('refused a sign-in with a wrong token');
  return signInResponse(true);
}

/** The address is relative, since a proxy may serve the hub under a path. The browser keeps the filters in it. */
function backToPage(cookie: string): HttpResponse {
  return {
    status: 303,
    headers: { location: './', 'set-cookie': cookie, 'cache-control': 'no-store' },
    body: '',
  };
}

function json(request: HttpRequest, value: object): HttpResponse {
  return download(request, Buffer.from(toJson(value)), 'application/json');
}
