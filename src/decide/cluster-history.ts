import * as z from 'zod';

import type { Format } from '../versioned.ts';
import { runningChart } from './failure.ts';
import type { Ledger } from './ledger.ts';
import { actionSchema, stateSchema, suspensionSchema } from './outcome.ts';

// What passes have done to one cluster. It is only for people to read: no decision goes by it.

const text = z.string().max(2000);

const entrySchema = z.object({
  /** An ISO time, by the API server's clock. */
  at: z.iso.datetime(),
  commit: z
    .string()
    .regex(/^[0-9a-f]{40,64}$/)
    .optional(),
  id: text,
  state: stateSchema,
  action: actionSchema.optional(),
  /** The chart that git wanted, and the one that ran before, if that was another. */
  chart: text.optional(),
  previousChart: text.optional(),
  revision: z.int().optional(),
  reason: text.optional(),
  suspension: suspensionSchema.optional(),
  /** The objects and fields that changed, never their values, and what the checks noted. */
  details: z.array(text).readonly().optional(),
  /** If the same was done again and again: how often, and when first. */
  repeats: z.object({ times: z.int(), since: z.iso.datetime() }).optional(),
});
export type HistoryEntry = z.output<typeof entrySchema>;

/** Newest first. */
export const historyEntriesSchema = z.array(entrySchema).readonly();

const historySchema = z.object({ version: z.literal(1), entries: historyEntriesSchema });
export type ClusterHistory = z.output<typeof historySchema>;

export const HISTORY_FORMAT: Format<ClusterHistory> = {
  name: "the cluster's history",
  version: 1,
  schema: historySchema,
  recovery: 'The next change starts a new one.',
};

export const ENTRIES_PER_ITEM = 50;
export const LARGEST_HISTORY = 512 * 1024;
const MOST_DETAILS = 12;
const LONGEST_TEXT = 500;

/** The history with those of `fresh` that say something new. What is past its bounds goes, oldest first. */
export function withEntries(
  entries: readonly HistoryEntry[],
  fresh: readonly HistoryEntry[],
): HistoryEntry[] {
  const all = [...entries];
  for (const entry of fresh.map(abridged)) {
    const last = all.find(({ id }) => id === entry.id);
    if (last && isRepeat(last, entry)) {
      const { times = 1, since = last.at } = last.repeats ?? {};
      all.splice(all.indexOf(last), 1);
      all.unshift({ ...entry, repeats: { times: times + 1, since } });
    } else if (isNews(last, entry)) all.unshift(entry);
  }
  const counts = new Map<string, number>();
  let bytes = 0;
  return all
    .sort((a, b) => Date.parse(b.at) - Date.parse(a.at))
    .filter(({ id }) => (counts.set(id, (counts.get(id) ?? 0) + 1).get(id) ?? 0) <= ENTRIES_PER_ITEM)
    .filter((entry) => (bytes += Buffer.byteLength(JSON.stringify(entry))) <= LARGEST_HISTORY);
}

/** A controller that fights every sweep must not push all else out. */
function isRepeat(last: HistoryEntry, { action, state, details = [] }: HistoryEntry): boolean {
  return (
    action === 'repair' &&
    last.action === action &&
    last.state === state &&
    details.join() === last.details?.join()
  );
}

function isNews(last: HistoryEntry | undefined, entry: HistoryEntry): boolean {
  const { action, state, commit, revision, reason, details } = entry;
  if (action) return true;
  if (!last) return state !== 'ready' || details !== undefined;
  // A reason may differ from one sweep to the next, while the trouble stays the same.
  return (
    last.state !== state || last.revision !== revision || (last.commit !== commit && last.reason !== reason)
  );
}

function abridged({ reason, details = [], ...entry }: HistoryEntry): HistoryEntry {
  const cut = (line: string): string =>
    line.length > LONGEST_TEXT ? `${line.slice(0, LONGEST_TEXT)}…` : line;
  const shown =
    details.length > MOST_DETAILS
      ? [...details.slice(0, MOST_DETAILS - 1), `and ${details.length - MOST_DETAILS + 1} more`]
      : details;
  return { ...entry, reason: reason && cut(reason), details: shown.length > 0 ? shown.map(cut) : undefined };
}

const UNRECORDED = 'found after a pass was killed, so it happened some time before this';

/** What the ledger shows to have been done, and a killed pass did not get to record. */
export function entriesMissed(entries: readonly HistoryEntry[], ledger: Ledger, at: string): HistoryEntry[] {
  const newest = new Map(entries.toReversed().map((entry) => [entry.id, entry]));
  const common = { at, commit: ledger.commit, details: [UNRECORDED] };
  const deployed = Object.entries(ledger.releases).flatMap(([id, release]): HistoryEntry[] => {
    const { state, changedIn, takeover, definition } = release;
    if (
      state.type !== 'deployed' ||
      changedIn !== ledger.generation ||
      newest.get(id)?.revision === state.revision
    )
      return [];
    const { revision } = state;
    // A takeover may have made no revision.
    const action = takeover?.definition === definition ? undefined : revision === 1 ? 'install' : 'upgrade';
    return [{ ...common, id, state: 'ready', action, chart: runningChart(release), revision }];
  });
  const gone = [...newest.values()].filter(
    ({ id, state, chart }) => chart !== undefined && state !== 'removed' && !ledger.releases[id],
  );
  return [
    ...deployed,
    ...gone.map(({ id, chart }): HistoryEntry => ({ ...common, id, chart, state: 'removed' })),
  ];
}
