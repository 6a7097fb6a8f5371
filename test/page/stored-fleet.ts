import pino from 'pino';
import { listen } from '../../src/hosts/local/http-server.ts';
import { FleetReader } from '../../src/hub/fleet-reader.ts';
import { fleetRecord, type FleetRecord } from '../../src/hub/fleet-record.ts';
import type { Store } from '../../src/hub/ports.ts';
import { recordPass, type EndedPass } from '../../src/hub/record-pass.ts';
import { handleRequest } from '../../src/hub/routes.ts';
import type { ItemResult } from '../../src/decide/outcome.ts';

export const TOKEN = 'the-status-token';
export const COMMIT = '3f9c2ab'.padEnd(40, '0');

/** Fills a store as a hub would, whose last push has reached these clusters. */
export async function storeFleet(
  store: Store,
  clusters: Record<string, ItemResult[]>,
  more: Partial<FleetRecord> = {},
) {
  const at = Date.now() - 5000;
  const listed = Object.keys(clusters).map((name) => ({
    name,
    labels: { tier: name.replace(/-.*/, '') },
    digest: 'set',
    pull: false,
    due: false,
  }));
  const heads = [{ commit: COMMIT, subject: 'Upgrade the shop', pushed: at }];
  await fleetRecord(store).update(() => ({
    version: 1,
    name: 'acme',
    commit: COMMIT,
    at,
    sweep: false,
    problems: [],
    clusters: listed,
    heads,
    ...more,
  }));
  for (const [cluster, items] of Object.entries(clusters)) await storePass(store, cluster, items);
}

export function storePass(store: Store, cluster: string, items: ItemResult[], more: Partial<EndedPass> = {}) {
  const status = items.some(({ state }) => state === 'failed') ? 'unconverged' : 'converged';
  return recordPass(store, {
    result: { cluster, commit: COMMIT, digest: 'set', status, items },
    sweep: true,
    began: Date.now(),
    ...more,
  });
}

/** Every hundredth cluster has a release that has failed, and every tenth another version of one. */
export function largeFleet(clusters: number, releases: number): Record<string, ItemResult[]> {
  const itemsOf = (cluster: number) =>
    Array.from({ length: releases }, (_, n): ItemResult => ({
      id: `team-${n % 7}/app-${n}`,
      profile: 'platform',
      chart: `app-${n} 1.${n}.${Number(cluster % 10 === 0 && n === 1)}`,
      revision: 1 + ((cluster + n) % 40),
      ...(cluster % 100 === 0 && n === 3
        ? { state: 'failed', reason: 'the pod crashed' }
        : { state: 'ready' }),
    }));
  return Object.fromEntries(
    Array.from({ length: clusters }, (_, n) => [`${['eu', 'us', 'ap', 'edge'][n % 4]}-${n}`, itemsOf(n)]),
  );
}

/** The hub's own routes and server, over a store that nothing sweeps. */
export function serveStore(store: Store, { port = 0, token = TOKEN } = {}) {
  const log = pino({ level: 'silent' });
  const queue = { send: async () => undefined, depth: () => ({ waiting: 2, running: 1 }) };
  const context = {
    store,
    queue,
    log,
    reader: new FleetReader(store),
    sweepInterval: 600_000,
    statusToken: async () => token,
  };
  return listen({
    host: '127.0.0.1',
    port,
    log,
    largestBody: () => 4096,
    handle: (request) => handleRequest(request, context),
  });
}
