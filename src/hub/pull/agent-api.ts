import {
  API,
  FEATURES_HEADER,
  LARGEST_REPORT,
  LARGEST_RESPONSE,
  REPORT_FORMAT,
  VERDICTS,
} from '../../agent/protocol.ts';
import { explain, hasCode } from '../../errors.ts';
import { hasSha256, sameJson, sha256, toJson } from '../../json.ts';
import type { Logger } from '../../log.ts';
import { logResult } from '../../report/pass-log.ts';
import { openRecord } from '../../versioned.ts';
import { clusterRecord, recordPass } from '../cluster-record.ts';
import { fleetRecord } from '../fleet-record.ts';
import { fleetStatus } from '../fleet-status.ts';
import { reply, type HttpRequest, type HttpResponse } from '../http.ts';
import { envelope } from '../jobs.ts';
import type { Queue, Store } from '../ports.ts';
import { requestReport } from '../report/request-report.ts';
import { requestAdvance } from '../schedule.ts';
import { BUNDLES, bundlesIn, publication, type Publication } from './publication.ts';
import { setsOfOldAgent } from './sets-of-old-agent.ts';

export interface AgentApiContext {
  readonly store: Store;
  readonly queue: Queue;
  /** What `fermata status --hub` must present. */
  readonly statusToken: () => Promise<string>;
  readonly sweepInterval: number;
  readonly log: Logger;
}

const ROUTE = new RegExp(`^${API}/clusters/(\\w[-\\w.]{0,62})/(?:(index|report)|bundles/([0-9a-f]{64}))$`);

/** `/agent/v1/…`. It reads only the store, so it needs no git and no cluster. */
export async function handleAgentRequest(
  request: HttpRequest,
  context: AgentApiContext,
): Promise<HttpResponse> {
  const { store, log } = context;
  const [, cluster, resource, bundle] = ROUTE.exec(request.path) ?? [];
  if (cluster === undefined && request.path !== `${API}/status`) return reply(404, 'there is no such route');
  const method = resource === 'report' ? 'POST' : 'GET';
  if (request.method !== method) return reply(405, `use ${method}`, { allow: method });

  if (cluster === undefined) {
    if (!presents(request, sha256(await context.statusToken())))
      return unauthorized("the token is not the hub's status token");
    return download(
      request,
      Buffer.from(toJson(await fleetStatus(store, context.sweepInterval))),
      'application/json',
    );
  }
  // An unknown cluster gets the same answer as a wrong token.
  const published = await publication(store, cluster).read();
  if (!published || !presents(request, published.tokenSha256)) {
    log.warn({ cluster }, 'refused an agent with a wrong token');
    return unauthorized(
      `the token is not that of cluster ${cluster}, or the hub has not read that Cluster yet`,
    );
  }
  if (resource === 'report') return acceptReport(request, cluster, published, context);
  if (bundle !== undefined) return sendBundle(request, bundle, published, store);
  if (!published.index && published.probe)
    return download(request, Buffer.from(toJson(published.probe)), 'application/json');
  if (!published.index)
    return reply(503, 'the repository is invalid for this cluster, so it has no desired set yet');
  const isKnown =
    published.index.version === 1 || request.headers[FEATURES_HEADER]?.split(',').includes(VERDICTS);
  // With no earlier index to keep, an old agent gets the new one, and refuses it by its format.
  const index = isKnown ? published.index : (published.fallback ?? published.index);
  return download(request, Buffer.from(toJson(index)), 'application/json');
}

function presents({ headers }: HttpRequest, tokenSha256: string): boolean {
  const [, token] = /^Bearer (\S+)$/i.exec(headers.authorization ?? '') ?? [];
  return hasSha256(token, tokenSha256);
}

function unauthorized(message: string): HttpResponse {
  return reply(401, message, { 'www-authenticate': 'Bearer' });
}

async function sendBundle(
  request: HttpRequest,
  address: string,
  published: Publication,
  store: Store,
): Promise<HttpResponse> {
  const stored = bundlesIn(published).includes(address) ? await store.get(BUNDLES + address) : undefined;
  if (!stored) return reply(404, 'this cluster has no such bundle');
  if (sha256(stored.body) === address) return download(request, stored.body, 'application/gzip');
  await store.delete(BUNDLES + address);
  return reply(404, 'the stored bundle was damaged; the next sweep publishes it again');
}

/** The ETag is the SHA-256 of the whole body, by which the client checks what it has put together. */
function download({ headers }: HttpRequest, body: Uint8Array, type: string): HttpResponse {
  const common = {
    etag: `"${sha256(body)}"`,
    'content-type': type,
    'cache-control': 'private, no-cache, no-transform',
  };
  if (headers['if-none-match']?.includes(common.etag)) return { status: 304, headers: common, body: '' };
  const start = Number(/^bytes=(\d+)-/.exec(headers.range ?? '')?.[1] ?? 0);
  if (start >= body.length) return reply(416, 'the range starts past the end');
  const part = body.subarray(start, start + LARGEST_RESPONSE);
  if (part.length === body.length) return { status: 200, headers: common, body };
  return {
    status: 206,
    headers: { ...common, 'content-range': `bytes ${start}-${start + part.length - 1}/${body.length}` },
    body: part,
  };
}

async function acceptReport(
  { body }: HttpRequest,
  cluster: string,
  { index, probe }: Publication,
  { store, queue, log }: AgentApiContext,
): Promise<HttpResponse> {
  if (body.length > LARGEST_REPORT) return reply(413, `a report may have ${LARGEST_REPORT} bytes`);
  try {
    const { result, ...report } = openRecord(REPORT_FORMAT, () => Buffer.from(body).toString('utf8'));
    if (result.cluster !== cluster) return unauthorized('the report is about another cluster');
    const known = await clusterRecord(store, cluster).read();
    // Each set of marks gets one round of its own. If that cannot answer, the sweeps try again.
    const asks = report.needsVerdict && !sameJson(report.agent?.marks, known?.agent?.marks);
    const sets = report.agent ? report.sets : setsOfOldAgent(known?.sets ?? [], result, index, Date.now());
    const isNews = await recordPass(store, { ...report, result, sets, began: Date.now() });
    if (asks) await queue.send([{ ...envelope(`agent-${cluster}`), type: 'push' }]);
    logResult(log.child({ cluster }), result);
    // That round asks for the report.
    if (isNews && (index?.staging ?? probe)) await requestAdvance(queue, `agent-${cluster}`);
    else if (isNews && (await fleetRecord(store).read())?.reports)
      await requestReport(queue, log, `agent-${cluster}`);
    return reply(200, 'recorded');
  } catch (error) {
    if (!hasCode(error, 'damaged-record', 'newer-record')) throw error;
    return reply(400, explain(error));
  }
}
