import { describeDrift } from '../decide/drift-report.ts';
import { isTrouble, type PassEvent, type PassResult } from '../decide/outcome.ts';
import type { Logger } from '../log.ts';
import { headline, whyOf } from './items.ts';
import { tally } from './pass-text.ts';

/** Logs what a pass does, one line for each thing that happens. Items to which nothing happens make none. */
export function logEvents(logger: () => Logger): (event: PassEvent) => void {
  return (event) => {
    if (event.type === 'activity') logger().debug({ item: event.id }, event.text);
    if (event.type === 'warning') logger().warn(event.text);
    if (event.type !== 'result') return;
    const { item } = event;
    if (item.state === 'ready' && !item.action) return;
    const log = logger().child({ item: item.id });
    for (const drift of item.drift ?? [])
      log[drift.repaired ? 'info' : 'warn']({ drift }, describeDrift(drift));
    const { state, action, revision, notes } = item;
    const fields = { state, action, revision, reason: whyOf(item), notes: notes?.length ? notes : undefined };
    log[isTrouble(item) ? 'warn' : 'info'](fields, `${item.id} ${headline(item)}`);
  };
}

export function logResult(log: Logger, { status, commit, reason, items }: PassResult): void {
  const level = status === 'error' ? 'error' : status === 'unconverged' ? 'warn' : 'info';
  log[level](
    { commit, status },
    `pass ended: ${[status, reason ?? tally(items)].filter(Boolean).join(': ')}`,
  );
}
