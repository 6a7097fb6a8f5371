import { clusterRecord } from '../../src/hub/cluster-record.ts';
import { isWorthTelling, recordPass } from '../../src/hub/record-pass.ts';
import { fleetRecord } from '../../src/hub/fleet-record.ts';
import { handleAgentRequest } from '../../src/hub/pull/agent-api.ts';
import { requestNotices, requestReport } from '../../src/hub/request-report.ts';
import { requestSweep } from '../../src/hub/schedule.ts';
import { sha256 } from '../../src/json.ts';
import type { PassResult } from '../../src/decide/outcome.ts';
import { chartFiles, clusterFile, ECHO, fleetFile, profileFile, release } from '../preview/sample-fleet.ts';
import { result } from './results.ts';
import { createTestHub, type HubOptions } from './test-hub.ts';

export const version = (value: string) =>
  profileFile('main', { releases: [release('web', { values: { data: { value } } })] });

/** A hub whose clusters say what the test tells them to. Those named `edge…` are pull clusters. */
export async function createReportingHub(names: string[], options?: HubOptions) {
  const connection = (name: string) =>
    name.startsWith('edge') ? { agent: { tokenSha256: sha256(name) } } : undefined;
  const clusters = names.map((name) => Object.values(clusterFile(name, { connection: connection(name) }))[0]);
  const files = {
    ...fleetFile(),
    ...chartFiles('echo', ECHO),
    ...version('first'),
    'clusters/all.yaml': clusters.join('---\n'),
  };
  const hub = await createTestHub(files, options);
  const { store, queue, log, github } = hub;
  let fleet = await fleetRecord(store).read();

  /** Ends a pass at the commit of the last push or sweep, through the agent API for a pull cluster. */
  async function finish(
    cluster: string,
    more: Partial<PassResult> = {},
    sweep = fleet?.sweep ?? false,
    began?: number,
  ) {
    const digest = fleet?.clusters.find(({ name }) => name === cluster)?.digest;
    const ended = { result: result({ cluster, commit: fleet?.commit, digest, ...more }), sweep };
    if (connection(cluster)) {
      const body = Buffer.from(JSON.stringify({ version: 1, nextWithin: 600_000, ...ended }));
      const request = {
        method: 'POST',
        path: `/agent/v1/clusters/${cluster}/report`,
        headers: { authorization: `Bearer ${cluster}` },
        body,
      };
      const { status } = await handleAgentRequest(request, {
        store,
        queue,
        log,
      });
      if (status !== 200) throw new Error(`the report got ${status}`);
    } else {
      const isNews = await recordPass(store, { ...ended, began: began ?? Date.now(), asked: fleet?.at });
      if (fleet?.notifications && (isNews || isWorthTelling(ended.result)))
        await requestNotices(queue, log, 'pass');
      if (isNews || !sweep) await requestReport(queue, log, 'pass');
    }
  }
  async function work() {
    await hub.work();
    fleet = await fleetRecord(store).read();
  }

  return {
    ...hub,
    work,
    finish,
    async rollOut(changes: Parameters<typeof hub.push>[0]) {
      const commit = await hub.push(changes);
      await work();
      return commit;
    },
    /** Passes end on these clusters, and the hub does all that follows. */
    async ended(results: Record<string, Partial<PassResult>>) {
      for (const [cluster, more] of Object.entries(results)) await finish(cluster, more);
      await work();
    },
    async sweep() {
      await requestSweep(queue);
      await work();
    },
    silence: (cluster: string) =>
      clusterRecord(store, cluster).update(
        (record) => record && { ...record, ended: Date.UTC(2020, 0, 2, 3, 4) },
      ),
    statusesOf: (commit: string) =>
      github.statuses
        .filter(({ sha }) => sha === commit)
        .map(({ state, description }) => `${state}: ${description}`),
  };
}
