import { groupBy } from '../collections.ts';
import { isKeptKind } from '../fleet/kinds.ts';
import { idOf, keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { sourceOf } from '../plan/manifest.ts';
import type { Candidate } from './deletion.ts';
import { decideDrops, type Dropping, type Drops } from './dropped.ts';
import { withoutEarlyVerdicts } from './findings.ts';
import { objectsIn, type HelmRecord } from './helm-record.ts';
import type { History } from './history.ts';
import { decideHooks, hooksOf, TEST } from './hooks.ts';
import { beginRevision, endRevision, type Stamp } from './new-record.ts';
import type { Subject, WantedObject } from './observations.ts';
import { deleteInTiers, type Decision, type Operation } from './operations.ts';
import type { Progress } from './states.ts';
import { decideWrites, type Takeover } from './writes.ts';

/** All that was observed for going from what a release has to one of Helm's records. */
export interface RevisionChange extends Omit<Dropping, 'objects' | 'byFlux'> {
  readonly record: HelmRecord;
  readonly revision: number;
  /** The revisions before this one. An uninstall has them all. */
  readonly history: History;
  /** The records among them whose objects may be live. */
  readonly previous: readonly HelmRecord[];
  readonly wanted: readonly WantedObject[];
  readonly former: Dropping['objects'];
  readonly existingHooks: ReadonlyMap<string, Candidate>;
}

export interface RevisionDecision extends Decision, Pick<Drops, 'rulings' | 'leftovers'> {
  readonly takeovers: readonly Takeover[];
  readonly recreates: boolean;
}

export interface Circumstances {
  /** For a new revision, what its record is to say. For one that is stored already, where an earlier pass left it. */
  readonly stamp?: Stamp;
  readonly resumed?: Progress | undefined;
  /** Something that comes first has not been applied, as in a plan. */
  readonly isEarly?: boolean;
  /** Under Flux, the operation that has it make the revision. All else is decided alike. */
  readonly handOver?: Operation | undefined;
}

const NOTHING: Decision = { blocks: [], notes: [], operations: [] };

/** An install, an upgrade or a rollback, in the order in which Helm would carry it out. */
export function decideRevision(
  subject: Subject,
  change: RevisionChange,
  circumstances: Circumstances,
): RevisionDecision {
  const { action, record, revision } = change;
  const { stamp, resumed, handOver, isEarly = false } = circumstances;
  const byFlux = handOver !== undefined;
  const phase = resumed?.phase ?? 'apply';
  const hooksAt = (event: string, since: number | undefined): Decision =>
    decideHooks(subject, { event, revision, record, existing: change.existingHooks, since, byFlux });
  const pre = phase === 'apply' ? hooksAt(`pre-${action}`, resumed?.since) : NOTHING;
  const post = hooksAt(`post-${action}`, phase === 'finish' ? resumed?.since : undefined);
  const tests = decideTests(subject, change, resumed);

  const wanted = withoutEarlyVerdicts(
    change.wanted,
    record.hooks.map(({ object }) => object),
    isEarly,
  );
  const writes = decideWrites(
    subject,
    runsOfOneKind(wanted),
    byFlux ? 'by-flux' : pre.operations.length > 0 ? 'all' : 'changes',
  );
  const drops = decideDrops(subject, { ...change, objects: change.former, byFlux });
  const begin = stamp ? beginRevision(subject, change, stamp, byFlux) : { blocks: [], operations: [] };
  const precious = action === 'rollback' ? writes.recreated.filter((object) => isKeptKind(idOf(object))) : [];

  // What is not observed again is watched from the record's version, which is older than any of its objects'.
  const live = new Map(wanted.map((one) => [one.key, one.live]));
  const { resourceVersion } = record;
  const objects = [...objectsIn(record)].map(
    ([key, object]): KubeObject =>
      live.get(key) ?? { ...object, metadata: { ...object.metadata, uid: undefined, resourceVersion } },
  );
  const waits = subject.policy.wait && phase !== 'finish';
  const making: Operation[] = handOver
    ? [...writes.operations, handOver, ...asLastPhase(tests.operations, resumed)]
    : [
        ...pre.operations,
        ...writes.operations,
        ...deleteInTiers(drops.deletions, false),
        ...(waits && phase === 'apply' ? [{ type: 'checkpoint', phase: 'wait' } as const] : []),
        ...(waits ? [{ type: 'wait', objects } as const] : []),
        ...asLastPhase([...post.operations, ...tests.operations], resumed),
        ...endRevision(change),
      ];
  const blocks = [
    ...[writes, pre, post, tests, begin].flatMap((part) => part.blocks),
    ...precious.map((object) => `that would recreate ${nameOf(object)}, and lose what it holds`),
  ];
  return {
    blocks: [...new Set(blocks)],
    notes: [
      ...new Set([
        ...repeatedObjects(record),
        ...[writes, pre, post, tests, drops].flatMap((part) => part.notes),
      ]),
    ],
    operations:
      blocks.length > 0 ? [] : [...drops.preamble, ...writes.preamble, ...begin.operations, ...making],
    rulings: drops.rulings,
    leftovers: drops.leftovers,
    takeovers: writes.takeovers,
    recreates: writes.recreated.length > 0,
  };
}

/** What is left of a revision that Flux has deployed. */
export function decideAfterFlux(
  subject: Subject,
  change: RevisionChange,
  { resumed }: Circumstances,
): RevisionDecision {
  const tests = decideTests(subject, change, resumed);
  const operations = asLastPhase(tests.operations, resumed);
  return { ...tests, operations, rulings: new Map(), leftovers: {}, takeovers: [], recreates: false };
}

function asLastPhase(operations: readonly Operation[], resumed: Progress | undefined): Operation[] {
  const begins = operations.length > 0 && resumed?.phase !== 'finish';
  return [...(begins ? [{ type: 'checkpoint', phase: 'finish' } as const] : []), ...operations];
}

/** What `helm test` would run, for a release that asks for it. Under either engine, Fermata runs it. */
function decideTests(
  subject: Subject,
  { action, record, revision, existingHooks }: RevisionChange,
  resumed: Progress | undefined,
): Decision {
  if (!subject.policy.test || action === 'rollback') return NOTHING;
  if (hooksOf(record, TEST).length === 0)
    return { ...NOTHING, notes: ['it has test: true, and its chart has no test hook'] };
  const since = resumed?.phase === 'finish' ? resumed.since : undefined;
  return decideHooks(subject, {
    event: TEST,
    revision,
    record,
    existing: existingHooks,
    since,
    byFlux: false,
  });
}

/** An uninstall. The records go last, once the objects have gone, so that a later pass can always find what is left. */
export function decideUninstall(
  subject: Subject,
  change: RevisionChange,
  resumed: Progress | undefined,
): RevisionDecision {
  const { record, revision, history } = change;
  const phase = resumed?.phase ?? 'apply';
  const hooksAt = (event: string, during: Progress['phase']): Decision => {
    const since = phase === during ? resumed?.since : undefined;
    return decideHooks(subject, {
      event,
      revision,
      record,
      existing: change.existingHooks,
      since,
      byFlux: false,
    });
  };
  const [pre, post] = [hooksAt('pre-delete', 'apply'), hooksAt('post-delete', 'finish')];
  const drops = decideDrops(subject, { ...change, objects: change.former, byFlux: false });
  const begin: Operation[] = [
    { type: 'mark-record', revision, status: 'uninstalling', description: 'Fermata uninstall' },
    ...pre.operations,
    { type: 'checkpoint', phase: 'wait' },
  ];
  const removal: Operation[] = [
    ...(phase === 'apply' ? begin : []),
    ...deleteInTiers(drops.deletions, true),
    ...asLastPhase(post.operations, resumed),
  ];
  // `helm uninstall --keep-history` has left only records.
  const isRemoved = history.at(-1)?.status === 'uninstalled';
  return {
    notes: [drops, pre, post].flatMap((part) => part.notes),
    operations: [...drops.preamble, ...(isRemoved ? [] : removal), forgetRecords(history)],
    blocks: [],
    rulings: drops.rulings,
    leftovers: drops.leftovers,
    takeovers: [],
    recreates: false,
  };
}

export function forgetRecords(history: History): Operation {
  return { type: 'delete-records', revisions: history.map(({ number }) => number), isLast: true };
}

/** Helm has sorted the manifest by kind, and applies the objects of one kind side by side. */
function runsOfOneKind(wanted: readonly WantedObject[]): WantedObject[][] {
  let run = 0;
  const runs = wanted.map((one, at) => ({
    one,
    run: (run += Number(one.object.kind !== wanted[at - 1]?.object.kind)),
  }));
  return [...groupBy(runs, (item) => item.run).values()].map((items) => items.map(({ one }) => one));
}

function repeatedObjects({ documents }: HelmRecord): string[] {
  const all = documents.flatMap(({ text, objects }) =>
    objects.map((object) => ({ object, source: sourceOf(text) })),
  );
  return [...groupBy(all, ({ object }) => keyOf(object))].flatMap(([key, found]) => {
    const sources = found.map(({ source }) => source ?? 'a patch').join(' and ');
    return found.length > 1 ? [`${nameOf(key)} is rendered by ${sources}; the last of them is applied`] : [];
  });
}
