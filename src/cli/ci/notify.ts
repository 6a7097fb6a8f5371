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
import type { CiJob } from './job.ts';
import { NoticeCopies } from './notice-copies.ts';
import { isOutageTold, markOutage } from './outage-mark.ts';
import { outageIn, surveyAfter, type EndedRollout } from './survey.ts';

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
  const [memory, wasOutage, survey] = await Promise.all([
    copies.read(),
    isOutageTold(commit, job),
    surveyAfter(ended, fleet, job.repository),
  ]);
  const now = Date.now();
  const mailboxes = await Promise.all(
    receivers.map((receiver) => {
      let before = memory?.mailboxes.find((mailbox) => mailbox.receiver === receiver.name);
      // The jobs of the outage had nowhere to keep what they told.
      if (wasOutage) {
        const { mailbox } = decideNotices(
          before,
          receiver,
          copies.isReached ? outageIn(survey) : survey,
          now,
        );
        before = { ...mailbox, outbox: before?.outbox ?? [] };
      }
      return sendAll(decideNotices(before, receiver, survey, now).mailbox, receiver, job);
    }),
  );
  await copies.save({ version: 1, surveyed: now, mailboxes });

  const isTold = !copies.isReached && (wasOutage || mailboxes.every(({ outbox }) => outbox.length === 0));
  if (isTold || wasOutage) await markOutage(commit, job, isTold);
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
  if (outbox.length > 0)
    job.note(
      `Warning: ${count(outbox.length, 'notification')} to ${receiver.name} ${outbox.length === 1 ? 'waits' : 'wait'} for the next job${failure ? `: ${failure.reason}` : ''}`,
    );
  return mailbox;
}
