import * as z from 'zod';

import { HubClient } from '../agent/hub-client.ts';
import { statusToken } from '../agent/tokens.ts';
import { historyEntriesSchema } from '../decide/cluster-history.ts';
import { passResultSchema } from '../decide/outcome.ts';
import { stageStatusSchema, standingSchema } from '../decide/rollout/types.ts';
import { Http } from '../http/http.ts';
import type { FleetStatus } from '../hub/fleet-status.ts';
import type { HistoryCopy } from '../hub/status/history-copy.ts';
import { openRecord, type Format } from '../versioned.ts';
import type { Host } from './console.ts';

const optional = z.string().optional();
const cluster = passResultSchema.pick({ cluster: true, commit: true, digest: true, items: true }).extend({
  labels: z.record(z.string(), z.string()),
  pull: z.boolean().optional(),
  error: optional,
  note: optional,
  lastSeen: optional,
  stale: z.boolean().optional(),
  stage: optional,
  standing: standingSchema.optional(),
});

const STATUS_FORMAT: Format<FleetStatus> = {
  name: "the hub's status",
  version: 1,
  schema: z.object({
    version: z.literal(1),
    fleet: z.string(),
    clusters: z.array(cluster),
    stages: z.array(stageStatusSchema).optional(),
    warnings: z.array(z.string()).optional(),
  }),
  recovery: 'Check that --hub names a Fermata hub.',
};

const HISTORY_COPY_FORMAT: Format<HistoryCopy> = {
  ...STATUS_FORMAT,
  name: "the hub's history",
  schema: z.object({
    version: z.literal(1),
    entries: historyEntriesSchema,
    subjects: z.record(z.string(), z.string()),
  }),
};

/** What a hub tells whoever has its status token. */
export class HubReader {
  readonly #client: HubClient;

  constructor(hub: string, { env, signal }: Host) {
    this.#client = new HubClient(hub, statusToken(env), new Http(env), signal);
  }

  status(): Promise<FleetStatus> {
    return this.#read('/status', STATUS_FORMAT);
  }

  history(cluster: string): Promise<HistoryCopy> {
    return this.#read(`/history/${cluster}`, HISTORY_COPY_FORMAT);
  }

  async #read<T>(path: string, format: Format<T>): Promise<T> {
    const { body } = await this.#client.download(path);
    return openRecord(format, () => body.toString('utf8'));
  }
}
