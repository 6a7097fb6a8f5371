import { hasCode } from '../../errors.ts';
import { loadBase, type Cluster, type Fleet } from '../../fleet/load-fleet.ts';
import { Refused } from '../../fleet/problem.ts';
import { stagesOf } from '../../fleet/stages.ts';
import { warningsOf } from '../../fleet/warnings.ts';
import type { Repository, Snapshot } from '../../git/repository.ts';
import { byStage } from '../../plan/by-stage.ts';
import { barePlan, isInTrouble, type Plan } from '../../plan/plan.ts';
import { livePlan } from '../../preview/live-plan.ts';
import { planFleet } from '../../preview/plan-fleet.ts';
import { planMarkdown } from '../../report/plan-markdown.ts';
import { planLines } from '../../report/plan-text.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import {
  requireFleet,
  selectClusters,
  snapshotOf,
  usingRepository,
  type FleetOptions,
} from '../fleet-options.ts';
import { toolsFor } from '../tools.ts';

export interface PlanOptions extends FleetOptions {
  readonly base?: string;
  readonly live?: boolean;
  readonly render: boolean;
  readonly exitCode?: boolean;
}

export async function plan(options: PlanOptions, host: Host): Promise<ExitCode> {
  const result = await usingRepository(options, host, async (repository) => {
    const snapshot = await snapshotOf(repository, options.ref);
    try {
      const head = await requireFleet(snapshot);
      return await (options.live ? againstClusters : againstBase)(head, snapshot, repository, options, host);
    } catch (error) {
      // A comment is wanted for an invalid repository above all.
      if (!(error instanceof Refused) || options.output !== 'markdown') throw error;
      return barePlan(snapshot.commit, error.problems);
    }
  });
  printResult(host, options.output, result, (paint) =>
    options.output === 'markdown' ? [planMarkdown(result)] : planLines(result, paint),
  );

  if (result.problems.length > 0) return EXIT.invalid;
  if (result.live && result.notPlanned.length > 0) return EXIT.trouble;
  if ((result.live || options.exitCode) && isInTrouble(result)) return EXIT.trouble;
  return options.exitCode && result.totals.unchanged < result.totals.clusters ? EXIT.changes : EXIT.done;
}

async function againstClusters(
  head: Fleet,
  { commit }: Snapshot,
  repository: Repository,
  options: PlanOptions,
  host: Host,
): Promise<Plan> {
  const { runPasses } = await import('../passes.ts');
  const [source, clusters] = [{ repository, commit, fleet: head }, selectClusters(head.clusters, options)];
  const { results, problems } = await runPasses(host, source, clusters, { dryRun: true });
  return {
    ...byStage(livePlan(commit, results, problems), stagesOf(head)),
    warnings: await warningsOf(head),
  };
}

async function againstBase(
  head: Fleet,
  { commit }: Snapshot,
  repository: Repository,
  options: PlanOptions,
  host: Host,
): Promise<Plan> {
  const before = await repository.at(options.base ?? 'HEAD').catch((error: unknown) => {
    // Before the first commit, everything is new.
    if (options.base === undefined && hasCode(error, 'usage')) return undefined;
    throw error;
  });
  const base = before ? await loadBase(before.tree) : 'none';
  const selected = new Set(
    selectClusters([...head.clusters, ...(typeof base === 'string' ? [] : base.clusters)], options).map(
      ({ name }) => name,
    ),
  );
  return planFleet({
    commit,
    baseCommit: before?.commit,
    head,
    base,
    includes: ({ name }: Cluster) => selected.has(name),
    rendering: options.render ? { tools: toolsFor(host.env), signal: host.signal } : undefined,
  });
}
