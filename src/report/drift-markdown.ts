import { markdownTable } from 'markdown-table';

import { compareText, count, groupBy, someOf } from '../collections.ts';
import { describeDrift, type Drift } from '../decide/drift-report.ts';
import { code, dwindling, firstThatFits, prose, shorten } from './markdown.ts';

export interface FleetDrift {
  readonly clusters: number;
  readonly drifted: readonly { readonly cluster: string; readonly id: string; readonly drift: Drift }[];
  /** `since` is the time of the agent's last report, if it ever made one. */
  readonly stale: readonly { readonly cluster: string; readonly since: number | undefined }[];
  /** Clusters of which nothing can be said. */
  readonly unchecked: readonly { readonly cluster: string; readonly why: string }[];
}

const LEVELS = dwindling({ rows: 300, names: 10, width: 500 }, [
  { rows: 100, names: 3, width: 200 },
  { rows: 12, names: 1, width: 150 },
]);

/** It holds nothing that changes with the clock, so the issue is edited only when the facts change. */
export function driftMarkdown({ clusters, drifted, stale, unchecked }: FleetDrift): string {
  const places = new Set(drifted.map(({ cluster }) => cluster));
  const totals = [
    places.size > 0
      ? `Drift on ${places.size} of ${count(clusters, 'cluster')}`
      : `No drift found on ${count(clusters - stale.length - unchecked.length, 'cluster')}`,
    stale.length > 0 ? `${stale.length} stale` : '',
    unchecked.length > 0 ? `${unchecked.length} not checked` : '',
  ];
  const findings = [...groupBy(drifted, ({ id, drift }) => `${id} ${describeDrift(drift)}`)]
    .sort(([left, a], [right, b]) => b.length - a.length || compareText(left, right))
    .map(([, group]) => group);
  const unknowns = [
    ...groupBy(
      [...stale.map(({ cluster, since }) => ({ cluster, why: silence(since) })), ...unchecked],
      ({ why }) => why,
    ),
  ];
  const [first] = places;

  return firstThatFits(LEVELS, ({ rows, names, width }) => {
    const list = (group: readonly { cluster: string }[]): string =>
      prose(
        someOf(
          group.map(({ cluster }) => cluster),
          names,
        ),
      );
    const cells = findings
      .slice(0, rows)
      .map((group) => [
        code(shorten(group[0].id, 150)),
        prose(shorten(describeDrift(group[0].drift), width)),
        list(group),
      ]);
    const items = unknowns.slice(0, rows).map(([why, group]) => `- **${list(group)}**: ${prose(why)}`);
    const dropped = findings.length + unknowns.length - cells.length - items.length;
    return [
      `### ${totals.filter(Boolean).join(', ')}`,
      cells.length > 0
        ? markdownTable([['Release', 'Drift', 'Clusters'], ...cells], { alignDelimiters: false })
        : '',
      items.length > 0 ? `**Unknown**\n\n${items.join('\n')}` : '',
      dropped > 0
        ? `Left out to fit: ${count(dropped, 'row')}. For all of it, run \`fermata status --hub URL\`.`
        : '',
      first === undefined
        ? ''
        : `To compare again, run ${code(`fermata sweep --dry-run --cluster ${first}`)}.`,
      items.length + cells.length > 0
        ? 'Fermata keeps this issue up to date, and closes it when every cluster is clean.'
        : '',
    ]
      .filter(Boolean)
      .join('\n\n');
  });
}

function silence(since: number | undefined): string {
  if (since === undefined) return 'stale, its agent has never reported';
  return `stale, its agent has been silent since ${new Date(since).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
}
