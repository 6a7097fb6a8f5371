import { isTrouble, type Action, type ItemResult, type PassResult } from '../decide/outcome.ts';
import {
  groupPlans,
  type ChangeAction,
  type ClusterPlan,
  type ItemChange,
  type Plan,
  type Warning,
} from '../plan/plan.ts';
import { tallyObjects } from './config-changes.ts';

const ACTIONS: Readonly<Record<Action, ChangeAction>> = {
  install: 'install',
  upgrade: 'upgrade',
  rollback: 'upgrade',
  apply: 'apply',
  repair: 'apply',
  uninstall: 'uninstall',
  prune: 'prune',
  forget: 'keep',
  stop: 'keep',
  free: 'keep',
};

/** The plan that passes in a dry run add up to. */
export function livePlan(
  commit: string | undefined,
  results: readonly PassResult[],
  problems: Plan['problems'],
): Plan {
  const clusters = results.map(({ cluster, status, reason, items }): ClusterPlan => {
    if (reason === undefined) return { cluster, changes: items.flatMap(changeOf), notices: [] };
    return status === 'skipped'
      ? { cluster, changes: [], notices: [reason] }
      : { cluster, notPlanned: reason };
  });
  return groupPlans({ commit, base: undefined, live: true, problems }, clusters);
}

function changeOf(item: ItemResult): ItemChange[] {
  const { id, state, action, reason, chart, notes = [], objects = [], operations } = item;
  if (!action && !isTrouble(item) && notes.length === 0) return [];
  const isDanger = (note: string): boolean => /^(recreates|deletes) /.test(note);
  const warnings: Warning[] = [
    ...(isTrouble(item)
      ? (reason ?? state).split('\n').map((text) => ({ level: 'stop', text }) as const)
      : []),
    ...[...(action === 'uninstall' ? ['uninstall'] : []), ...notes.filter(isDanger)].map(
      (text) => ({ level: 'danger', text }) as const,
    ),
  ];
  const hooks = (operations ?? [])
    .filter((line) => line.startsWith('run '))
    .map((line) => line.replace('run', 'runs'));
  const what =
    action === 'forget'
      ? 'leaves git'
      : [action, chart ?? tallyObjects(objects)].filter(Boolean).join(chart ? ' ' : ': ');
  const summary = isTrouble(item) || state === 'suspended' ? state : what || 'no write';
  return [
    {
      id,
      action: action ? ACTIONS[action] : 'none',
      summary,
      warnings,
      notes: [...notes.filter((note) => !isDanger(note)), ...hooks],
      objects,
      operations,
    },
  ];
}
