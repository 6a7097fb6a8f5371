import { gzipSync } from 'node:zlib';

import { lazy } from '../../collections.ts';
import { sha256 } from '../../json.ts';
import type { NoticeMemory } from '../../notify/memory.ts';
import { fleetPage, signInPage, type Page } from '../../page/documents.ts';
import { fleetView } from '../../page/fleet-view.ts';
import { historyView } from '../../page/history-view.ts';
import type { FleetView } from '../../page/view.ts';
import type { FleetSnapshot } from '../fleet-reader.ts';
import { clusterStatuses, repositoryWarnings } from '../fleet-status.ts';
import type { HttpRequest, HttpResponse } from '../http.ts';
import { noticeRecord } from '../notify/notice-record.ts';
import { readHistoryCopy } from './history-copy.ts';
import type { StatusContext } from './routes.ts';

const PRIVATE = {
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
};

/** Time alone can make a cluster stale, so a view is made again after this long. */
const VIEW_LIFE = 30_000;

interface Rendered {
  readonly view: FleetView;
  readonly json: () => { text: string; etag: string };
}

const views = new WeakMap<FleetSnapshot, Rendered & { readonly at: number }>();

/** However many browsers ask, a fleet that has not changed is not rendered again. */
async function render({ reader, store, sweepInterval }: StatusContext): Promise<Rendered> {
  const [snapshot, notices] = await Promise.all([reader.read(), noticeRecord(store).read()]);
  const warnings = [...repositoryWarnings(snapshot.fleet), ...stuckReceivers(notices)];
  const [kept, at] = [views.get(snapshot), Date.now()];
  if (kept && at - kept.at < VIEW_LIFE && kept.view.warnings.join() === warnings.join()) return kept;

  const { name = '', stages, heads = [] } = snapshot.fleet ?? {};
  const clusters = clusterStatuses(snapshot, sweepInterval, at);
  const view = fleetView({ fleet: name, clusters, stages, heads, warnings });
  const json = lazy(() => {
    const text = JSON.stringify(view);
    return { text, etag: `"${sha256(text)}"` };
  });
  views.set(snapshot, { view, json, at });
  return { view, json };
}

function stuckReceivers(notices: NoticeMemory | undefined): string[] {
  return (notices?.mailboxes ?? []).flatMap(({ receiver, failure }) =>
    failure ? `Notifications to ${receiver} are not getting through: ${failure.reason}` : [],
  );
}

export async function fleetPageResponse(request: HttpRequest, context: StatusContext): Promise<HttpResponse> {
  const { view } = await render(context);
  return compressed(
    request,
    pageResponse(200, fleetPage({ view, at: new Date().toISOString(), isLive: true })),
  );
}

export async function fleetViewResponse(request: HttpRequest, context: StatusContext): Promise<HttpResponse> {
  const { text, etag } = (await render(context)).json();
  if (request.headers['if-none-match']?.includes(etag))
    return { status: 304, headers: { ...PRIVATE, etag }, body: '' };
  return compressed(request, jsonResponse(text, { etag }));
}

export async function historyViewResponse(
  request: HttpRequest,
  { store }: StatusContext,
  cluster: string,
): Promise<HttpResponse> {
  const { entries, subjects } = await readHistoryCopy(store, cluster);
  return compressed(request, jsonResponse(JSON.stringify(historyView(entries, subjects))));
}

export function signInResponse(wasRefused: boolean): HttpResponse {
  return pageResponse(401, signInPage(wasRefused), { 'www-authenticate': 'Bearer' });
}

function pageResponse(status: number, { html, policy }: Page, more?: HttpResponse['headers']): HttpResponse {
  const headers = {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': `${policy}; frame-ancestors 'none'`,
  };
  return { status, headers: { ...PRIVATE, ...headers, ...more }, body: html };
}

function jsonResponse(body: string, more?: HttpResponse['headers']): HttpResponse {
  return { status: 200, headers: { ...PRIVATE, 'content-type': 'application/json', ...more }, body };
}

/** A function's response may hold 6 MB, which a large fleet would otherwise pass. */
function compressed(request: HttpRequest, response: HttpResponse): HttpResponse {
  if (!request.headers['accept-encoding']?.includes('gzip')) return response;
  return {
    ...response,
    headers: { ...response.headers, 'content-encoding': 'gzip' },
    body: gzipSync(response.body, { level: 3 }),
  };
}
