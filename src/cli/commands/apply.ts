import { hasStages } from '../../fleet/stages.ts';
import { Checkout } from '../../git/checkout.ts';
import { itemJson } from '../../report/items.ts';
import { passLines } from '../../report/pass-text.ts';
import { problemLines } from '../../report/problems.ts';
import { stageLines } from '../../report/stage-text.ts';
import { EXIT, printNotice, printResult, type ExitCode, type Host } from '../console.ts';
import { requireFleet, selectClusters, usingRepository, type FleetOptions } from '../fleet-options.ts';
import { runPasses, type FleetPasses } from '../passes.ts';
import { runStagedPasses, type StageOptions } from '../staged-passes.ts';

export interface ApplyOptions extends FleetOptions, StageOptions {
  readonly skipStages?: boolean;
  readonly exitCode?: boolean;
}

/** `apply`, and with their flag set, `sweep` and `takeover`. */
export function apply(options: ApplyOptions, host: Host): Promise<ExitCode> {
  return usingRepository(options, host, async (repository) => {
    const snapshot = await repository.at(options.ref ?? 'HEAD');
    if (
      options.ref === undefined &&
      repository instanceof Checkout &&
      (await repository.hasUncommittedChanges())
    ) {
      printNotice(
        host,
        'The working tree has changes that are not committed. Only what is committed counts.',
      );
    }
    const fleet = await requireFleet(snapshot);
    const { commit } = snapshot;
    const clusters = selectClusters(fleet.clusters, options);
    const run = hasStages(fleet) && !options.skipStages ? runStagedPasses : runPasses;
    const passes = await run(host, { repository, commit, fleet }, clusters, options);
    return reportPasses(passes, commit, options, host);
  });
}

export function reportPasses(
  { results, problems, stages }: FleetPasses,
  commit: string | undefined,
  options: Pick<ApplyOptions, 'output' | 'dryRun' | 'exitCode' | 'takeover'>,
  host: Host,
): ExitCode {
  const dryRun = options.dryRun === true;
  const clusters = results.map((result) => ({ ...result, items: result.items.map(itemJson) }));
  printResult(host, options.output, { commit, dryRun, clusters, problems, stages }, (paint) => [
    ...problemLines(problems, paint),
    ...(problems.length > 0 ? [''] : []),
    ...(results.length > 0
      ? passLines(results, dryRun, paint, dryRun && options.takeover)
      : ['The fleet has no clusters.']),
    ...(stages?.length ? ['', ...stageLines(stages, paint)] : []),
  ]);

  const items = results.flatMap((result) => result.items);
  if (problems.length > 0) return EXIT.invalid;
  if (results.some(({ status }) => status !== 'converged' && status !== 'skipped')) return EXIT.trouble;
  if (stages?.some(({ state }) => state === 'halted')) return EXIT.trouble;
  if (items.some((item) => item.drift?.some((drift) => drift.type === 'unknown'))) return EXIT.trouble;
  const isLeft = items.some((item) => item.state === 'drifted' || (dryRun && item.action));
  return options.exitCode && isLeft ? EXIT.changes : EXIT.done;
}
