import type { HistoryEntry } from '../decide/cluster-history.ts';
import { describeTime, DONE, toneOf, whyOf } from './items.ts';
import { shorten } from './markdown.ts';
import { shortCommit, table, type Paint, type Row } from './terminal.ts';

/** An entry of some cluster's history. `subject` is that of its commit, if that is at hand. */
export interface Happening extends HistoryEntry {
  readonly cluster: string;
  readonly subject?: string | undefined;
}

/** `upgraded`, `held`, or `failed, rolled back`. */
export function resultOf({ state, action }: HistoryEntry): string {
  if (!action) return state;
  if (state === 'ready' || state === 'removed') return DONE[action];
  return action === 'rollback' ? `${state}, rolled back` : state;
}

/** `web 1.4.0 → 1.5.0`. */
export function chartChangeOf({ chart = '', previousChart }: HistoryEntry): string {
  if (previousChart === undefined || chart === '') return chart;
  const name = `${previousChart.split(' ')[0] ?? ''} `;
  return `${previousChart} → ${chart.startsWith(name) ? chart.slice(name.length) : chart}`;
}

export function detailsOf({ repeats, details = [] }: HistoryEntry): string[] {
  return [...details, ...(repeats ? [`${repeats.times} times since ${describeTime(repeats.since)}`] : [])];
}

export function historyLines(happenings: readonly Happening[], paint: Paint): string[] {
  const titles = ['WHEN', 'CLUSTER', 'RELEASE', 'RESULT', 'CHART', 'REV', 'COMMIT'];
  return table([{ cells: titles.map((title) => ['dim', title]) }, ...happenings.map(rowOf)], paint);
}

function rowOf(happening: Happening): Row {
  const { at, cluster, id, revision, commit, subject = '' } = happening;
  const why = whyOf(happening);
  return {
    cells: [
      ['dim', describeTime(at)],
      cluster,
      id,
      [toneOf(happening), resultOf(happening)],
      chartChangeOf(happening),
      String(revision ?? ''),
      commit === undefined ? '' : `${shortCommit(commit)} ${shorten(subject, 60)}`,
    ],
    details: [
      ...(why === undefined ? [] : [['plain', why] as const]),
      ...detailsOf(happening).map((line) => ['dim', line] as const),
    ],
  };
}
