import { someOf } from '../collections.ts';
import { describePlace, type ReportedProblem } from '../fleet/problem.ts';
import { type Paint } from './terminal.ts';

export function problemLines(problems: readonly ReportedProblem[], paint: Paint): string[] {
  return problems.flatMap((problem) => [
    `${paint('bold', `${describePlace(problem)}:`)} ${paint('plain', [problem.field, problem.message].filter(Boolean).join(': '))}`,
    ...(problem.clusters.length > 0 ? [`    ${paint('dim', `on ${someOf(problem.clusters)}`)}`] : []),
    `    ${paint('warn', problem.fix)}`,
  ]);
}
