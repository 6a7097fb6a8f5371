import type { HistoryEntry } from '../decide/cluster-history.ts';
import { chartChangeOf, detailsOf, resultOf } from '../report/history-text.ts';
import { describeTime, toneOf, whyOf } from '../report/items.ts';
import { printable, shortCommit } from '../report/terminal.ts';
import type { EntryView } from './view.ts';

export function historyView(
  entries: readonly HistoryEntry[],
  subjects: Readonly<Record<string, string>>,
): EntryView[] {
  return entries.map((entry) => {
    const { id, at, revision, commit } = entry;
    return {
      id,
      when: describeTime(at),
      result: resultOf(entry),
      tone: toneOf(entry),
      what: printable([chartChangeOf(entry), revision && `revision ${revision}`].filter(Boolean).join(', ')),
      commit:
        commit === undefined ? '' : printable(`${shortCommit(commit)} ${subjects[commit] ?? ''}`.trim()),
      details: [whyOf(entry) ?? [], detailsOf(entry)].flat().map(printable),
    };
  });
}
