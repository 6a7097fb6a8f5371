import { count } from '../../collections.ts';
import type { Check } from '../../doctor/check.ts';
import { examine } from '../../doctor/examine.ts';
import type { Desired } from '../../fleet/desired-set.ts';
import { reportProblems } from '../../fleet/problem.ts';
import { problemLines } from '../../report/problems.ts';
import { table, type Paint, type Row } from '../../report/terminal.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import {
  requireFleet,
  resolveEach,
  selectClusters,
  snapshotOf,
  usingRepository,
  type FleetOptions,
} from '../fleet-options.ts';
import { Screen } from '../screen.ts';

const TONES = { ok: 'good', skipped: 'dim', failed: 'bad' } as const;

export function doctor(options: FleetOptions, host: Host): Promise<ExitCode> {
  return usingRepository(options, host, async (repository) => {
    const fleet = await requireFleet(await snapshotOf(repository, options.ref));
    const clusters: Desired[] = [];
    const refusals = await resolveEach(fleet, selectClusters(fleet.clusters, options), (desired) =>
      clusters.push(desired),
    );
    const problems = reportProblems([], refusals);
    const checks = await examine({
      ...host,
      clusters,
      registries: fleet.spec.registries,
      notifications: fleet.spec.notifications,
      origin: (await repository.whereabouts()).url,
      console: new Screen(host),
    });

    const failures = checks.filter(({ status }) => status === 'failed').length;
    const isWell = failures + problems.length === 0;
    const trouble = [
      ...(failures > 0 ? [`${failures} of ${count(checks.length, 'check')} failed.`] : []),
      ...(problems.length > 0 ? [`The repository is invalid for ${count(refusals.length, 'cluster')}.`] : []),
    ];
    printResult(host, options.output, { fleet: fleet.name, ok: isWell, checks, problems }, (paint) => [
      ...checkLines(checks, paint),
      ...(problems.length > 0 ? ['', ...problemLines(problems, paint)] : []),
      '',
      isWell ? paint('good', 'Nothing is in the way.') : paint('bad', trouble.join(' ')),
    ]);
    return problems.length > 0 ? EXIT.invalid : isWell ? EXIT.done : EXIT.trouble;
  });
}

function checkLines(checks: readonly Check[], paint: Paint): string[] {
  const rowOf = (check: Check): Row => {
    const [first = '', ...rest] = check.message.split('\n');
    return {
      cells: [[TONES[check.status], check.status], check.type, `${check.subject}: ${first}`],
      details: [
        ...rest.map((line) => ['plain', line] as const),
        ...('fix' in check ? [['warn', check.fix] as const] : []),
      ],
    };
  };
  return table(checks.map(rowOf), paint);
}
