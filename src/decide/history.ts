import { LET_GO } from './marks.ts';

/** What the labels of one of Helm's records say. */
export interface Revision {
  readonly number: number;
  readonly status: string;
  /** When Helm last wrote it, in milliseconds. */
  readonly modified: number;
  readonly fleet: string | undefined;
  /**
   * Whether Fermata made it. Helm copies labels into later revisions, so the label holds the number of the
   * revision that it was meant for.
   */
  readonly stamped: boolean;
  /** When the pass that made it began to. */
  readonly started?: number | undefined;
  /** Those that are not Helm's own, which the next revision inherits. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly resourceVersion?: string | undefined;
}

/** A release's retained revisions, oldest first. Empty if it does not exist. */
export type History = readonly Revision[];

export const REVISION_LABEL = 'fermata/revision';
export const STARTED_LABEL = 'fermata/started';

export function isInstalled(history: History): boolean {
  return history.length > 0 && history.at(-1)?.status !== 'uninstalled';
}

/** By that fleet, or by any. */
export function isLetGo(history: History, fleet?: string): boolean {
  return history.some(({ labels = {} }) => LET_GO in labels && labels[LET_GO] === (fleet ?? labels[LET_GO]));
}

/** Whether someone else has had the release. After a lost ledger, Fermata takes over some of its own making. */
export function isOthers(history: History): boolean {
  return isLetGo(history) || history.some(({ stamped }) => !stamped);
}

/** Helm is working on it, or was killed while it did. */
export function isUnfinished({ status }: Revision): boolean {
  return status.startsWith('pending-') || status === 'uninstalling';
}

export function lastDeployed(history: History): Revision | undefined {
  return history.findLast((revision) => revision.status === 'deployed');
}

/** The revisions whose objects may be live: the last deployed one, and all that were tried after it. */
export function liveRevisions(history: History): Revision[] {
  if (!isInstalled(history)) return [];
  const base = lastDeployed(history) ?? history.findLast((revision) => revision.status === 'superseded');
  return history.filter((revision) => revision.number >= (base?.number ?? 0));
}

export function nextRevision(history: History): number {
  return (history.at(-1)?.number ?? 0) + 1;
}
