import { noteVerdict } from '../decide/failure.ts';
import type { GraphNode } from '../decide/graph.ts';
import { entryOf } from '../decide/ledger.ts';
import { isFailure, isTrouble, WAITS_FOR, type Outcome } from '../decide/outcome.ts';
import { revisionOf } from '../decide/states.ts';
import { chartLabel } from '../fleet/desired-set.ts';
import { observeRunningChart } from '../observe/running-chart.ts';
import type { Pass } from './context.ts';
import { visitConfig } from './steps/config.ts';
import { outcomeOfError } from './steps/outcomes.ts';
import { pruneConfig, settleLeftovers } from './steps/prune.ts';
import { visitRelease } from './steps/release.ts';
import { uninstallRelease } from './steps/uninstall.ts';
import type { Obstacle } from './walk-graph.ts';

const PHRASES: Partial<Record<Outcome['state'], string>> = { failed: 'has failed', stalled: 'has stalled' };

/** Runs one node of the graph, records its result, and says whether it holds the nodes that need it. */
export async function visit(
  pass: Pass,
  node: GraphNode,
  obstacle: Obstacle | undefined,
): Promise<Obstacle | undefined> {
  const { id, step } = node;
  const entry = entryOf(pass.ledger, id);
  const outcome = await runStep(pass, node, obstacle).catch(outcomeOfError);
  if (!outcome) return obstacle;

  const release = pass.ledger.releases[id];
  const chart =
    step.type === 'release'
      ? chartLabel(step.release.chart)
      : entry && 'chart' in entry
        ? entry.chart
        : undefined;
  const history = pass.atStart.histories.get(id) ?? [];
  const revision =
    release && pass.effects.areReal && outcome.state !== 'overridden'
      ? revisionOf(release.state)
      : history.at(-1)?.number;
  if (release)
    noteVerdict(release, outcome.state, chart, outcome.reason && pass.results.clean(outcome.reason));
  const runs =
    release && pass.effects.areReal
      ? ((await observeRunningChart(pass.observer.records, id, release, history)) ?? '')
      : chart;
  const charts = {
    chart,
    runningChart: runs === chart ? undefined : runs,
    failedChart: release?.failure?.chart,
  };
  const definition = isFailure(outcome) ? entry?.definition.slice(0, 12) : undefined;
  const { item, sum } = pass.results.add(
    { id, profile: entry?.profile, ...charts, revision: release && revision, definition },
    outcome,
  );
  // Only a sweep can tell that drift has gone.
  const keepsDrift = entry?.result.state === 'drifted' && sum.state === 'ready' && !sum.action && !pass.sweep;
  if (entry && !keepsDrift) entry.result = { state: sum.state, reason: sum.reason };
  // This release has made room for the next, which is about to save the ledger anyway.
  const isSavedSoon = step.type === 'release' && pass.slot.pendingCount > 0;
  if (outcome.action && !isSavedSoon) await pass.effects.saveLedger();
  pass.results.announce(item);

  if (obstacle ?? !(outcome.holdsDependents ?? isTrouble(outcome))) return obstacle;
  const what = step.type === 'uninstall' || step.type === 'prune' ? 'the removal of ' : '';
  const why = item.reason === undefined ? '' : `: ${item.reason.split('\n')[0] ?? ''}`;
  return {
    reason: `${WAITS_FOR} ${what}${id}, which ${PHRASES[outcome.state] ?? `is ${outcome.state}`}${why}`,
    deferred: outcome.state === 'pending',
  };
}

async function runStep(
  pass: Pass,
  { id, step }: GraphNode,
  obstacle: Obstacle | undefined,
): Promise<Outcome | undefined> {
  const [release, config] = [pass.ledger.releases[id], pass.ledger.configs[id]];
  switch (step.type) {
    case 'config':
      return config && visitConfig(pass, step.config, config, obstacle);
    case 'release':
      return release && visitRelease(pass, step.release, release, obstacle);
    case 'uninstall':
      return release && uninstallRelease(pass, id, release, obstacle);
    case 'prune':
      return config && pruneConfig(pass, id, config, obstacle);
    case 'cleanup':
      return settleLeftovers(pass, obstacle);
  }
}
