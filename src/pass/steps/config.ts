import { allFinished } from '../../async.ts';
import { decideConfig, runsOnce } from '../../decide/config.ts';
import { noteInventory, noteTakeovers } from '../../decide/intents.ts';
import { lackOfRoom } from '../../decide/ledger-room.ts';
import { isUnsettled, shortUid, type ConfigEntry } from '../../decide/ledger.ts';
import type { Outcome } from '../../decide/outcome.ts';
import { transition } from '../../decide/states.ts';
import { Failure } from '../../execute/run.ts';
import type { DesiredConfig } from '../../fleet/desired-set.ts';
import { keyOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { digestOf } from '../../json.ts';
import { observeWanted } from '../../observe/objects.ts';
import type { Pass } from '../context.ts';
import type { Obstacle } from '../walk-graph.ts';
import { diffsOf, heldBy, outcomeOfError } from './outcomes.ts';
import { subjectOf, usesSecrets, writerOf } from './subject.ts';
import { sweepConfig } from './sweep.ts';

/** Visits one config entry: checks and applies it if it changed, and waits until it is ready. */
export async function visitConfig(
  pass: Pass,
  config: DesiredConfig,
  entry: ConfigEntry,
  obstacle: Obstacle | undefined,
): Promise<Outcome> {
  const { observer, effects, ledger, wants } = pass;
  const { id, policy } = config;
  if (!isUnsettled(entry)) return pass.sweep ? sweepConfig(pass, config) : { state: 'ready' };
  if (obstacle) return heldBy(obstacle);
  pass.waits.assertTimeLeft();
  const users = pass.set.releases.filter((release) => release.config.includes(id));
  await allFinished(users.map((release) => effects.suspendFlux(release.id)));

  pass.results.say(id, 'checking');
  const objects = await observer.kube.place(await pass.inputs.objectsOf(config));
  if (config.namespace !== undefined) await effects.ensureNamespace(config.namespace);
  const subject = await subjectOf(observer, config, writerOf(observer, config));
  wants.state(config, objects.map(keyOf));
  const wanted = await observeWanted(observer, wants, subject, objects);
  const isEarly = config.needs.some((other) => observer.unexecuted.writers.has(other));
  const decision = decideConfig(subject, wanted, ledger.objects, isEarly);
  const diffs = diffsOf(entry.hasNoSecrets, wanted);
  const blocks = wants.reserve(id, wanted, [
    ...decision.blocks,
    ...lackOfRoom(ledger, id, wanted, pass.lister),
  ]);
  if (blocks.length > 0) return { state: 'blocked', reason: blocks.join('\n'), diffs };

  const writes = decision.operations.length > 0;
  const since =
    !writes && entry.state.type === 'applying' ? entry.state.since : observer.kube.transport.now();
  const yields = pass.inputs.known.overlaps.get(id)?.yields;
  entry.yields = yields?.length ? [...yields] : undefined;
  noteInventory(ledger, id, wanted, pass.lister);
  noteTakeovers(ledger, subject, decision.takeovers);
  transition(entry, { type: 'config-written', at: since });
  entry.hasNoSecrets &&= !usesSecrets(config, pass.set);
  await effects.saveLedger();

  const onApplied = (live: KubeObject): void =>
    void Object.assign(ledger.objects[keyOf(live)] ?? {}, { uid: shortUid(live.metadata.uid) });
  // A Job that failed has not run: once it is cleared away, it is made again.
  const noteRuns = (unready: readonly string[]): void => {
    for (const { key, object } of wanted.filter((one) => runsOnce(one.object)))
      Object.assign(ledger.objects[key] ?? {}, {
        ran: unready.includes(nameOf(key)) ? undefined : digestOf(object),
      });
  };
  const done = { action: writes ? 'apply' : undefined, notes: decision.notes, diffs } as const;
  effects.announce(id, `${writes ? 'applying, and ' : ''}waiting until it is ready`);
  try {
    const task = { id, timeout: policy.timeout, progress: { phase: 'wait', since }, onApplied } as const;
    await effects.perform(task, [...decision.preamble, ...decision.operations, ...decision.wait]);
  } catch (error) {
    if (error instanceof Failure && error.unready.length > 0) noteRuns(error.unready);
    return { ...done, ...outcomeOfError(error) };
  }
  noteRuns([]);
  transition(entry, { type: 'config-ready', definition: entry.definition });
  entry.hasNoSecrets = !usesSecrets(config, pass.set);
  return { state: 'ready', ...done };
}
