import * as z from 'zod';

import { HubClient } from '../agent/hub-client.ts';
import { statusToken } from '../agent/tokens.ts';
import { passResultSchema } from '../decide/outcome.ts';
import { stageStatusSchema, standingSchema } from '../decide/rollout/types.ts';
import { Http } from '../http/http.ts';
import type { FleetStatus } from '../hub/fleet-status.ts';
import { openRecord, type Format } from '../versioned.ts';
import type { Host } from './console.ts';

const optional = z.string().optional();
const cluster = passResultSchema.pick({ cluster: true, commit: true, digest: true, items: true }).extend({
  labels: z.record(z.string(), z.string()),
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
  }),
  recovery: 'Check that --hub names a Fermata hub.',
};

export async function readHubStatus(hub: string, { env, signal }: Host): Promise<FleetStatus> {
  const { body } = await new HubClient(hub, statusToken(env), new Http(env), signal).download('/status');
  return openRecord(STATUS_FORMAT, () => body.toString('utf8'));
}
