import type { Origin } from '../fleet/resolve/listing.ts';
import type { Ledger } from './ledger.ts';
import type { Listed, Mark } from './trace.ts';

// Marks: at which commit a cluster last had each thing listed. A mark never moves to an ancestor.

/** The commit in hand, as far as marks need it. */
export interface Lister {
  readonly head: Mark;
  /** The commits of those marks of the ledger that it may be an ancestor of. */
  readonly newer: ReadonlySet<string>;
  readonly originOf: (id: string, entry?: string) => Origin | undefined;
}

function thingsOf({ releases, configs, objects }: Ledger): { listed?: Listed | undefined }[] {
  return [...Object.values(releases), ...Object.values(configs), ...Object.values(objects)];
}

export function marksIn(ledger: Ledger): Mark[] {
  const marks = thingsOf(ledger).flatMap(({ listed }) => listed?.mark ?? []);
  return [...new Map(marks.map((mark) => [mark.commit, mark])).values()];
}

/** A ledger from before marks knows only the commit of its last pass. */
export function markUnmarked(ledger: Ledger): void {
  const { commit = 'none' } = ledger;
  for (const thing of thingsOf(ledger)) thing.listed ??= { mark: { commit, time: 0 } };
}

export function isBehindMark({ newer }: Lister, listed: Listed | undefined): boolean {
  return listed !== undefined && newer.has(listed.mark.commit);
}

/** For a thing that the commit lists. An object comes with its config entry. */
export function relisted(lister: Lister, id: string, known: Listed | undefined, entry?: string): Listed {
  return known && isBehindMark(lister, known)
    ? known
    : { mark: lister.head, origin: lister.originOf(id, entry) };
}
