import type { Labels } from '../fleet/selector.ts';
import type { Ending, TroubleKind } from './memory.ts';
import type { Cause, Topic } from './notice.ts';

// The fleet as notifications see it. Times are in milliseconds.

export interface Trouble extends TroubleKind, Pick<Cause, 'state' | 'reason' | 'next' | 'commit'> {
  /** When this changes, it is another trouble: a fix was tried, and has failed too. */
  readonly fingerprint?: string | undefined;
  /** For one that a pass has found: when the pass before that one ended. */
  readonly endedBefore?: number;
}

export interface Change extends Topic, Pick<Cause, 'state' | 'reason' | 'commit'> {
  readonly at: number;
}

export interface ClusterState {
  readonly name: string;
  readonly labels: Labels;
  /** A pass is running there, or will be soon. */
  readonly isAwaited: boolean;
  /** When its last pass was asked for, and when that ended. */
  readonly asked: number;
  readonly ended: number;
  readonly troubles: readonly Trouble[];
  /** How a trouble has ended that is not listed. It may not have: a retry may be running, or the cluster be down. */
  endOf(kind: TroubleKind): Ending | undefined;
  readonly changes: readonly Change[];
}

export interface FleetState {
  readonly fleet: string;
  readonly clusters: readonly ClusterState[];
  /** Clusters may be missing that have not left the fleet. */
  readonly isPartial: boolean;
  /** A new receiver is told of no change from before this. */
  readonly began: number;
  subjectOf(commit: string): string | undefined;
}

export function keyOf({ event, type, id, isRepaired = false }: TroubleKind): string {
  return [event, type, isRepaired, id].join(' ');
}
