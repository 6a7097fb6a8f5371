import * as z from 'zod';

import type { StageRules } from '../../fleet/stages.ts';
import { setLogSchema } from '../set-log.ts';

/** What is known of one cluster. Its times are by the clock of whoever decides. */
export const standingSchema = z.discriminatedUnion('type', [
  /** A new cluster has no sets. */
  z.object({ type: z.literal('known'), sets: setLogSchema }),
  /** With no reason, a pass is on its way to find out. */
  z.object({ type: z.literal('unknown'), reason: z.string().optional() }),
  /** `sets` are a silent agent's, with the one that it will apply when it is back. */
  z.object({ type: z.literal('unreachable'), reason: z.string().optional(), sets: setLogSchema.optional() }),
]);
export type Standing = z.output<typeof standingSchema>;

export interface Member {
  readonly name: string;
  readonly standing: Standing;
  readonly isFrozen: boolean;
  /** Whether whoever asks can send it to a commit. A command can, for the push clusters that it selects. */
  readonly isMovable: boolean;
}

export interface StageInput extends StageRules {
  readonly members: readonly Member[];
  /** What the last decision said of the stage, for one who remembers that. */
  readonly before?: Course | undefined;
}

/** What one commit wants of one cluster. */
export interface SetFacts {
  readonly contents: string;
  /** Of its releases and config entries. */
  readonly ids: readonly string[];
  /** The commit lacks the cluster, whose document is therefore the head's. */
  readonly lacksCluster: boolean;
}

/** What git says. The answers are asked for one by one, since a large fleet takes seconds to resolve. */
export interface CommitFacts {
  readonly head: string;
  /** The head, and those of its ancestors that clusters or the rules name. */
  readonly newestFirst: readonly string[];
  /** Nothing if the commit is invalid for the cluster, or cannot be read. */
  setOf(cluster: string, commit: string): Promise<SetFacts | undefined>;
  definitionOf(cluster: string, commit: string, release: string): Promise<string | undefined>;
  /** For two commits of `newestFirst`. Past a merge, a newer one need not descend from an older. */
  descends(commit: string, ancestor: string): Promise<boolean>;
  /** When it was committed, in milliseconds. */
  timeOf(commit: string): Promise<number>;
  hasRulesOfHead(commit: string): Promise<boolean>;
}

/** The commit that a stage is taking its clusters to, since when, and whether it left another unfinished for it. */
export const courseSchema = z.object({ commit: z.string(), since: z.number(), hasCutShort: z.boolean() });
export type Course = z.output<typeof courseSchema>;

export const stageStatusSchema = z.object({
  name: z.string(),
  /** Absent while none of its clusters has had one. */
  commit: z.string().optional(),
  /** Its clusters that are not frozen, and how many of them have passed that commit. */
  clusters: z.int(),
  passed: z.int(),
  frozen: z.array(z.string()).readonly(),
  /** `waiting` is for an earlier stage or a promotion, and `held` for something that a person must look at. */
  state: z.enum(['up-to-date', 'rolling-out', 'soaking', 'waiting', 'held', 'halted']),
  reason: z.string().optional(),
  /** When its soak ends, as an ISO time. */
  until: z.string().optional(),
});
export type StageStatus = z.output<typeof stageStatusSchema>;

/** Where one cluster should be, and why. */
export interface Target {
  readonly stage: string;
  /** Absent for a cluster that has had no commit, or of which that is not known. It gets none. */
  readonly commit: string | undefined;
  /**
   * `follows`: it is at its stage's commit, or may go there now. `reverts`: it goes back, out of turn.
   * `queued`: it waits for a place in the batch. `stays`: it is held at its own commit.
   */
  readonly why: 'follows' | 'reverts' | 'queued' | 'stays';
  /** Going there changes its desired set. */
  readonly isChange: boolean;
  /** It has that commit, or gets it, out of turn. */
  readonly isAhead: boolean | undefined;
  /** It needs a pass all the same: to tell where it is, to look at its health, or to note a revert. */
  readonly needsLook: boolean;
}

export interface Rollout {
  readonly stages: readonly StageStatus[];
  readonly targets: ReadonlyMap<string, Target>;
  /** By stage, to be handed in as `before`. */
  readonly courses: ReadonlyMap<string, Course>;
  /** When time alone will change this decision. */
  readonly wakeAt: number | undefined;
}
