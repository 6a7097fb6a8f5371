import { API, FEATURES_HEADER, LARGEST_REPORT, REPORT_FORMAT, VERDICTS } from '../../agent/protocol.ts';
import { explain, hasCode } from '../../errors.ts';
import { hasSha256, sameJson, sha256, toJson } from '../../json.ts';
import type { Logger } from '../../log.ts';
import { logResult } from '../../report/pass-log.ts';
import { openRecord } from '../../versioned.ts';
import { clusterRecord } from '../cluster-record.ts';
import { download } from '../download.ts';
import { fleetRecord } from '../fleet-record.ts';
import { bearerOf, reply, unauthorized, type HttpRequest, type HttpResponse } from '../http.ts';
import { envelope } from '../jobs.ts';
import type { Queue, Store } from '../ports.ts';
import { isWorthTelling, recordPass } from '../record-pass.ts';
import { requestNotices, requestReport } from '../request-report.ts';
import { requestAdvance } from '../schedule.ts';
import { BUNDLES, bundlesIn, publication, type Publication } from './publication.ts';
import { setsOfOldAgent } from './sets-of-old-agent.ts';

export interface AgentApiContext {
  readonly store: Store;
  readonly queue: Queue;
  readonly log: Logger;
}

const ROUTE = new RegExp(`^${API}/clusters/(\\w[-\\w.]{0,62})/(?:(index|report)|bundles/([0-9a-f]{64}))$`);

/** `/agent/v1/clusters/…`. */
export async function handleAgentRequest(
  request: HttpRequest,
  context: AgentApiContext,
): Promise<HttpResponse> {
  const { store, log } = context;
  const [, cluster, resource, bundle] = ROUTE.exec(request.path) ?? [];
  if (cluster === undefined) return reply(404, 'there is no such route');
  const method = resource === 'report' ? 'POST' : 'GET';
  if (request.method !== method) return reply(405, `use ${method}`, { allow: method });

  // An unknown cluster gets the same answer as a wrong token.
  const published = await publication(store, cluster).read();
  if (!published || !hasSha256(bearerOf(request), published.tokenSha256)) {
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
    const fleet = isNews || isWorthTelling(result) ? await fleetRecord(store).read() : undefined;
    if (fleet?.notifications) await requestNotices(queue, log, `agent-${cluster}`);
    // That round asks for the report.
    if (isNews && (index?.staging ?? probe)) await requestAdvance(queue, `agent-${cluster}`);
    else if (isNews && fleet?.reports) await requestReport(queue, log, `agent-${cluster}`);
    return reply(200, 'recorded');
  } catch (error) {
    if (!hasCode(error, 'damaged-record', 'newer-record')) throw error;
    return reply(400, explain(error));
  }
}
