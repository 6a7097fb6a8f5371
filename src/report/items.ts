import { SYSTEM_NAMESPACE } from '../decide/marks.ts';
import { isTrouble, TAKEOVER, type Action, type ItemResult } from '../decide/outcome.ts';
import { isConfigId } from '../fleet/desired-set.ts';
import type { StateTone } from './terminal.ts';

// The words for a release or config entry, shared by every view.

export const DONE: Readonly<Record<Action, string>> = {
  install: 'installed',
  upgrade: 'upgraded',
  apply: 'applied',
  repair: 'repaired',
  rollback: 'rolled back',
  uninstall: 'uninstalled',
  prune: 'pruned',
  forget: 'let go',
  stop: 'stopped',
  free: 'freed',
};

/** One word for what happened to an item: its trouble if it has any, or else what was done. */
export function headline(item: ItemResult, dryRun = false): string {
  if (item.state !== 'ready' && item.state !== 'removed') return item.state;
  if (!item.action) return 'unchanged';
  return dryRun ? `would ${item.action === 'forget' ? 'let go' : item.action}` : DONE[item.action];
}

/** Nothing happened to it, and nothing is wrong. */
export function isQuiet(item: ItemResult): boolean {
  return item.state === 'ready' && !item.action && !item.notes?.length;
}

export function toneOf(item: Pick<ItemResult, 'state' | 'suspension'>): StateTone {
  if (isTrouble(item)) return 'bad';
  return item.state === 'ready' || item.state === 'removed' ? 'good' : 'warn';
}

export function whyOf(item: ItemResult): string | undefined {
  const { reason, suspension, failedChart } = item;
  if (!suspension || suspension.by === 'pass')
    return reason === undefined ? undefined : [reason, ...versionsOf(item)].join('\n');
  const when = suspension.since ? describeTime(suspension.since) : '';
  const who =
    suspension.by === 'git'
      ? 'it has suspend: true'
      : `by ${suspension.who ?? 'someone'} on ${when}${suspension.reason ? `: ${suspension.reason}` : ''}`;
  return reason === undefined ? who : `${who}\nbefore that, ${failedChart ?? 'it'} failed: ${reason}`;
}

function versionsOf({ chart, runningChart = chart, failedChart }: ItemResult): string[] {
  if (failedChart === undefined || failedChart === runningChart) return [];
  return [`${failedChart} failed${runningChart ? `, and ${runningChart} still runs` : ''}`];
}

/** `2026-03-02 09:00 UTC`. */
export function describeTime(iso: string): string {
  return iso.replace(/T(\d\d:\d\d).*/, ' $1 UTC');
}

/** The command that moves an item on, or nothing if it needs none. */
export function nextCommand(item: ItemResult, cluster: string): string | undefined {
  const here = `--cluster ${cluster}`;
  if (item.state === 'ready' || item.state === 'removed' || item.suspension?.by === 'git') return undefined;
  if (item.suspension?.by === 'person' || item.state === 'overridden' || item.state === 'stalled')
    return `fermata resume ${item.id} ${here}`;
  if (item.state === 'drifted') return `fermata sweep --dry-run ${here}`;
  // --allow-uninstalls would approve slips too, so the next step is to look.
  const needsApproval = item.reason?.includes('approvedUninstalls');
  return item.state === 'blocked' || needsApproval ? `fermata plan --live ${here}` : `fermata apply ${here}`;
}

/** The same for a cluster whose pass cannot run, or whose agent is in trouble. */
export function nextForCluster(cluster: string, isPull: boolean): string {
  return isPull
    ? `kubectl get pods --namespace ${SYSTEM_NAMESPACE} --context ${cluster}`
    : `fermata doctor --cluster ${cluster}`;
}

export function kindOfItem({ id }: Pick<ItemResult, 'id'>): 'release' | 'config' | 'cleanup' | 'takeover' {
  // Only another tool's object has a kind before its name.
  if (id === TAKEOVER || /^[A-Z]/.test(id)) return 'takeover';
  return isConfigId(id) ? 'config' : id.includes('/') ? 'release' : 'cleanup';
}

/** An item as JSON output has it. */
export function itemJson({ definition, ...item }: ItemResult): object {
  return { type: kindOfItem(item), ...item };
}
