import { allFinished, coalesce } from '../../async.ts';
import { receiversOf } from '../../fleet/notifications.ts';
import { decideNotices } from '../../notify/decide-notices.ts';
import { deliver, nextTry } from '../../notify/deliver.ts';
import { setWake } from '../alarm-clock.ts';
import type { Hub, Invocation } from '../hub.ts';
import type { JobOf } from '../jobs.ts';
import { fleetStateOf } from './fleet-state.ts';
import { noticeRecord } from './notice-record.ts';

const LOOK_AGAIN = 2000;
/** What is left then waits for the next job. */
const SENDING_TIME = 20_000;

/** Tells each receiver what is new. It has a queue group of its own, so no receiver can hold up any other job. */
export async function runNotifyJob(
  job: JobOf<'notify'>,
  hub: Hub,
  { log, signal }: Invocation,
): Promise<void> {
  const record = noticeRecord(hub.store);
  const before = await record.read();
  if (before && before.surveyed > job.queued) {
    log.debug('a later look has covered it');
    return;
  }
  const now = Date.now();
  const { fleet, records } = await hub.reader.read();
  if (!fleet) return;

  const state = fleetStateOf(fleet, records, hub.settings.sweepInterval, now);
  const decided = receiversOf(fleet.notifications ?? []).map((receiver) => {
    const mailbox = before?.mailboxes.find((one) => one.receiver === receiver.name);
    return { receiver, ...decideNotices(mailbox, receiver, state, now) };
  });
  let surveyed = before?.surveyed ?? 0;
  const save = coalesce(() =>
    record.update(() => ({ version: 1, surveyed, mailboxes: decided.map(({ mailbox }) => mailbox) })),
  );
  // A notice is stored before it is sent, so that one which is sent again has the same id.
  if (decided.some(({ mailbox }) => mailbox.outbox.length > 0)) await save();

  await allFinished(
    decided.map(async (one) => {
      one.mailbox = await deliver(one.mailbox, one.receiver, {
        http: hub.http,
        secrets: hub.tools.secrets,
        signal,
        until: Date.now() + SENDING_TIME,
        log: (level, text) => log[level](text),
        onTried: (mailbox) => {
          one.mailbox = mailbox;
          return save();
        },
      });
    }),
  );
  const due = decided.flatMap(({ mailbox, isGathering }) =>
    [nextTry(mailbox) ?? [], isGathering ? Date.now() + LOOK_AGAIN : []].flat(),
  );
  await setWake(hub.store, 'notify', due.length > 0 ? Math.min(...due) : undefined);
  // Only now: a job that dies before this point is run again in full.
  surveyed = now;
  await save();
}
