import { createHash } from 'node:crypto';

import { groupBy, sortedBy, sortedSet } from '../collections.ts';
import type { ItemResult } from '../decide/outcome.ts';
import type { StageStatus } from '../decide/rollout/types.ts';
import type { ClusterStatus } from '../pass/status.ts';
import { describeTime, kindOfItem, nextCommand, toneOf, whyOf } from './items.ts';
import { escapeHtml as text } from './markdown.ts';
import { detailOfStage, passedOf, stateOfStage, toneOfStage } from './stage-text.ts';
import { SCRIPT, STYLE } from './status-page.ts';
import { statusSummary, urgencyOf } from './status-text.ts';
import { shortCommit } from './terminal.ts';

export interface StatusPage {
  readonly fleet: string;
  readonly clusters: readonly ClusterStatus[];
  readonly stages?: readonly StageStatus[] | undefined;
  /** An ISO time. */
  readonly at: string;
}

/** One page that needs nothing else: clusters by releases, with versions and states. */
export function statusHtml({ fleet, clusters, stages = [], at }: StatusPage): string {
  const rank = ({ error, items }: ClusterStatus): number =>
    Math.min(error === undefined ? 2 : 0, ...items.map(urgencyOf));
  const rows = sortedBy(clusters, ({ cluster }) => cluster).sort((a, b) => rank(a) - rank(b));
  const releases = clusters.flatMap(({ items }) => items.filter((item) => kindOfItem(item) === 'release'));
  const columns = sortedSet(releases.map(({ id }) => id));
  const usual = new Map(
    [...groupBy(releases, ({ id }) => id)].map(([id, items]) => [id, mostCommonChart(items)]),
  );
  const notices = rows.flatMap(noticesOf).sort((a, b) => a.urgency - b.urgency);

  const hash = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;
  const heads = columns.map(
    (id) =>
      `<th scope="col"><small>${text(id.replace(/\/.*/, '/'))}</small>${text(id.replace(/.*?\//, ''))}</th>`,
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${hash(STYLE)}; script-src ${hash(SCRIPT)}">
<title>${text(fleet)} · Fermata</title>
<style>${STYLE}</style>
<header>
<h1>${text(fleet)}</h1>
<p>${text(statusSummary(clusters))}. <time>As of ${text(describeTime(at))}.</time></p>
<input id="filter" type="search" aria-label="Filter" placeholder="Filter by cluster, release, version, state or profile">
<label><input id="unready" type="checkbox"> Only what is not ready</label>
<output id="count"></output>
</header>
${stages.length > 0 ? `<ol id="stages" aria-label="Stages">${stages.map(stageOf).join('\n')}</ol>` : ''}
<ul id="notices" aria-label="What is not ready">${notices.map(({ html }) => html).join('\n')}</ul>
<main tabindex="0"><table>
<thead><tr><th scope="col">Cluster</th>${heads.join('')}</tr></thead>
<tbody>${rows.map((row) => rowOf(row, columns, usual)).join('\n')}</tbody>
</table></main>
<footer>A version in <b>bold</b> differs from the one that most clusters run.</footer>
<script>${SCRIPT}</script>
</html>`;
}

function stageOf(stage: StageStatus): string {
  const state = `<span class="state ${toneOfStage(stage)}">${stateOfStage(stage)}</span>`;
  const where = `${stage.commit ? shortCommit(stage.commit) : 'no commit'}, ${passedOf(stage)} passed`;
  return `<li><b>${text(stage.name)}</b> ${state}<div>${text(where)}</div><div class="why">${text(detailOfStage(stage))}</div></li>`;
}

function mostCommonChart(items: readonly ItemResult[]): string | undefined {
  return [...groupBy(items, ({ chart }) => chart)].sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
}

function wordsOf(item: ItemResult): string {
  return text([item.id, item.state, item.chart, item.profile].join(' '));
}

function noticesOf({ cluster, error, stale, items }: ClusterStatus): { urgency: number; html: string }[] {
  const notice = (
    tone: string,
    state: string,
    words: string,
    subject: string,
    why = '',
    next?: string,
  ): string =>
    `<li data-words="${text(cluster)} ${words}"><span class="state ${tone}">${state}</span><span><b>${text(cluster)}</b> ${text(subject)}</span>` +
    `<span class="why">${text(why)}${next === undefined ? '' : ` <code>${text(next)}</code>`}</span></li>`;
  const word = stale ? 'stale' : 'unknown';
  return [
    ...(error === undefined ? [] : [{ urgency: 0, html: notice('bad', word, word, '', error) }]),
    ...items
      .filter(({ state }) => state !== 'ready')
      .map((item) => ({
        urgency: urgencyOf(item),
        html: notice(
          toneOf(item),
          item.state,
          wordsOf(item),
          item.id,
          whyOf(item),
          nextCommand(item, cluster),
        ),
      })),
  ];
}

function rowOf(
  { cluster, commit, error, note, lastSeen, stale, stage, items }: ClusterStatus,
  columns: readonly string[],
  usual: ReadonlyMap<string, string | undefined>,
): string {
  const byId = new Map(items.map((item) => [item.id, item]));
  const cells = columns.map((id) => {
    const item = byId.get(id);
    if (!item) return '<td></td>';
    const version = text(item.chart?.split(' ').at(-1) ?? '–');
    const title = [
      item.chart,
      item.profile && `profile ${item.profile}`,
      item.revision && `revision ${item.revision}`,
      whyOf(item),
    ];
    const state = item.state === 'ready' ? '' : `<small>${item.state}</small>`;
    const shown = item.chart === usual.get(id) ? version : `<b>${version}</b>`;
    return `<td class="${toneOf(item)}" data-words="${wordsOf(item)}" title="${text(title.filter(Boolean).join('\n'))}">${shown}${state}</td>`;
  });
  const standing = error === undefined ? commit && shortCommit(commit) : stale ? 'stale' : 'unknown';
  const remark = [stage, standing, lastSeen && `seen ${describeTime(lastSeen)}`].filter(Boolean).join(', ');
  const head = `<th scope="row" title="${text(error ?? note ?? '')}">${text(cluster)} <small>${text(remark)}</small></th>`;
  return `<tr data-words="${text([cluster, stage].filter(Boolean).join(' '))}${error === undefined ? '"' : ' unknown" class="unknown"'}>${head}${cells.join('')}</tr>`;
}
