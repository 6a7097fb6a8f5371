import { count } from '../collections.ts';
import { isTrouble, type ItemResult } from '../decide/outcome.ts';
import type { StageStatus } from '../decide/rollout/types.ts';
import type { ClusterStatus } from '../pass/status.ts';
import { describeTime, kindOfItem, nextCommand, toneOf, whyOf } from './items.ts';
import { stageLines } from './stage-text.ts';
import { shortCommit, table, type Paint, type Row } from './terminal.ts';

/** Trouble first, then what people have set aside, then the rest. */
export function urgencyOf(item: ItemResult): number {
  return isTrouble(item) ? 0 : item.state === 'ready' ? 2 : 1;
}

export function statusSummary(clusters: readonly ClusterStatus[]): string {
  const items = clusters.flatMap((cluster) => cluster.items);
  const releases = items.filter((item) => kindOfItem(item) === 'release');
  const [troubled, aside] = [0, 1].map(
    (urgency) => items.filter((item) => urgencyOf(item) === urgency).length,
  );
  const stale = clusters.filter((cluster) => cluster.stale).length;
  const unknown = clusters.filter((cluster) => cluster.error !== undefined).length - stale;
  const unseen = clusters.filter(({ note, error, items }) => note && !error && items.length === 0).length;
  const parts = [
    troubled ? `${troubled} ${troubled === 1 ? 'needs' : 'need'} attention` : '',
    aside ? `${aside} suspended, overridden or drifted` : '',
    stale ? `${count(stale, 'cluster')} stale` : '',
    unknown ? `${count(unknown, 'cluster')} in an unknown state` : '',
    unseen ? `${count(unseen, 'cluster')} with no result` : '',
  ].filter(Boolean);
  return `${count(releases.length, 'release')} on ${count(clusters.length, 'cluster')}${parts.length > 0 ? `: ${parts.join(', ')}` : releases.length > 0 ? ', all ready' : ''}`;
}

/** One line for each release, and for each config entry that is not ready. */
export function statusLines(
  clusters: readonly ClusterStatus[],
  paint: Paint,
  stages?: readonly StageStatus[],
  warnings: readonly string[] = [],
): string[] {
  const rows = clusters.flatMap(({ cluster, commit, lastSeen, items }) =>
    items
      .filter((item) => kindOfItem(item) === 'release' || item.state !== 'ready')
      .map((item) => ({ urgency: urgencyOf(item), row: rowOf(item, cluster, commit, lastSeen) })),
  );
  const [oldest] = clusters.flatMap(({ lastSeen }) => lastSeen ?? []).sort();
  const header: Row = {
    cells: [
      'CLUSTER',
      'RELEASE',
      'STATE',
      'CHART',
      'REV',
      'PROFILE',
      'COMMIT',
      oldest ? 'LAST SEEN' : '',
    ].map((title) => ['dim', title]),
  };
  const remarks = clusters.flatMap(({ cluster, error, note }) =>
    (error ?? note) === undefined
      ? []
      : [`${paint('bold', cluster)}: ${paint(error === undefined ? 'plain' : 'bad', error ?? note ?? '')}`],
  );
  const body =
    rows.length > 0
      ? table([header, ...rows.toSorted((a, b) => a.urgency - b.urgency).map(({ row }) => row)], paint)
      : [];
  return [
    [`${statusSummary(clusters)}${oldest ? `. The oldest of this is from ${describeTime(oldest)}` : ''}.`],
    stages ? stageLines(stages, paint) : [],
    remarks,
    body,
  ]
    .filter((part) => part.length > 0)
    .flatMap((part, index) => (index > 0 ? ['', ...part] : part))
    .concat(warnings.map((warning) => paint('warn', `warning: ${warning}`)));
}

function rowOf(
  item: ItemResult,
  cluster: string,
  commit: string | undefined,
  lastSeen: string | undefined,
): Row {
  const [why, next] = [whyOf(item), nextCommand(item, cluster)];
  return {
    cells: [
      cluster,
      item.id,
      [toneOf(item), item.state],
      item.chart ?? '',
      String(item.revision ?? ''),
      item.profile ?? '',
      ['dim', commit ? shortCommit(commit) : ''],
      ['dim', describeTime(lastSeen ?? '')],
    ],
    details: [
      ...(why === undefined ? [] : [['plain', why] as const]),
      ...(next === undefined ? [] : [['dim', `next: ${next}`] as const]),
    ],
  };
}
