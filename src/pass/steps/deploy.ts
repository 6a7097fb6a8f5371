import { sortedSet } from '../../collections.ts';
import { decideCrds } from '../../decide/chart-crds.ts';
import { TRIAL_DAYS } from '../../decide/guards.ts';
import { objectsIn } from '../../decide/helm-record.ts';
import { isInstalled, isOthers, nextRevision, type History } from '../../decide/history.ts';
import { droppedInGeneration, isOwned, type ReleaseEntry } from '../../decide/ledger.ts';
import { lastGood, triesSoFar } from '../../decide/next-step.ts';
import type { Outcome } from '../../decide/outcome.ts';
import { decideRevision } from '../../decide/revision.ts';
import { transition } from '../../decide/states.ts';
import type { DesiredRelease } from '../../fleet/desired-set.ts';
import { keyOf } from '../../fleet/objects.ts';
import { handOverToFlux } from '../../flux/hand-over.ts';
import { digestOf } from '../../json.ts';
import { observeCrds } from '../../observe/objects.ts';
import { rivalFor } from '../../observe/owners.ts';
import { observeRelease } from '../../observe/release.ts';
import { missingRequirement } from '../../observe/requires.ts';
import type { Pass } from '../context.ts';
import { renderRelease } from '../inputs/forecast.ts';
import type { ReleaseInputs } from '../inputs/inputs.ts';
import { acceptance } from './accept.ts';
import { suspensionOf } from './catch-up.ts';
import { diffsOf } from './outcomes.ts';
import { carryOut, conclude } from './revision.ts';
import { subjectOf, usesSecrets, writerOf } from './subject.ts';

const TRIAL = `if it leaves git unchanged within ${TRIAL_DAYS} days it is let go, and otherwise uninstalled`;

export interface Deployment {
  readonly release: DesiredRelease;
  readonly entry: ReleaseEntry;
  readonly action: 'install' | 'upgrade';
  readonly history: History;
  readonly inputs: ReleaseInputs;
}

/** Renders a release, observes all that it would touch, decides, and installs or upgrades it. */
export async function deploy(
  pass: Pass,
  { release, entry, action, history, inputs }: Deployment,
): Promise<Outcome> {
  const { observer, effects, wants, commit, set } = pass;
  const { id, policy } = release;
  const rival = await rivalFor(observer, id, history.at(-1)?.fleet);
  if (rival) return { state: 'blocked', reason: `the release belongs to ${rival.name}. ${rival.fix}` };
  const missing = await missingRequirement(observer, release);
  if (missing !== undefined) return { state: 'held', reason: missing };

  pass.results.say(id, 'checking');
  const revision = nextRevision(history);
  const rendering = await pass.inputs.rendering(inputs, action, revision);
  if (action === 'install') await effects.ensureNamespace(release.namespace);
  // As under Helm, a chart sees its own `crds/` when it is rendered.
  const chartCrds = await pass.renderer.crds(rendering);
  const crds = decideCrds(await observeCrds(observer, release, chartCrds));
  if (crds.blocks.length > 0) return { state: 'blocked', reason: crds.blocks.join('\n') };
  if (crds.operations.length > 0) {
    transition(entry, { type: 'doubted' });
    await effects.saveLedger();
    await effects.perform({ id, timeout: policy.timeout }, crds.operations);
  }

  const previous = await observer.records.live(id, history);
  const { record, manifests, lookups } = await renderRelease(pass, rendering, previous);
  const subject = await subjectOf(observer, release, writerOf(observer, release));
  const keys = [...objectsIn(record).keys()];
  wants.state(release, keys);
  const noteRender = (): void => {
    // A failed upgrade may roll back to what an earlier chart looked up. Its own Secrets are in its records.
    const all = sortedSet([...(entry.lookups ?? []), ...lookups.filter((key) => !keys.includes(key))]);
    entry.lookups = all.length > 0 ? all : undefined;
    entry.crds = policy.crds === 'skip' ? undefined : chartCrds.map(keyOf);
    entry.hasNoSecrets &&= !usesSecrets(release, pass.set) && !entry.lookups;
  };

  const exists = !isOwned(entry) && isInstalled(history);
  // After a lost ledger, the fleet's own HelmRelease may still be there. Flux then has to be handed the release again.
  const mayAccept = exists && !(await observer.flux.known(id));
  const accept = mayAccept && (await acceptance(pass, rendering, history, [previous.at(-1), record]));
  if (accept) {
    const suspension = await suspensionOf(pass, id);
    if (suspension) return { state: 'suspended', suspension };
    await beginTakeover(pass, release, entry, isOthers(history));
    await effects.perform({ id, timeout: policy.timeout }, [accept]);
    transition(entry, { type: 'accepted', hash: inputs.hash, revision: accept.revision });
    // Flux makes a revision of whatever it is handed, so under that engine it gets the release with its first change.
    entry.engine = 'helm';
    noteRender();
    const notes = [...crds.notes, `takes over revision ${accept.revision} as it is; ${TRIAL}`];
    return { state: 'ready', notes };
  }

  const change = await observeRelease(observer, wants, subject, {
    action,
    record,
    revision,
    history,
    previous,
    droppedIn: droppedInGeneration(entry),
    crds: chartCrds.map(keyOf),
  });
  const { wanted } = change;
  const now = observer.kube.transport.now();
  const decision = decideRevision(subject, change, {
    stamp: { now, description: `Fermata ${action}${commit ? ` from commit ${commit.slice(0, 12)}` : ''}` },
    isEarly: [id, ...release.needs, ...policy.replaces].some((other) =>
      observer.unexecuted.writers.has(other),
    ),
    handOver:
      set.engine === 'flux'
        ? await handOverToFlux(
            observer.flux,
            { ...pass.fluxSources, ...subject },
            { rendering, manifests, wanted, commit },
          )
        : undefined,
  });

  // Argo CD leaves a release's objects, and no records.
  const isInherited =
    !isOwned(entry) && wanted.some((one) => one.isInherited && one.object.kind !== 'Namespace');
  const isTakeover = exists || isInherited;
  const notes = [...crds.notes, ...(isTakeover ? [`takes over a release that exists; ${TRIAL}`] : [])];
  const blocks = wants.reserve(id, wanted, decision.blocks);
  if (blocks.length > 0)
    return { state: 'blocked', reason: blocks.join('\n'), notes, diffs: diffsOf(entry.hasNoSecrets, wanted) };
  const diffs = diffsOf(entry.hasNoSecrets, wanted, decision.rulings);
  const suspension = await suspensionOf(pass, id);
  if (suspension) return { state: 'suspended', suspension };

  if (isTakeover) await beginTakeover(pass, release, entry, isInherited || isOthers(history));
  if (entry.engine !== set.engine) {
    // The old engine lets go before the new one writes, so there are never two.
    transition(entry, { type: 'doubted' });
    await effects.saveLedger();
    await effects.tellFlux(id, 'flux-detach');
    entry.engine = set.engine;
  }
  const tries = {
    hash: inputs.hash,
    policy: digestOf(policy),
    retries: policy.retries,
    commit,
    generation: pass.ledger.generation,
  };
  const earlier = triesSoFar(entry.state, tries.hash, tries.policy);
  const pinned = wanted
    .filter(({ pins }) => pins.length > 0)
    .map(({ key, pins }): [string, string[]] => [key, [...pins]]);
  transition(entry, {
    type: 'deploy-began',
    action,
    revision,
    at: now,
    good: lastGood(entry.state, history),
    attempt: { tries: 0, ...earlier, ...tries, recreated: decision.recreates || earlier?.recreated === true },
    pins: pinned.length > 0 ? Object.fromEntries(pinned) : undefined,
    hasTestsLeft: set.engine === 'flux' ? policy.test : undefined,
  });
  noteRender();
  effects.announce(id, action === 'install' ? 'installing' : 'upgrading');
  const outcome = await conclude(pass, release, entry, async () => {
    await carryOut(pass, subject, entry, decision);
    return { state: 'ready', action, notes: [...notes, ...decision.notes] };
  });
  return { ...outcome, diffs };
}

/** The ledger knows of a takeover before any record shows it. */
async function beginTakeover(
  { observer, effects }: Pass,
  { id, policy }: DesiredRelease,
  entry: ReleaseEntry,
  isOnTrial: boolean,
): Promise<void> {
  entry.isTakeoverPending = true;
  if (isOnTrial) entry.takeover = { at: observer.kube.transport.now(), definition: entry.definition };
  await effects.saveLedger();
  const from = observer.records.storedAs(id);
  if (from !== undefined)
    await effects.perform({ id, timeout: policy.timeout }, [{ type: 'move-records', from }]);
}
