import pLimit from 'p-limit';

import { lazy } from '../collections.ts';
import { isInstalled, type History } from '../decide/history.ts';
import { isOwned, isUnsettled, type Ledger } from '../decide/ledger.ts';
import { eventOfResume, missedEvent } from '../decide/next-step.ts';
import { HPA } from '../decide/pins.ts';
import { beginSet, type Staging } from '../decide/set-log.ts';
import { transition } from '../decide/states.ts';
import { takeIn } from '../decide/take-in.ts';
import { APPLICATION } from '../decide/takeover/tool-marks.ts';
import { createExecutor } from '../execute/executor.ts';
import type { Waits } from '../execute/waits.ts';
import { contentsOf, type Desired, type DesiredSet } from '../fleet/desired-set.ts';
import { CRD } from '../fleet/kinds.ts';
import { keyOf } from '../fleet/objects.ts';
import { FluxObjects } from '../flux/flux-objects.ts';
import { observe } from '../flux/state.ts';
import type { Whereabouts } from '../git/repository.ts';
import { HelmRecords } from '../helm/records.ts';
import { HelmRenderer } from '../helm/renderer.ts';
import { unless } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Lineage } from '../lineage/lineage.ts';
import { KeptObjects } from '../observe/kept-objects.ts';
import type { Observer } from '../observe/observer.ts';
import { Unexecuted } from '../observe/unexecuted.ts';
import { Wants } from '../observe/wants.ts';
import type { Redactor } from '../redactor.ts';
import type { Pass } from './context.ts';
import { Effects } from './effects.ts';
import { discover, doubtWhereOverlapsMoved } from './inputs/discover.ts';
import { foresee } from './inputs/forecast.ts';
import { Inputs } from './inputs/inputs.ts';
import { learnLookups, noteObjects } from './inputs/secrets-seen.ts';
import { judgeLeaving, listerFor } from './removals.ts';
import type { Results } from './results.ts';
import type { LedgerStore } from './state/ledger-store.ts';
import { Suspensions, type SuspensionRecord } from './state/suspensions.ts';
import type { Toolbox } from './toolbox.ts';

const SWEPT_AT_ONCE = 16;

export interface PassMode {
  readonly sweep?: boolean;
  readonly dryRun?: boolean;
  readonly allowUninstalls?: boolean;
  /** First have other tools let go of what git lists. */
  readonly takeover?: boolean;
  /** How many releases of the cluster are worked on at once. */
  readonly concurrency?: number;
}

export interface Loaded {
  readonly desired: Desired;
  readonly commit: string | undefined;
  readonly lineage: Lineage;
  /** Absent if the fleet has no stages. */
  readonly staging?: Staging | undefined;
}

export interface Beginning extends Loaded {
  readonly origin: () => Promise<Whereabouts | undefined>;
  readonly mode: PassMode;
  readonly kube: KubeClient;
  readonly management?: KubeClient | undefined;
  readonly store: LedgerStore;
  readonly tools: Toolbox;
  readonly waits: Waits;
  readonly redactor: Redactor;
  readonly results: Results;
  readonly signal: AbortSignal;
}

/** Compares git with the ledger and Helm's records, and suspends the affected releases, durably. */
export async function beginPass(beginning: Beginning): Promise<Pass> {
  const { desired, commit, lineage, origin, mode, kube, store, tools, waits, redactor, results, signal } =
    beginning;
  const { sweep = false, allowUninstalls = false, concurrency = 8 } = mode;
  const { ledger } = store;
  const records = new HelmRecords(kube);
  const freed = new Set<string>();
  const flux = new FluxObjects(kube, desired.set.fleet, freed);
  const suspensions = new Suspensions(kube, desired.set.fleet);
  const inputs = new Inputs(desired, tools, redactor, signal);
  const [histories, suspended, known, lister] = await Promise.all([
    records.histories(),
    suspensions.read(),
    discover(desired.set, ledger, inputs),
    listerFor(ledger, lineage),
  ]);
  const { set } = known;
  inputs.known = known;
  doubtWhereOverlapsMoved(ledger, known);
  redactor.spare(set.releases.flatMap(({ namespace, name, chart }) => [namespace, name, chart.name]));
  const observer: Observer = {
    set,
    kube,
    records,
    flux,
    ledger,
    otherFleets: store.others,
    kept: new KeptObjects(kube),
    unexecuted: new Unexecuted(),
    freed,
    applications: lazy(async () => (await unless([403], kube.list(APPLICATION))) ?? []),
    noticed: (objects) => noteObjects(redactor, objects),
    crdKeys: lazy(async () => new Set((await kube.list(CRD, { metadataOnly: true })).map(keyOf))),
    autoscalers: lazy(() => kube.list(HPA)),
  };
  const writers = {
    execute: createExecutor(kube, flux, waits, beginning.management),
    announce: (id: string, activity: string) => results.say(id, activity),
    saveLedger: store.save,
    clearSuspension: (id: string) => suspensions.clear(id),
  };
  const effects = new Effects(observer, mode.dryRun ? undefined : writers, results.noteOperation);

  const now = kube.transport.now();
  Object.assign(ledger, takeIn(ledger, { set, commit, lister, now: new Date(now).toISOString() }));
  if (commit !== undefined) {
    const taken = { contents: contentsOf(desired.set), commit, isAhead: beginning.staging?.isAhead };
    ledger.sets = beginSet(ledger.sets ?? [], taken, now);
  }
  // A pass that could apply config but not render afterwards would leave releases suspended.
  if (Object.values(ledger.releases).some((entry) => !entry.removal && isUnsettled(entry)))
    await tools.helm.ready();
  for (const { id } of set.releases.filter((release) => !isOwned(ledger.releases[release.id]))) {
    const found = await records.findElsewhere(id, histories);
    if (found) histories.set(id, found);
  }
  await noteWhatHappened(observer, histories, suspended);
  doubtConfigOfVanished(ledger, set, histories);

  const removals = await judgeLeaving({
    set,
    ledger,
    histories,
    inputs,
    lineage,
    lister,
    allowUninstalls,
    now,
  });
  await effects.saveLedger();
  const pass: Pass = {
    set,
    commit,
    sweep,
    ledger,
    suspensions,
    observer,
    inputs,
    effects,
    results,
    waits,
    lister,
    atStart: { histories, suspended, removals },
    wants: new Wants(set, ledger, removals, Object.keys(suspended.suspended), (item) => foresee(pass, item)),
    renderer: new HelmRenderer(tools, kube, signal, (keys) => learnLookups(kube, redactor, keys)),
    fluxSources: { set, origin, redactor, secrets: tools.secrets },
    slot: pLimit(concurrency),
    sweepSlot: pLimit(SWEPT_AT_ONCE),
  };

  // Config may go into these. One that cannot be made is reported by the release that needs it.
  const absent = set.releases.filter(
    ({ id, policy }) => !isInstalled(histories.get(id) ?? []) && !policy.suspend,
  );
  await Promise.allSettled(absent.map((release) => effects.ensureNamespace(release.namespace)));
  return pass;
}

/** Accounts for the time since the last pass: its own death, what Flux did, and people's `fermata resume`. */
async function noteWhatHappened(
  { ledger, flux }: Observer,
  histories: Map<string, History>,
  record: SuspensionRecord,
): Promise<void> {
  for (const [id, entry] of Object.entries(ledger.releases)) {
    const recorded = histories.get(id) ?? [];
    const { history, suspended, detached } =
      entry.engine === 'flux'
        ? observe(await flux.known(id), recorded)
        : { history: recorded, suspended: undefined, detached: false };
    histories.set(id, history);
    if (suspended) record.suspended[id] ??= suspended;
    if (detached && entry.state.type === 'deployed')
      transition(entry, { type: 'reset', revision: history.at(-1)?.number });

    // An upgrade that Flux may still be running is looked at once it has been waited out.
    const missed =
      entry.engine === 'flux' && entry.state.type === 'deploying' ? undefined : missedEvent(entry, history);
    if (missed) transition(entry, missed);
    const token = record.resumed[id];
    const resume =
      token !== undefined && token !== entry.resumed ? eventOfResume(entry.state, history) : undefined;
    if (resume) transition(entry, resume);
    entry.resumed = token ?? entry.resumed;
  }
}

/** A release that vanished may have gone with its namespace. It must not come back before its config has. */
function doubtConfigOfVanished(ledger: Ledger, set: DesiredSet, histories: Map<string, History>): void {
  const vanished = set.releases.filter(
    ({ id }) => ledger.releases[id]?.state.type === 'deployed' && !isInstalled(histories.get(id) ?? []),
  );
  for (const { id, policy } of set.configs) {
    const entry = ledger.configs[id];
    if (entry && policy.drift.mode === 'correct' && vanished.some(({ config }) => config.includes(id)))
      transition(entry, { type: 'doubted' });
  }
}
