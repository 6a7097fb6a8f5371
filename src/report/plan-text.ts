import type { Plan } from '../plan/plan.ts';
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
import { table, type Paint, type Row, type Tone } from './terminal.ts';

const TONES: Readonly<Record<string, Tone>> = {
  '+': 'good',
  '-': 'bad',
  '!': 'warn',
  '#': 'dim',
  stop: 'bad',
  danger: 'warn',
};

export function planLines(plan: Plan, paint: Paint): string[] {
  const attention = attentionOf(plan).map(({ level, subject, clusters, text }) => {
    const about = [subject, where(clusters)].filter(Boolean).join(' on ');
    return `  - ${about ? `${paint('bold', about)}: ` : ''}${paint(TONES[level] ?? 'plain', text.replaceAll('\n', '\n    '))}`;
  });
  const header: Row = {
    cells: [plan.stages ? 'STAGE' : '', 'RELEASE', 'CHANGE', 'CLUSTERS'].map((title) => ['dim', title]),
  };
  const rows = summaryRows(plan).map(({ stage = '', id, summary, clusters }): Row => ({
    cells: [stage, id, summary, clusters],
  }));
  const sections = [
    [paint('bold', planTitle(plan)), ...remarksOf(plan).map((remark) => paint('warn', remark))],
    attention.length > 0 ? ['Needs attention', ...attention] : [],
    rows.length > 0 ? table([header, ...rows], paint) : [],
    ...variantsOf(plan).map((change) => [
      `${paint('bold', change.id)} on ${where(change.clusters)}`,
      ...detailLines(change, { ...FULL_DETAIL, width: 400 }).map(
        (line) => `  ${paint(TONES[line.charAt(0)] ?? 'plain', line)}`,
      ),
    ]),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}
