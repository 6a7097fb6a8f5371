import * as z from 'zod';

import { capabilitiesSchema, passResultSchema } from '../decide/outcome.ts';
import { desiredSetSchema } from '../fleet/desired-set.ts';
import type { Scope } from '../fleet/substitution.ts';
import { fromJson, toJson } from '../json.ts';
import type { Format } from '../versioned.ts';

// What a hub and an agent say to each other. `docs/pull-mode.md` lists the routes.

export const API = '/agent/v1';
/** A function's response may hold 6 MB, after base64. Anything larger is fetched in ranges. */
export const LARGEST_RESPONSE = 4 * 1024 * 1024;
export const LARGEST_REPORT = 2 * 1024 * 1024;

export const address = z.string().regex(/^[0-9a-f]{64}$/);

export const indexSchema = z.object({
  version: z.literal(1),
  /** The first commit that had this desired set. */
  commit: z.string(),
  set: desiredSetSchema,
  /** For the Flux engine: where the cluster can fetch local charts. */
  origin: z.object({ url: z.string().optional(), root: z.string() }).optional(),
  /** What encrypted files are substituted with, as JSON text, which keeps 64-bit integers whole. */
  scope: z.string().optional(),
  /** The SHA-256 of each bundle, by the digest under which `set` names its content. */
  bundles: z.record(z.string(), address),
});
export type Index = z.output<typeof indexSchema>;

export const INDEX_FORMAT: Format<Index> = {
  name: "the hub's index",
  version: 1,
  schema: indexSchema,
  recovery: 'Check what stands between the agent and the hub. Nothing is changed meanwhile.',
};

export const packScope = (scope: Scope): string => toJson(scope);
export const unpackScope = (text: string): Scope => fromJson(text) as unknown as Scope;

const reportSchema = z.object({
  version: z.literal(1),
  result: passResultSchema,
  sweep: z.boolean(),
  /** Milliseconds within which the next report is due. */
  nextWithin: z
    .number()
    .positive()
    .max(31 * 24 * 3_600_000)
    .optional(),
  capabilities: capabilitiesSchema.optional(),
});
export type AgentReport = z.output<typeof reportSchema>;

export const REPORT_FORMAT: Format<AgentReport> = {
  name: 'the report',
  version: 1,
  schema: reportSchema,
  recovery: 'Send it with fermata agent.',
};
