import { count, groupBy } from '../collections.ts';
import { describeDrift } from '../decide/drift-report.ts';
import { isTrouble, type ItemResult, type PassResult } from '../decide/outcome.ts';
import { headline, isQuiet, kindOfItem, toneOf, whyOf } from './items.ts';
import { shortCommit, table, type Paint, type Row, type Tone } from './terminal.ts';

const STATUS: Readonly<Record<PassResult['status'], readonly [Tone, string]>> = {
  converged: ['good', 'converged'],
  unconverged: ['bad', 'not converged'],
  continue: ['warn', 'not finished'],
  skipped: ['warn', 'skipped'],
  error: ['bad', 'failed'],
};

function leavesDrift({ status, items }: PassResult): boolean {
  return status === 'converged' && items.some(({ state }) => state === 'drifted');
}

function verdictOn(result: PassResult, dryRun: boolean): readonly [Tone, string] {
  const [tone, word] =
    dryRun && result.status === 'converged' ? (['good', 'checked'] as const) : STATUS[result.status];
  return leavesDrift(result) ? ['warn', `${word}, with drift,`] : [tone, word];
}

/** `2 upgraded, 1 blocked, 9 unchanged`. */
export function tally(items: readonly ItemResult[], dryRun = false): string {
  const ordered = items.toSorted((a, b) => Number(isQuiet(a)) - Number(isQuiet(b)));
  return [...groupBy(ordered, (item) => headline(item, dryRun))]
    .map(([word, group]) => `${group.length} ${word}`)
    .join(', ');
}

export function itemRow(item: ItemResult, dryRun: boolean, withSteps = false): Row {
  const steps = withSteps && kindOfItem(item) !== 'takeover' ? (item.operations ?? []) : [];
  const why = item.drift?.length && item.state === 'drifted' ? undefined : whyOf(item);
  const revision = item.revision !== undefined && !dryRun ? `revision ${item.revision}` : '';
  return {
    cells: [[toneOf(item), headline(item, dryRun)], item.id, ['dim', item.chart ?? ''], ['dim', revision]],
    details: [
      ...(why === undefined ? [] : [['plain', why] as const]),
      ...[...(item.notes ?? []), ...steps, ...(item.drift ?? []).map(describeDrift)].map(
        (note) => ['dim', note] as const,
      ),
    ],
  };
}

/** What passes did, cluster by cluster. Items to which nothing happened are only counted. */
export function passLines(
  results: readonly PassResult[],
  dryRun: boolean,
  paint: Paint,
  withSteps = false,
): string[] {
  const lines = results.flatMap((result) => {
    const { cluster, commit, status, reason, items } = result;
    const [tone, word] = verdictOn(result, dryRun);
    const where = status === 'error' || status === 'skipped' ? '' : ` at ${shortCommit(commit)}`;
    const summary = reason ?? (tally(items, dryRun) || 'no profile selects it');
    const shown = items
      .filter((item) => !isQuiet(item))
      .toSorted((a, b) => Number(isTrouble(b)) - Number(isTrouble(a)));
    const heading = `${paint('bold', cluster)} ${paint(tone, word)}${where}: ${paint('plain', summary)}`;
    return [
      heading,
      ...table(
        shown.map((item) => itemRow(item, dryRun, withSteps)),
        paint,
        '  ',
      ),
    ];
  });
  if (results.length < 2 || dryRun) return lines;
  const converged = results.filter((result) => result.status === 'converged').length;
  const drifted = results.filter(leavesDrift).length;
  const caveat = drifted > 0 ? `, ${drifted} with drift` : '';
  return [...lines, '', `${converged} of ${count(results.length, 'cluster')} converged${caveat}.`];
}
