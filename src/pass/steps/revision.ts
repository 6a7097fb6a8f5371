import { chartOf } from '../../decide/helm-record.ts';
import { isUnfinished, nextRevision } from '../../decide/history.ts';
import { noteLeftovers, noteTakeovers } from '../../decide/intents.ts';
import { droppedInGeneration, type ReleaseEntry } from '../../decide/ledger.ts';
import { revisionMade } from '../../decide/next-step.ts';
import type { Subject } from '../../decide/observations.ts';
import type { Outcome } from '../../decide/outcome.ts';
import { decideAfterFlux, decideRevision, type RevisionDecision } from '../../decide/revision.ts';
import { isUnderway, transition, type StateOf } from '../../decide/states.ts';
import { Failure } from '../../execute/run.ts';
import { diagnose } from '../../flux/diagnose.ts';
import { textAt } from '../../json.ts';
import { currentHistory } from '../../observe/observer.ts';
import { observeRelease } from '../../observe/release.ts';
import { quoted } from '../../redactor.ts';
import type { Pass } from '../context.ts';
import { catchUp, readRecord, suspensionOf } from './catch-up.ts';
import { failed } from './outcomes.ts';
import { subjectOf, writerOfRecord, type KnownRelease } from './subject.ts';

/** Stores the intent, which the caller has put in the entry's state, and then runs the operations. */
export async function carryOut(
  { ledger, effects }: Pass,
  subject: Subject,
  entry: ReleaseEntry,
  decision: RevisionDecision,
): Promise<void> {
  noteLeftovers(ledger, decision.leftovers);
  noteTakeovers(ledger, subject, decision.takeovers);
  await effects.saveLedger();
  const task = {
    id: subject.id,
    timeout: subject.policy.timeout,
    progress: 'progress' in entry.state ? entry.state.progress : undefined,
    onProgress: (progress: StateOf<'deploying'>['progress']): Promise<void> => {
      transition(entry, { type: 'progressed', progress });
      return effects.saveLedger();
    },
  };
  await effects.perform(task, decision.operations);
}

/** Takes a revision that is underway to its verdict. A failed upgrade is rolled back; nothing is ever uninstalled. */
export async function conclude(
  pass: Pass,
  release: KnownRelease,
  entry: ReleaseEntry,
  work: () => Promise<Outcome>,
): Promise<Outcome> {
  try {
    const outcome = await work();
    transition(entry, { type: 'succeeded' });
    return outcome;
  } catch (error) {
    if (!(error instanceof Failure) || !('attempt' in entry.state && 'progress' in entry.state)) throw error;
    return noteFailure(pass, release, entry, entry.state, error);
  }
}

async function noteFailure(
  pass: Pass,
  release: KnownRelease,
  entry: ReleaseEntry,
  state: StateOf<'deploying' | 'rolling-back'>,
  error: Failure,
): Promise<Outcome> {
  const { observer, results, effects } = pass;
  const { id, policy } = release;
  const made = revisionMade(entry, await currentHistory(observer, id));
  const byFlux = entry.engine === 'flux' && state.type === 'deploying';
  // Flux has done its part, and a test has failed since.
  const failedTest = byFlux && state.hasTestsLeft === true && made?.status === 'deployed';
  if (failedTest) await effects.tellFlux(id, 'flux-suspend');
  const cause =
    made && byFlux && !failedTest
      ? new Failure(
          await diagnose(observer.kube, await observer.records.read(id, made.number), error.quoting),
        )
      : error;
  const [said, failure] = [results.reasonOf(error), results.reasonOf(cause)];
  const revision = made?.number ?? (state.revision - 1 || undefined);
  // With no revision there is nothing to undo, unless an object was deleted to make way for Flux.
  if (!made && state.type === 'deploying' && !(byFlux && state.attempt.recreated)) {
    transition(entry, { type: 'interrupted', revision });
    return { state: 'failed', reason: failure };
  }

  transition(entry, { type: 'failed', revision, failure, rollBack: policy.onFailure === 'rollback' });
  await effects.saveLedger();
  // Flux stores its error in the record as it is, where `helm history` shows it to anyone.
  if (made && (isUnfinished(made) || failedTest || said !== error.message)) {
    const mark = {
      type: 'mark-record',
      revision: made.number,
      status: 'failed',
      description: failure,
    } as const;
    await effects.perform({ id, timeout: policy.timeout }, [mark]);
  }
  if (state.type === 'rolling-back')
    return failed(state.attempt, {
      notes: [`the rollback to revision ${state.good ?? 0} failed too: ${failure}`],
    });
  return finish(pass, release, entry);
}

/** Goes on with the revision that an earlier pass began, or makes the rollback that is due. */
export async function finish(pass: Pass, release: KnownRelease, entry: ReleaseEntry): Promise<Outcome> {
  const { observer } = pass;
  const { id } = release;
  const { state } = entry;
  if (state.type === 'failed')
    return state.rollbackDue ? rollBack(pass, release, entry, state) : failed(state.attempt);
  if (state.type !== 'deploying' && state.type !== 'rolling-back')
    throw new Error(`${id} has nothing to finish`);

  return conclude(pass, release, entry, async () => {
    const { revision, progress } = state;
    const record = await readRecord(pass, id, entry, revision);
    const byFlux = entry.engine === 'flux' && state.type === 'deploying';
    if (byFlux && textAt(record.json, 'info', 'status') !== 'deployed')
      throw new Failure(quoted(textAt(record.json, 'info', 'description') ?? 'it failed'));
    pass.effects.announce(id, `going on with revision ${revision}`);
    const action = state.type === 'deploying' ? state.action : 'rollback';
    const history = (await currentHistory(observer, id)).filter(({ number }) => number < revision);
    const subject = await subjectOf(observer, release, writerOfRecord(record));
    const change = await observeRelease(observer, pass.wants, subject, {
      action,
      record,
      revision,
      history,
      droppedIn: droppedInGeneration(entry),
      previous: await observer.records.live(id, history),
      isApplied: byFlux || progress.phase !== 'apply',
    });
    const decision = (byFlux ? decideAfterFlux : decideRevision)(subject, change, { resumed: progress });
    if (decision.blocks.length > 0) throw new Failure(decision.blocks.join('; '));
    await carryOut(pass, subject, entry, decision);
    return state.type === 'deploying'
      ? { state: 'ready', action, notes: decision.notes }
      : rolledBack(state, decision);
  });
}

/** Goes back to the last good revision, under the same checks as any other write. */
async function rollBack(
  pass: Pass,
  release: KnownRelease,
  entry: ReleaseEntry,
  state: StateOf<'failed'>,
): Promise<Outcome> {
  const { observer } = pass;
  const { id } = release;
  const { attempt, good } = state;
  const notYet = (why: string): Outcome => failed(attempt, { notes: [`not rolled back: ${why}`] });
  const giveUp = (why: string): Outcome => {
    transition(entry, { type: 'rollback-skipped' });
    return notYet(why);
  };
  if (entry.removal) return notYet('it has left git');
  if (entry.suspension?.by === 'git' || (await suspensionOf(pass, id))) return notYet('it is suspended');
  const history = await currentHistory(observer, id);
  if (history.at(-1)?.number !== state.revision) return giveUp('someone has made a revision by hand');
  if (good === undefined || !history.some(({ number }) => number === good))
    return giveUp('Helm no longer has the last good revision');

  const [record, revision] = [await readRecord(pass, id, entry, good), nextRevision(history)];
  const subject = await subjectOf(observer, release, writerOfRecord(record));
  const change = await observeRelease(observer, pass.wants, subject, {
    action: 'rollback',
    record,
    revision,
    history,
    droppedIn: droppedInGeneration(entry),
    previous: await observer.records.live(id, history),
  });
  const now = observer.kube.transport.now();
  const decision = decideRevision(subject, change, { stamp: { now, description: `Rollback to ${good}` } });
  if (decision.blocks.length > 0) return giveUp(decision.blocks.join('; '));

  // What ran before a takeover has a chart that only its record knows.
  entry.chart = chartOf(record);
  pass.effects.announce(id, `rolling back to revision ${good}`);
  transition(entry, { type: 'rollback-began', revision, at: now });
  return conclude(pass, release, entry, async () => {
    await carryOut(pass, subject, entry, decision);
    return rolledBack(state, decision);
  });
}

function rolledBack(
  { attempt, good }: StateOf<'failed' | 'rolling-back'>,
  { notes }: RevisionDecision,
): Outcome {
  return failed(attempt, { action: 'rollback', notes: [`rolled back to revision ${good ?? 0}`, ...notes] });
}

/**
 * For a release that is suspended, or stays though it has left git. A revision whose objects are applied is
 * seen to its verdict, and any other is given up, so that Helm can be used by hand.
 */
export async function leaveAtRest(pass: Pass, release: KnownRelease, entry: ReleaseEntry): Promise<void> {
  if (entry.state.type === 'new' || entry.state.type === 'deployed')
    return pass.effects.suspendFlux(release.id);
  await catchUp(pass, release.id, entry);
  const { state } = entry;
  if (!isUnderway(state) || state.type === 'failed') return;
  if (state.progress.phase !== 'apply') await finish(pass, release, entry);
  else {
    transition(entry, { type: 'interrupted', revision: state.revision });
    await catchUp(pass, release.id, entry);
  }
}
