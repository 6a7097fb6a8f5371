import { sleep } from '../../async.ts';
import { count } from '../../collections.ts';
import { hasCode } from '../../errors.ts';
import { loadFleet } from '../../fleet/load-fleet.ts';
import { receiversOf, type Receiver } from '../../fleet/notifications.ts';
import { Http } from '../../http/http.ts';
import { decideNotices } from '../../notify/decide-notices.ts';
import { deliver, nextTry } from '../../notify/deliver.ts';
import type { Mailbox } from '../../notify/memory.ts';
import { folderSecrets } from '../../secrets/folder-secrets.ts';
import { printNotice } from '../console.ts';
import { outageIn, fleetStateAfter, type EndedRollout } from './fleet-state.ts';
import type { CiJob } from './job.ts';
import { NoticeCopies } from './notice-copies.ts';
import { markOutage, toldOfOutage } from './outage-mark.ts';

/** What is unsent by then is left to the next job. */
const SENDING_TIME = 20_000;

/** Tells the fleet's receivers what the job has found. It comes after the rollout, and never fails the job. */
export async function notify(job: CiJob, ended: EndedRollout): Promise<void> {
  const { commit, tree } = ended.head;
  const reading = await loadFleet(tree);
  const fleet = reading.valid ? reading.fleet : reading.partial;
  const receivers = receiversOf(fleet.spec.notifications);
  // A job that is cancelled has found out nothing.
  if (receivers.length === 0 || job.host.signal.aborted) return;

  const copies = new NoticeCopies(job, fleet);
  const [memory, toldBefore, state] = await Promise.all([
    copies.read(),
    toldOfOutage(commit, job, receivers),
    fleetStateAfter(ended, fleet, job.repository),
  ]);
  const now = Date.now();
  const mailboxes = await Promise.all(
    receivers.map((receiver) => {
      let before = memory?.mailboxes.find((mailbox) => mailbox.receiver === receiver.name);
      // The jobs of the outage had nowhere to keep what they told.
      if (toldBefore.includes(receiver)) {
        const { mailbox } = decideNotices(
          before,
          receiver,
          copies.isReached ? outageIn(state, fleet) : state,
          now,
        );
        before = { ...mailbox, outbox: before?.outbox ?? [] };
      }
      return sendAll(decideNotices(before, receiver, state, now).mailbox, receiver, job);
    }),
  );
  await copies.save({ version: 1, surveyed: now, mailboxes });

  const told = copies.isReached ? [] : receivers.filter((_, index) => mailboxes[index]?.outbox.length === 0);
  if (told.length + toldBefore.length > 0) await markOutage(commit, job, told);
}

async function sendAll(given: Mailbox, receiver: Receiver, job: CiJob): Promise<Mailbox> {
  const { env, signal } = job.host;
  const [http, until] = [new Http(env), Date.now() + SENDING_TIME];
  let mailbox = given;
  try {
    for (let at = nextTry(mailbox); at !== undefined && at <= until; at = nextTry(mailbox)) {
      await sleep(Math.max(0, at - Date.now()), signal);
      mailbox = await deliver(mailbox, receiver, {
        http,
        secrets: folderSecrets(env),
        signal,
        until,
        onTried: (tried) => Promise.resolve(void (mailbox = tried)),
        log: (level, text) =>
          level === 'error' ? job.note(`Warning: ${text}`) : printNotice(job.host, text),
      });
      if (Date.now() >= until) break;
    }
  } catch (error) {
    if (!hasCode(error, 'interrupted')) throw error;
  } finally {
    http.close();
  }
  const { outbox, failure } = mailbox;
  const unsent = count(outbox.length, 'notification');
  if (outbox.length > 0)
    job.note(
      `Warning: ${receiver.name} has yet to take ${unsent}, and the next job tries again${failure ? `: ${failure.reason}` : ''}`,
    );
  return mailbox;
}
