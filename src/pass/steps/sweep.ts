import { lazy } from '../../collections.ts';
import type { Drift } from '../../decide/drift-report.ts';
import { objectsIn } from '../../decide/helm-record.ts';
import type { ReleaseEntry } from '../../decide/ledger.ts';
import { withProtection } from '../../decide/marks.ts';
import type { Subject } from '../../decide/observations.ts';
import { inTiers } from '../../decide/operations.ts';
import type { Outcome } from '../../decide/outcome.ts';
import { ignoredPaths, WHOLE, type PinRules } from '../../decide/pins.ts';
import { decideRepair, hasStalePins } from '../../decide/repair.ts';
import { transition } from '../../decide/states.ts';
import { Failure } from '../../execute/run.ts';
import type { DesiredConfig, DesiredRelease } from '../../fleet/desired-set.ts';
import { covers } from '../../fleet/object-ref.ts';
import { idOfKey, keyOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { ApiError } from '../../kube/api-error.ts';
import { describeRefusal } from '../../kube/rejection.ts';
import { observeSwept, pinRules } from '../../observe/objects.ts';
import type { Pass } from '../context.ts';
import type { ReleaseInputs } from '../inputs/inputs.ts';
import { readRecord, suspensionOf } from './catch-up.ts';
import { subjectOf, writerOf } from './subject.ts';
import { sweepCrds } from './sweep-crds.ts';
import { sweepFluxHelpers } from './sweep-flux.ts';

/** Compares a release's stored manifest with the cluster. If only an upgrade will do, its entry says so afterwards. */
export async function sweepRelease(
  pass: Pass,
  release: DesiredRelease,
  entry: ReleaseEntry,
  load: () => Promise<ReleaseInputs>,
): Promise<Outcome | undefined> {
  const { observer } = pass;
  const { id, policy } = release;
  const { state } = entry;
  if (policy.drift.mode === 'ignore' || state.type !== 'deployed') return { state: 'ready' };
  const objects = [...objectsIn(await readRecord(pass, id, entry, state.revision)).values()];
  observer.noticed(objects);
  const subject = await subjectOf(observer, release, writerOf(observer, release));
  const rules = await pinRules(observer, subject, objects);
  if (policy.drift.mode === 'correct' && hasStalePins(objects, state.pins ?? {}, rules)) {
    transition(entry, { type: 'doubted' });
    return undefined;
  }
  // A person may have stepped in since the pass began.
  const mayRepair = repairing(subject, async () => {
    const [suspension, history] = await Promise.all([suspensionOf(pass, id), observer.records.history(id)]);
    return !suspension && history.at(-1)?.number === state.revision;
  });
  const isIgnored = (key: string): boolean =>
    policy.drift.ignore.some(
      ({ target, paths }) => !paths && covers([target], idOfKey(key), subject.aliasesOf),
    );
  const sweeping = { load, mayRepair, isIgnored };
  const helpers = await sweepFluxHelpers(pass, release, entry, sweeping);
  if (entry.state.type !== 'deployed') return outcomeOfDrift(helpers);
  const crds = await sweepCrds(pass, release, entry, sweeping);
  return outcomeOfDrift([
    ...helpers,
    ...crds,
    ...(await sweepObjects(pass, subject, objects, rules, mayRepair)),
  ]);
}

export async function sweepConfig(pass: Pass, config: DesiredConfig): Promise<Outcome> {
  const { observer, ledger } = pass;
  if (config.policy.drift.mode === 'ignore') return { state: 'ready' };
  const placed = await observer.kube.place(await pass.inputs.objectsOf(config));
  const objects = placed.map((object) =>
    withProtection(object, ledger.objects[keyOf(object)]?.adopted === true, false),
  );
  const subject = await subjectOf(observer, config, writerOf(observer, config));
  const mayRepair = repairing(subject, async () => {
    if (config.namespace !== undefined) await pass.effects.ensureNamespace(config.namespace);
    return true;
  });
  const rules = await pinRules(observer, subject, objects);
  return outcomeOfDrift(await sweepObjects(pass, subject, objects, rules, mayRepair));
}

/** Whether to repair. `before` is asked once, ahead of the first repair. */
function repairing({ policy }: Subject, before: () => Promise<boolean>): () => Promise<boolean> {
  return lazy(async () => policy.drift.mode === 'correct' && (await before()));
}

async function sweepObjects(
  { observer, effects }: Pass,
  subject: Subject,
  objects: readonly KubeObject[],
  rules: PinRules,
  mayRepair: () => Promise<boolean>,
): Promise<Drift[]> {
  const { id, policy } = subject;
  const sweepOne = async (object: KubeObject): Promise<Drift[]> => {
    let drift: Drift = { object: nameOf(object), type: 'unknown', fields: [], repaired: false };
    try {
      const repair = decideRepair(subject, await observeSwept(observer, subject, object, rules));
      if (!repair) return [];
      drift = repair.drift;
      if (repair.operations.length === 0 || !(await mayRepair())) return [drift];
      await effects.perform({ id, timeout: policy.timeout }, repair.operations);
      return [{ ...drift, repaired: effects.areReal }];
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof Failure)) throw error;
      return [
        {
          ...drift,
          detail: error instanceof ApiError ? describeRefusal(error, object) : error.quoting,
        },
      ];
    }
  };
  const drift: Drift[] = [];
  const compared = objects.filter((object) => !ignoredPaths(object, rules).includes(WHOLE));
  for (const tier of inTiers(compared, (object) => object))
    drift.push(...(await Promise.all(tier.map(sweepOne))).flat());
  return drift;
}

function outcomeOfDrift(drift: readonly Drift[]): Outcome {
  if (drift.length === 0) return { state: 'ready' };
  const action = drift.some((one) => one.repaired) ? 'repair' : undefined;
  const left = drift.filter((one) => !one.repaired);
  if (left.length === 0) return { state: 'ready', action, drift };
  const words = { changed: 'has changed', missing: 'is missing', unknown: 'could not be compared' };
  return {
    state: 'drifted',
    action,
    reason: left.map(({ object, type }) => `${object} ${words[type]}`).join('; '),
    drift,
  };
}
