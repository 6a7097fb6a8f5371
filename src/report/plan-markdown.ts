import { markdownTable } from 'markdown-table';

import { count } from '../collections.ts';
import type { Plan } from '../plan/plan.ts';
import { code, dwindling, escapeHtml, fenced, firstThatFits, prose, shorten } from './markdown.ts';
import {
  attentionOf,
  detailLines,
  FULL_DETAIL,
  planTitle,
  remarksOf,
  summaryRows,
  variantsOf,
  where,
} from './plan-outline.ts';
import type { Attention, Detail, Variant } from './plan-outline.ts';

interface Level extends Detail {
  /** Of one release, and of all. */
  readonly variants: number;
  readonly folds: number;
  readonly rows: number;
  readonly attention: number;
  readonly sentence: number;
}

const LEVELS = dwindling<Level>(
  {
    objects: 200,
    fields: 60,
    width: 300,
    lines: 60,
    variants: 10,
    folds: 200,
    rows: 200,
    attention: Infinity,
    sentence: 600,
  },
  [
    { fields: 12, width: 120, lines: 8, variants: 3 },
    { fields: 3, objects: 30, lines: 2, variants: 1 },
    { fields: 0, objects: 12, folds: 40 },
    { folds: 0 },
    { rows: 60, sentence: 300 },
    { attention: 100 },
    { rows: 10, attention: 15, sentence: 160 },
  ],
);

const MARKS = { stop: '⛔', danger: '⚠️', caution: 'ℹ️' };

/** A plan that fits one comment. Totals and warnings stand above the folds, and are the last to be cut. */
export function planMarkdown(plan: Plan): string {
  const [attention, rows, variants] = [attentionOf(plan), summaryRows(plan), variantsOf(plan)];
  const command = `fermata plan${plan.live ? ' --live' : plan.base ? ` --base ${plan.base.slice(0, 12)}` : ''}`;

  return firstThatFits(LEVELS, (level) => {
    const folds = variants.filter(({ rank }) => rank < level.variants).slice(0, level.folds);
    const items = attention.slice(0, level.attention).map((one) => attentionItem(one, level));
    const cells = rows
      .slice(0, level.rows)
      .map(({ stage, id, summary, clusters }) => [
        ...(stage === undefined ? [] : [prose(stage)]),
        code(shorten(id, 150)),
        prose(shorten(summary, 150)),
        prose(clusters),
      ]);
    const isCut = (one: Variant): boolean =>
      detailLines(one, level).join() !== detailLines(one, FULL_DETAIL).join();
    const dropped = [
      attention.length > items.length ? count(attention.length - items.length, 'warning') : '',
      rows.length > cells.length ? count(rows.length - cells.length, 'row') : '',
      variants.length > folds.length ? count(variants.length - folds.length, 'diff') : '',
      folds.some(isCut) ? 'the fields and values marked …' : '',
    ].filter(Boolean);
    return [
      `### ${prose(planTitle(plan))}`,
      ...remarksOf(plan).map((remark) => `> ${prose(shorten(remark, 600))}`),
      items.length > 0 ? `**Needs attention**\n\n${items.join('\n')}` : '',
      rows.length > 0
        ? markdownTable([[...(plan.stages ? ['Stage'] : []), 'Release', 'Change', 'Clusters'], ...cells], {
            alignDelimiters: false,
          })
        : '',
      ...folds.map((variant) => fold(variant, level)),
      dropped.length > 0 ? `Left out to fit: ${dropped.join(', ')}. For all of it, run \`${command}\`.` : '',
    ]
      .filter(Boolean)
      .join('\n\n');
  });
}

function attentionItem({ level, subject, clusters, text }: Attention, { sentence }: Level): string {
  const about = [subject && code(shorten(subject, 150)), prose(where(clusters))].filter(Boolean).join(' on ');
  return `- ${MARKS[level]} ${about ? `${about}: ` : ''}${prose(shorten(text, sentence))}`;
}

function fold(change: Variant, level: Level): string {
  const summary = `<code>${escapeHtml(shorten(change.id, 150).replaceAll('\n', ' '))}</code> on ${escapeHtml(where(change.clusters))}`;
  return `<details><summary>${summary}</summary>\n\n${fenced('diff', detailLines(change, level))}\n\n</details>`;
}
