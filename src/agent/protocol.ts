import * as z from 'zod';

import { historyEntriesSchema } from '../decide/cluster-history.ts';
import { capabilitiesSchema, passResultSchema } from '../decide/outcome.ts';
import { setLogSchema, stagingSchema } from '../decide/set-log.ts';
import { markSchema, relationSchema, traceSchema } from '../decide/trace.ts';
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

/** An agent names its features in this header, and in its reports. The first release's has none. */
export const FEATURES_HEADER = 'fermata-features';
/** It removes nothing without the hub's verdict, and knows every guard. */
export const VERDICTS = 'verdicts';
export const FEATURES = [VERDICTS];

/** What git shows of the things that a cluster had at one mark, and that the index no longer lists. */
const verdictsSchema = relationSchema.extend({
  traces: z.array(z.object({ id: z.string(), entry: z.string().optional(), trace: traceSchema })),
});
export type Verdicts = z.output<typeof verdictsSchema>;

export const indexSchema = z.object({
  /** 2 if the first release's agent would misread it. Both have the same fields. */
  version: z.literal([1, 2]),
  /** The first commit that had this desired set and these verdicts, and its time. */
  commit: z.string(),
  time: z.number().optional(),
  /** By the commit of each mark that the hub knows the cluster to have. */
  verdicts: z.record(z.string(), verdictsSchema).optional(),
  set: desiredSetSchema,
  /** Present if the fleet has stages. */
  staging: stagingSchema.optional(),
  /** It is frozen and has no content. The hub wants to know where the cluster is, before it sends it anywhere. */
  isProbe: z.boolean().optional(),
  /** For the Flux engine: where the cluster can fetch local charts. */
  origin: z.object({ url: z.string().optional(), root: z.string() }).optional(),
  /** What encrypted files and built entries are substituted with, as JSON text, which keeps 64-bit integers whole. */
  scope: z.string().optional(),
  /** The SHA-256 of each bundle, by the digest under which `set` names its content. */
  bundles: z.record(z.string(), address),
});
export type Index = z.output<typeof indexSchema>;

export const INDEX_FORMAT: Format<Index> = {
  name: "the hub's index",
  version: 2,
  schema: indexSchema,
  recovery: 'Check what stands between the agent and the hub. Nothing is changed meanwhile.',
};

export const packScope = (scope: Scope): string => toJson(scope);
export const unpackScope = (text: string): Scope => fromJson(text) as unknown as Scope;

export const agentFactsSchema = z.object({
  features: z.array(z.string().max(100)).max(100),
  /** The distinct marks in its ledger. Absent if the pass did not get to read that. */
  marks: z.array(markSchema).max(1000).optional(),
});
export type AgentFacts = z.output<typeof agentFactsSchema>;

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
  history: historyEntriesSchema.optional(),
  agent: agentFactsSchema.optional(),
  /** Its ledger's log of sets. Absent if the pass did not get to read that. */
  sets: setLogSchema.optional(),
  /** A removal waits for a verdict that the index lacks. */
  needsVerdict: z.boolean().optional(),
});
export type AgentReport = z.output<typeof reportSchema>;

export const REPORT_FORMAT: Format<AgentReport> = {
  name: 'the report',
  version: 1,
  schema: reportSchema,
  recovery: 'Send it with fermata agent.',
};
