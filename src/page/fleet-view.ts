import { groupBy, remember, sortedBy } from '../collections.ts';
import { describeDrift } from '../decide/drift-report.ts';
import { isWaitingForOther, type ItemResult } from '../decide/outcome.ts';
import type { StageStatus } from '../decide/rollout/types.ts';
import type { Labels } from '../fleet/selector.ts';
import type { ClusterStatus } from '../pass/status.ts';
import { describeTime, kindOfItem, nextCommand, nextForCluster, toneOf, whyOf } from '../report/items.ts';
import { detailOfStage, stateOfStage, toneOfStage } from '../report/stage-text.ts';
import { statusSummary, urgencyOf } from '../report/status-text.ts';
import { printable, shortCommit } from '../report/terminal.ts';
import type { ClusterView, FleetView, ItemView, StageView } from './view.ts';

export interface ShownFleet {
  readonly fleet: string;
  readonly clusters: readonly (ClusterStatus & {
    readonly labels?: Labels | undefined;
    readonly pull?: boolean;
  })[];
  readonly stages?: readonly StageStatus[] | undefined;
  /** Newest first. */
  readonly heads?: readonly { readonly commit: string; readonly subject: string }[];
  readonly warnings?: readonly string[] | undefined;
}

export function fleetView({
  fleet,
  clusters,
  stages = [],
  heads = [],
  warnings = [],
}: ShownFleet): FleetView {
  const usual = usualCharts(clusters.flatMap(({ items }) => items));
  const items: ItemView[] = [];
  const places = new Map<string, number>();
  const placeOf = (item: ItemResult, cluster: string): number => {
    const add = (): number => items.push(itemView(item, cluster, usual.get(item.id))) - 1;
    return item.state === 'ready'
      ? remember(places, [item.id, item.chart, item.profile].join('\n'), add)
      : add();
  };
  const rank = ({ error, items: own }: ClusterStatus): number =>
    own.reduce((least, item) => Math.min(least, urgencyOf(item)), error === undefined ? 2 : 0);

  const ranked = sortedBy(clusters, ({ cluster }) => cluster).map((status) => ({
    status,
    rank: rank(status),
  }));
  const rows = ranked
    .sort((a, b) => a.rank - b.rank)
    .map(({ status }): ClusterView => {
      const {
        cluster: name,
        stage,
        labels = {},
        pull = false,
        commit,
        lastSeen,
        error,
        stale,
        note,
      } = status;
      return {
        name,
        stage,
        labels: Object.entries(labels).map((label) => label.join('=')),
        commit: commit && shortCommit(commit),
        lastSeen: lastSeen && describeTime(lastSeen),
        trouble:
          error === undefined
            ? undefined
            : {
                state: stale ? 'stale' : 'unknown',
                reason: printable(error.replace(/^stale: /, '')),
                next: nextForCluster(name, pull),
              },
        note,
        items: status.items.map((item) => placeOf(item, name)),
        revisions: status.items.map(({ revision = 0 }) => revision),
      };
    });

  const head = heads[0] && shortCommit(heads[0].commit);
  const named = new Set([
    head,
    ...rows.map(({ commit }) => commit),
    ...stages.map(({ commit }) => commit?.slice(0, 7)),
  ]);
  const subjects = heads.map(({ commit, subject }) => [shortCommit(commit), printable(subject)] as const);
  return {
    fleet,
    summary: statusSummary(clusters),
    head,
    subjects: Object.fromEntries(subjects.filter(([commit]) => named.has(commit))),
    warnings,
    stages: stages.map(stageView),
    items,
    clusters: rows,
  };
}

/** By id, the chart that most clusters run. */
function usualCharts(items: readonly ItemResult[]): Map<string, string | undefined> {
  const mostCommon = (group: readonly ItemResult[]): string | undefined =>
    [...groupBy(group, ({ chart }) => chart)].sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
  return new Map([...groupBy(items, ({ id }) => id)].map(([id, group]) => [id, mostCommon(group)]));
}

function itemView(item: ItemResult, cluster: string, usualChart: string | undefined): ItemView {
  const { id, state, chart, profile, drift } = item;
  const needsNobody = state === 'ready' || state === 'pending' || isWaitingForOther(item);
  const why = whyOf(item);
  return {
    id,
    isRelease: kindOfItem(item) === 'release',
    state,
    tone: state === 'pending' ? 'warn' : toneOf(item),
    needsPerson: !needsNobody || undefined,
    chart: chart && printable(chart),
    isUnusual: chart !== usualChart || undefined,
    profile,
    reason: why && printable(why),
    drift: drift?.map((one) => printable(describeDrift(one))),
    next: nextCommand(item, cluster),
  };
}

function stageView(stage: StageStatus): StageView {
  const { name, state, commit, passed, clusters, reason = '' } = stage;
  return {
    name,
    state: stateOfStage(stage),
    tone: toneOfStage(stage),
    needsPerson: state === 'halted' || state === 'held' || reason.includes('fermata promote'),
    commit: commit?.slice(0, 7),
    passed,
    clusters,
    detail: printable(detailOfStage(stage)),
  };
}
