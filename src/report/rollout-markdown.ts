import { markdownTable } from 'markdown-table';

import { count, groupBy, someOf } from '../collections.ts';
import { describeDrift } from '../decide/drift-report.ts';
import { isTrouble, type PassResult } from '../decide/outcome.ts';
import type { StageStatus } from '../decide/rollout/types.ts';
import { describeProblem, type ReportedProblem } from '../fleet/problem.ts';
import { headline, isQuiet, whyOf } from './items.ts';
import { code, dwindling, firstThatFits, prose, shorten } from './markdown.ts';
import { detailOfStage, passedOf, stateOfStage } from './stage-text.ts';

export interface Rollout {
  readonly results: readonly PassResult[];
  readonly problems: readonly ReportedProblem[];
  readonly stages?: readonly StageStatus[] | undefined;
}

interface Row {
  readonly cluster: string;
  /** Empty for a pass as a whole. */
  readonly id: string;
  readonly result: string;
  readonly detail: string;
  readonly isTrouble: boolean;
}

const LEVELS = dwindling({ rows: 300, width: 1500 }, [{ width: 300 }, { rows: 60 }, { rows: 10 }]);

/** What passes did, trouble first. The same result on many clusters is one row. */
export function rolloutMarkdown(title: string, { results, problems, stages = [] }: Rollout): string {
  const rows = results.flatMap(rowsOf).sort((a, b) => Number(b.isTrouble) - Number(a.isTrouble));
  const groups = [...groupBy(rows, ({ id, result, detail }) => [id, result, detail].join('\n')).values()];
  const table = (head: string[], body: string[][]): string =>
    body.length > 0 ? markdownTable([head, ...body], { alignDelimiters: false }) : '';

  return firstThatFits(LEVELS, ({ rows: most, width }) => {
    const sentence = (text: string): string => prose(shorten(text, width));
    const dropped = groups.slice(most).length + problems.slice(most).length;
    return [
      `### ${sentence(title)}`,
      problems
        .slice(0, most)
        .map((problem) => `- ⛔ ${sentence(describeProblem(problem))}`)
        .join('\n'),
      table(
        ['Stage', 'Commit', 'Passed', 'State', 'Detail'],
        stages.map((stage) =>
          [
            stage.name,
            stage.commit?.slice(0, 7) ?? 'none',
            passedOf(stage),
            stateOfStage(stage),
            detailOfStage(stage),
          ].map(sentence),
        ),
      ),
      table(
        ['Release', 'Result', 'Clusters', 'Detail'],
        groups.slice(0, most).map((group) => {
          const [{ id, result, detail, isTrouble }] = group;
          const clusters = someOf(
            group.map(({ cluster }) => cluster),
            5,
          );
          return [
            id ? code(shorten(id, 150)) : 'The pass',
            `${isTrouble ? '⛔ ' : ''}${result}`,
            prose(clusters),
            sentence(detail),
          ];
        }),
      ),
      results.length > 0 && groups.length === 0 ? 'Nothing had to change.' : '',
      dropped > 0 ? `Left out to fit: ${count(dropped, 'row')}. The job's log has all of it.` : '',
    ]
      .filter(Boolean)
      .join('\n\n');
  });
}

function rowsOf({ cluster, status, reason, items }: PassResult): Row[] {
  const result = status === 'error' ? 'failed' : status === 'continue' ? 'not finished' : status;
  const own = reason === undefined ? [] : [{ id: '', result, detail: reason, isTrouble: status === 'error' }];
  const others = items
    .filter((item) => !isQuiet(item))
    .map((item) => ({
      id: item.id,
      result: headline(item),
      detail: [whyOf(item) ?? item.chart, ...(item.notes ?? []), ...(item.drift ?? []).map(describeDrift)]
        .filter(Boolean)
        .join('; '),
      isTrouble: isTrouble(item),
    }));
  return [...own, ...others].map((row) => ({ ...row, cluster }));
}
