import { withoutEarlyVerdicts } from '../../decide/findings.ts';
import { howToApprove } from '../../decide/guards.ts';
import { objectsIn } from '../../decide/helm-record.ts';
import { droppedInGeneration, forget, isOwned, type ReleaseEntry } from '../../decide/ledger.ts';
import { markLetGo } from '../../decide/new-record.ts';
import { othersAtWork } from '../../decide/next-step.ts';
import type { Outcome } from '../../decide/outcome.ts';
import { decideUninstall, forgetRecords } from '../../decide/revision.ts';
import { revisionOf, transition } from '../../decide/states.ts';
import { decideWrites } from '../../decide/writes.ts';
import { Failure } from '../../execute/run.ts';
import { splitReleaseId, type DesiredRelease } from '../../fleet/desired-set.ts';
import { observeWanted } from '../../observe/objects.ts';
import { rivalFor } from '../../observe/owners.ts';
import { observeRelease, previousObjects } from '../../observe/release.ts';
import { missingRequirement } from '../../observe/requires.ts';
import type { Pass } from '../context.ts';
import { previewRelease, projectedSources } from '../inputs/forecast.ts';
import { firstMissing } from '../inputs/values-from.ts';
import type { Obstacle } from '../walk-graph.ts';
import { catchUp, finishHooks, readRecord } from './catch-up.ts';
import { diffsOf, heldBy, outcomeOfError } from './outcomes.ts';
import { carryOut, leaveAtRest } from './revision.ts';
import { asRemembered, subjectOf, writerOf, writerOfRecord } from './subject.ts';

const PREFIX = 'not uninstalled: ';
const held = (reason: string): Outcome => ({ state: 'held', reason: PREFIX + reason });

/** Removes a release that has left git, suspended or not, unless a guard says why not. */
export async function uninstallRelease(
  pass: Pass,
  id: string,
  entry: ReleaseEntry,
  obstacle: Obstacle | undefined,
): Promise<Outcome> {
  const removal = pass.atStart.removals.get(id) ?? { type: 'hold', reason: 'it is still in git' };
  const rest = async (): Promise<void> => {
    if ('progress' in entry.state) await leaveAtRest(pass, asRemembered(id, entry), entry);
  };
  if (removal.type === 'let-go') {
    await rest();
    return isOwned(entry) ? leaveRunning(pass, id, entry, removal.why) : letGo(pass, id, []);
  }
  const outcome =
    removal.type === 'hold'
      ? held(removal.reason)
      : ((await objection(pass, id, entry, removal.approved, obstacle)) ??
        (await uninstall(pass, id, entry)));
  if (outcome.state === 'held') await rest();
  return outcome;
}

async function objection(
  pass: Pass,
  id: string,
  entry: ReleaseEntry,
  approved: boolean,
  obstacle: Obstacle | undefined,
): Promise<Outcome | undefined> {
  if (obstacle) return heldBy(obstacle, PREFIX);
  const awaited = approved
    ? []
    : (entry.removal?.awaits.filter((other) => !pass.ledger.releases[other]?.applied) ?? []);
  if (awaited.length > 0)
    return held(
      `${awaited.join(' and ')} may be its replacement, and has not been installed. ${howToApprove(id, pass.set)}`,
    );
  // Uninstalling for a successor that could not follow would only cause an outage.
  const successors = pass.set.releases.filter(({ policy }) => policy.replaces.includes(id));
  for (const successor of entry.state.type === 'uninstalling' ? [] : successors) {
    const trouble = await troubleOf(pass, successor).catch((error: unknown) => outcomeOfError(error).reason);
    if (trouble !== undefined)
      return held(`its successor ${successor.id} cannot be installed yet: ${trouble}`);
  }
  return undefined;
}

async function troubleOf(pass: Pass, release: DesiredRelease): Promise<string | undefined> {
  const { observer, wants } = pass;
  if (release.policy.suspend || pass.atStart.suspended.suspended[release.id]) return 'it is suspended';
  const missing = firstMissing(await projectedSources(pass, release));
  if (missing) return `${missing.name} does not exist`;
  const required = await missingRequirement(observer, release);
  const preview = required === undefined ? await previewRelease(pass, release) : undefined;
  if (!preview) return required;
  const subject = await subjectOf(observer, release, writerOf(observer, release));
  const objects = [...objectsIn(preview.record).values()];
  const wanted = await observeWanted(observer, wants, subject, objects, previousObjects(preview.previous));
  return decideWrites(subject, [withoutEarlyVerdicts(wanted, [], true)], 'changes').blocks[0];
}

async function uninstall(pass: Pass, id: string, entry: ReleaseEntry): Promise<Outcome> {
  const { observer, effects } = pass;
  pass.waits.assertTimeLeft();
  const history = await catchUp(pass, id, entry);
  const latest = history.at(-1);
  if (!latest) {
    await effects.tellFlux(id, 'flux-detach');
    return dropEntry(pass, id, { action: 'forget', notes: ['it was gone already'] });
  }
  const rival = await rivalFor(observer, id, latest.fleet);
  if (rival !== undefined) return letGo(pass, id, [`stays in the cluster: it now belongs to ${rival.name}`]);
  const isOurs = latest.stamped || latest.number === revisionOf(entry.state);
  const busy = isOurs ? undefined : othersAtWork(history, observer.kube.transport.now());
  if (busy !== undefined) return held(busy);
  const revision = latest.number;
  if (latest.status.startsWith('pending-')) await finishHooks(pass, id, entry, revision);

  return pass.slot(async () => {
    const record = await readRecord(pass, id, entry, revision);
    const subject = await subjectOf(observer, asRemembered(id, entry), writerOfRecord(record));
    const change = await observeRelease(observer, pass.wants, subject, {
      action: 'uninstall',
      record,
      revision,
      history,
      previous: await observer.records.live(id, history),
      droppedIn: droppedInGeneration(entry),
    });
    const suspect = change.former
      .map(({ candidate }) => candidate?.taker)
      .find((taker) => taker?.certain === false);
    if (suspect) {
      return held(
        suspect.isHeldSlip
          ? `the removal of ${suspect.id} is held, and a mistake in git may be hiding its replacement. Mend that, or approve every held removal`
          : `${suspect.id} changed with it and cannot be rendered, so it may want its objects. ${howToApprove(id, pass.set)}`,
      );
    }

    const resumed = entry.state.type === 'uninstalling' ? entry.state.progress : undefined;
    const decision = decideUninstall(subject, change, resumed);
    const restart = (): void =>
      transition(entry, { type: 'uninstall-began', revision, at: observer.kube.transport.now() });
    effects.announce(id, 'uninstalling');
    if (!resumed) restart();
    await effects.saveLedger();
    await effects.tellFlux(id, 'flux-detach');
    try {
      await carryOut(pass, subject, entry, decision);
    } catch (error) {
      const phase = 'progress' in entry.state ? entry.state.progress.phase : undefined;
      if (!(error instanceof Failure) || phase === 'wait') throw error;
      if (phase === 'finish') {
        // As under Helm, the last hooks get one try: the release that they could mend is gone.
        await effects.perform({ id, timeout: entry.timeout }, [forgetRecords(history)]);
        return { state: 'failed', action: 'uninstall', reason: error.quoting };
      }
      restart();
      const { namespace, name } = splitReleaseId(id);
      const byHand = `To do without it, run helm uninstall ${name} --namespace ${namespace} --no-hooks.`;
      return {
        state: 'failed',
        reason: `${PREFIX}${error.quoting}. The next pass tries again. ${byHand}`,
      };
    }
    return dropEntry(pass, id, {
      action: 'uninstall',
      notes: decision.notes,
      diffs: diffsOf(true, [], decision.rulings),
    });
  });
}

async function dropEntry(
  { effects, ledger }: Pass,
  id: string,
  outcome: Omit<Outcome, 'state'>,
): Promise<Outcome> {
  await effects.clearSuspension(id);
  forget(ledger.releases, id);
  return { state: 'removed', ...outcome };
}

/** The mark comes first: it is what a ledger from a backup will lack. */
async function leaveRunning(pass: Pass, id: string, entry: ReleaseEntry, why: string): Promise<Outcome> {
  const { effects, observer, set } = pass;
  const history = await observer.records.history(id);
  await effects.perform({ id, timeout: entry.timeout }, markLetGo(id, history, set.fleet));
  // What `onRemove: keep` leaves to Flux goes on running under it. What ran before Fermata gets no HelmRelease to keep.
  const staysWithFlux = !entry.isTakeoverPending && (entry.onRemove === 'keep' || !entry.takeover);
  if (!staysWithFlux) await effects.tellFlux(id, 'flux-detach');
  else if (entry.state.type === 'deployed') await effects.tellFlux(id, 'flux-resume');
  const { namespace, name } = splitReleaseId(id);
  const byHand =
    entry.engine === 'flux' && staysWithFlux
      ? `kubectl delete helmrelease ${name} --namespace ${namespace}`
      : `helm uninstall ${name} --namespace ${namespace}`;
  return letGo(pass, id, [`stays in the cluster: ${why}`, `to uninstall it, run ${byHand}`]);
}

/** What it was about to drop is no longer ours to delete either. */
function letGo(pass: Pass, id: string, notes: readonly string[]): Promise<Outcome> {
  const { leftovers } = pass.ledger;
  for (const [key, { release }] of Object.entries(leftovers)) if (release === id) forget(leftovers, key);
  return dropEntry(pass, id, { action: 'forget', notes });
}
