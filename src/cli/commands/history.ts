import pLimit from 'p-limit';

import { compareText, count, sortedSet } from '../../collections.ts';
import type { HistoryEntry } from '../../decide/cluster-history.ts';
import { FermataError } from '../../errors.ts';
import { suggest } from '../../fleet/suggest.ts';
import { HistoryStore } from '../../pass/state/history-store.ts';
import { LedgerStore } from '../../pass/state/ledger-store.ts';
import { historyLines, type Happening } from '../../report/history-text.ts';
import { kindOfItem } from '../../report/items.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import { selectClusters, usingRepository, type FleetOptions } from '../fleet-options.ts';
import { HubReader } from '../hub-reader.ts';
import { reachClusters, type Reached } from '../reach.ts';

export interface HistoryOptions extends FleetOptions {
  readonly hub?: string;
  /** In milliseconds. */
  readonly since?: number;
  readonly limit?: number;
}

interface Histories {
  readonly fleet: string;
  /** `ids` are of what the cluster has now. */
  readonly reached: readonly Reached<{ entries: readonly HistoryEntry[]; ids: readonly string[] }>[];
  readonly subjects: ReadonlyMap<string, string | undefined>;
}

const ENTRIES_AS_TEXT = 50;

export async function history(
  id: string | undefined,
  options: HistoryOptions,
  host: Host,
): Promise<ExitCode> {
  const { hub, since = 0, output, limit = output === 'text' ? ENTRIES_AS_TEXT : Infinity } = options;
  const { fleet, reached, subjects } = await (hub === undefined
    ? fromClusters(options, host)
    : fromHub(hub, options, host));
  const read = reached.flatMap((one) => ('value' in one ? { cluster: one.cluster, ...one.value } : []));
  const unread = reached.flatMap((one) => ('value' in one ? [] : one));
  const known = sortedSet(read.flatMap(({ ids, entries }) => [...ids, ...entries.map((entry) => entry.id)]));
  const isNamed = (one: string): boolean =>
    id === undefined || [one, one.replace(/^config:|@[^@]*$/g, '')].includes(id);
  if (id !== undefined && unread.length === 0 && !known.some(isNamed)) {
    throw new FermataError('usage', `no selected cluster has, or has had, the release ${id}`, {
      hint: suggest(id, known) ?? "Write NAMESPACE/NAME, or a config entry's path.",
    });
  }

  const all = read
    .flatMap(({ cluster, entries }) =>
      entries
        .filter((entry) => isNamed(entry.id) && Date.parse(entry.at) >= since)
        .map((entry): Happening => ({ cluster, ...entry, subject: subjects.get(entry.commit ?? '') })),
    )
    .sort((a, b) => compareText(b.at, a.at));
  const shown = all.slice(0, limit);
  const more = all.length - shown.length;
  const entries = shown.map((entry) => ({ type: kindOfItem(entry), ...entry }));
  printResult(host, output, { fleet, entries, more, unread }, (paint) => [
    ...(shown.length > 0
      ? historyLines(shown, paint)
      : [`Nothing is recorded${since > 0 ? ' for that time' : ''}.`]),
    ...(more > 0
      ? [
          '',
          paint(
            'dim',
            `Left out: ${count(more, 'older entry', 'older entries')}. Raise --limit to see more.`,
          ),
        ]
      : []),
    ...unread.map(
      (one) =>
        `${paint('bold', one.cluster)}: ${'error' in one ? paint('bad', one.error) : paint('plain', one.note)}`,
    ),
  ]);
  return unread.some((one) => 'error' in one) ? EXIT.trouble : EXIT.done;
}

async function fromClusters(options: HistoryOptions, host: Host): Promise<Histories> {
  const { fleet, reached } = await reachClusters(options, host, async (kube, identity) => {
    // Opening the ledger also tells whether this is the right cluster.
    const [{ ledger }, entries] = await Promise.all([
      LedgerStore.open(kube, identity),
      new HistoryStore(kube, identity.fleet).read(),
    ]);
    return { entries, ids: Object.keys({ ...ledger.releases, ...ledger.configs }) };
  });
  const commits = sortedSet(
    reached.flatMap((one) => ('value' in one ? one.value.entries.flatMap(({ commit }) => commit ?? []) : [])),
  );
  const subjects = await usingRepository(options, host, async (repository) => {
    // It only makes the commits readable, and a repository that has none yet has no subjects to give.
    await repository.at(options.ref ?? 'HEAD').catch(() => undefined);
    return pLimit(8).map(
      commits,
      async (commit) => [commit, (await repository.links(commit))?.subject] as const,
    );
  });
  return { fleet: fleet.name, reached, subjects: new Map(subjects) };
}

async function fromHub(url: string, options: HistoryOptions, host: Host): Promise<Histories> {
  const hub = new HubReader(url, host);
  const { fleet, clusters } = await hub.status();
  const named = clusters.map(({ cluster, labels, items }) => ({ name: cluster, labels, items }));
  const subjects = new Map<string, string>();
  const reached = await pLimit(16).map(selectClusters(named, options), async ({ name, items }) => {
    const copy = await hub.history(name);
    for (const [commit, subject] of Object.entries(copy.subjects)) subjects.set(commit, subject);
    return { cluster: name, value: { entries: copy.entries, ids: items.map((item) => item.id) } };
  });
  return { fleet, reached, subjects };
}
