import { poll } from '../../async.ts';
import { lazy } from '../../collections.ts';
import { failureOf } from '../../decide/failure.ts';
import { isInstalled, isOthers, isUnfinished, type History } from '../../decide/history.ts';
import { isUnsettled, type ReleaseEntry } from '../../decide/ledger.ts';
import { markLetGo } from '../../decide/new-record.ts';
import { nextStep, type NextStep } from '../../decide/next-step.ts';
import type { Outcome } from '../../decide/outcome.ts';
import { isBehindMark } from '../../decide/relist.ts';
import { isUnderway, transition } from '../../decide/states.ts';
import { chartLabel, type DesiredRelease } from '../../fleet/desired-set.ts';
import { millisecondsOf } from '../../fleet/duration.ts';
import { nameOf } from '../../fleet/objects.ts';
import { digestOf } from '../../json.ts';
import type { Pass } from '../context.ts';
import { liveSources } from '../inputs/forecast.ts';
import { firstMissing, keyOfSource, type ValuesSource } from '../inputs/values-from.ts';
import { suspensionIn } from '../state/suspensions.ts';
import type { Obstacle } from '../walk-graph.ts';
import { catchUp, finishHooks } from './catch-up.ts';
import { deploy } from './deploy.ts';
import { failed, heldBy, outcomeOfError } from './outcomes.ts';
import { finish, leaveAtRest } from './revision.ts';
import { usesSecrets } from './subject.ts';
import { sweepRelease } from './sweep.ts';

interface Visit {
  readonly release: DesiredRelease;
  readonly entry: ReleaseEntry;
  readonly obstacle: Obstacle | undefined;
  readonly history: History;
  /** Sees what is underway to its verdict, once. */
  readonly finished: () => Promise<Outcome>;
}

/** Visits one release. What an earlier pass left underway is finished, unless new inputs can take its place. */
export async function visitRelease(
  pass: Pass,
  release: DesiredRelease,
  entry: ReleaseEntry,
  obstacle: Obstacle | undefined,
): Promise<Outcome> {
  const { id } = release;
  const known = pass.atStart.histories.get(id) ?? [];
  const suspension =
    suspensionIn(pass.atStart.suspended, id) ?? (release.policy.suspend ? entry.suspension : undefined);
  if (suspension) {
    await leaveAtRest(pass, release, entry);
    const notes =
      entry.applied === entry.definition ? undefined : ['a change in git waits until it is resumed'];
    return {
      state: 'suspended',
      suspension,
      reason: failureOf(entry),
      notes,
      holdsDependents: !isInstalled(known),
    };
  }

  if (isUnsettled(entry)) await pass.effects.suspendFlux(id);
  const isBehind = isUnderway(entry.state) || known.slice(-1).some(isUnfinished);
  const history = isBehind ? await catchUp(pass, id, entry) : known;
  const visit = { release, entry, obstacle, history, finished: lazy(() => finish(pass, release, entry)) };
  const before = entry.state;
  if (!isUnderway(before)) return converge(pass, visit);

  const outcome = await converge(pass, visit).catch(outcomeOfError);
  const isStillUnderway = isUnderway(entry.state) && entry.state.attempt.hash === before.attempt.hash;
  if (!isStillUnderway || outcome.state === 'pending') return outcome;
  const revision = `revision ${before.revision ?? 0}`;
  pass.effects.announce(id, `its new inputs are ${outcome.state}, so ${revision} goes on`);
  const earlier = await visit.finished().catch(outcomeOfError);
  const isAllSaid =
    earlier === outcome || (earlier.reason !== undefined && earlier.reason === outcome.reason);
  if (isAllSaid || earlier.state === 'pending') return earlier;
  const success = pass.effects.areReal ? 'is deployed' : 'would go on';
  const verdict = `${revision}, of earlier inputs, ${earlier.reason === undefined ? success : `failed: ${earlier.reason}`}`;
  return {
    ...outcome,
    action: earlier.action,
    notes: [...(outcome.notes ?? []), verdict, ...(earlier.notes ?? [])],
  };
}

async function converge(pass: Pass, visit: Visit): Promise<Outcome> {
  const { release, entry, obstacle, history } = visit;
  const { id, policy } = release;
  if (obstacle && (isUnsettled(entry) || !isInstalled(history))) return waiting(entry, heldBy(obstacle));
  const sources = await awaitSources(pass, release, entry);
  const missing = firstMissing(sources);
  if (missing)
    return waiting(entry, {
      state: 'held',
      reason: `its valuesFrom needs ${missing.name}, which does not exist`,
    });

  // While its sources stand, the stored hash stands too, and nothing has to be loaded to know it.
  const source = pass.inputs.sourceOf(release, sources);
  const stored =
    entry.state.type === 'deployed' && entry.state.source === source ? entry.state.hash : undefined;
  if (obstacle && stored === undefined) return heldBy(obstacle);
  const load = lazy(() => pass.inputs.ofRelease(release, sources));
  const hash = stored ?? (await load()).hash;
  entry.suspension = undefined;

  const decide = (seen: History): NextStep =>
    nextStep({
      state: entry.state,
      history: seen,
      hash,
      policy: digestOf(policy),
      now: pass.observer.kube.transport.now(),
    });
  const act = async (step: NextStep, seen: History): Promise<Outcome> => {
    if (step.type === 'deploy')
      return deploy(pass, { release, entry, action: step.action, history: seen, inputs: await load() });
    if (step.type === 'stalled') return failed(step.attempt);
    if ('reason' in step) return { state: step.type === 'busy' ? 'held' : 'overridden', reason: step.reason };
    return step.type === 'finish' ? visit.finished() : { state: 'ready' };
  };

  let outcome =
    decide(history).type === 'none' && pass.sweep
      ? await pass.sweepSlot(() => sweepRelease(pass, release, entry, load))
      : undefined;
  const step = decide(history);
  if (step.type === 'deploy') {
    const inTheWay = obstacle ?? (stored === undefined ? heldSource(pass, release) : undefined);
    if (inTheWay) return heldBy(inTheWay);
    await makeWay(pass, visit);
    const found = outcome?.drift;
    outcome = await pass.slot(async () => {
      pass.waits.assertTimeLeft();
      // The pass may have begun minutes ago.
      const fresh = await catchUp(pass, id, entry);
      return act(decide(fresh), fresh);
    });
    const repaired = outcome.state === 'ready' && pass.effects.areReal;
    if (found) outcome = { ...outcome, drift: found.map((drift) => ({ ...drift, repaired })) };
  }
  outcome ??= await act(step, history);

  if (entry.state.type === 'deployed' && entry.state.hash === hash) {
    transition(entry, { type: 'confirmed', source });
    Object.assign(entry, {
      applied: entry.definition,
      needs: release.needs,
      chart: chartLabel(release.chart),
    });
    if (entry.isTakeoverPending && (entry.takeover ?? isOthers(history)))
      entry.takeover = { at: pass.observer.kube.transport.now(), definition: entry.definition };
    entry.isTakeoverPending = undefined;
    await pass.effects.perform({ id, timeout: policy.timeout }, markLetGo(id, history, null));
    if (outcome.action === 'install' || outcome.action === 'upgrade')
      entry.hasNoSecrets = !usesSecrets(release, pass.set) && !entry.lookups;
    if (outcome.state !== 'overridden') await pass.effects.tellFlux(id, 'flux-resume');
  }
  if (outcome.state === 'overridden') await pass.effects.suspendFlux(id);
  return outcome;
}

/** An object that only a guard keeps in the cluster may be behind git, so no new revision takes values from it. */
function heldSource({ atStart }: Pass, release: DesiredRelease): Obstacle | undefined {
  const key = release.valuesFrom
    .map((reference) => keyOfSource(release, reference))
    .find((one) => atStart.removals.get(one)?.type === 'hold');
  if (key === undefined) return undefined;
  const reason = `its valuesFrom reads ${nameOf(key)}, which has left git, and whose removal is held. Restore it, or approve that`;
  return { reason, deferred: false };
}

/** A newer commit ends a wait, but never a running hook. An older one has to let the revision finish. */
async function makeWay(pass: Pass, { release, entry, finished }: Visit): Promise<void> {
  const { state } = entry;
  if (!isUnderway(state)) return;
  const { commit } = state.attempt;
  const isOlder = commit !== undefined && commit !== pass.commit && isBehindMark(pass.lister, entry.listed);
  if (isOlder || (entry.engine === 'flux' && state.type === 'deploying')) await finished();
  else if (state.type !== 'failed') await finishHooks(pass, release.id, entry, state.revision);
}

/** A release that the pass has suspended shows as that while it is held. */
function waiting({ suspension }: ReleaseEntry, held: Outcome): Outcome {
  return suspension && held.state === 'held' ? { ...held, state: 'suspended', suspension } : held;
}

/** An affected release waits for its `valuesFrom`, which a controller may be about to make. */
async function awaitSources(
  pass: Pass,
  release: DesiredRelease,
  { suspension }: ReleaseEntry,
): Promise<ValuesSource[]> {
  const read = (): Promise<ValuesSource[]> => liveSources(pass, release);
  const sources = await read();
  const missing = firstMissing(sources);
  if (!missing || !suspension || !pass.effects.areReal) return sources;
  pass.results.say(release.id, `waiting for ${missing.name}`);
  return pass.waits.during(
    Date.parse(suspension.since ?? '') || 0,
    millisecondsOf(release.policy.timeout),
    (options) => poll(read, (found) => !firstMissing(found), options),
  );
}
