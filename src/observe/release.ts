import { groupBy } from '../collections.ts';
import type { Candidate } from '../decide/deletion.ts';
import type { FormerObject } from '../decide/dropped.ts';
import { objectsIn, type HelmRecord } from '../decide/helm-record.ts';
import { hooksOf, TEST } from '../decide/hooks.ts';
import { hasKeepPolicy, isAdopted } from '../decide/marks.ts';
import type { Subject } from '../decide/observations.ts';
import type { RevisionChange } from '../decide/revision.ts';
import { CRD } from '../fleet/kinds.ts';
import { keyOf, kindOf, type KubeObject } from '../fleet/objects.ts';
import { isHook } from '../plan/manifest.ts';
import { withDependents } from './candidates.ts';
import { observeWanted, type Previous } from './objects.ts';
import type { Observer } from './observer.ts';
import { observeOwner } from './owners.ts';
import type { Wants } from './wants.ts';

/** Where a release is to go, and from where. */
export interface Target extends Pick<
  RevisionChange,
  'action' | 'record' | 'revision' | 'history' | 'previous' | 'droppedIn'
> {
  /** The keys of the chart's `crds/`. */
  readonly crds?: readonly string[];
  /** Its objects are applied, and only the wait or the last hooks are left. */
  readonly isApplied?: boolean;
}

export function previousObjects(records: readonly HelmRecord[]): Previous {
  return groupBy(
    records.flatMap((record) => [...objectsIn(record).values()]),
    keyOf,
  );
}

/** Looks at all that a revision or an uninstall touches: what it writes, what it drops, and its hooks. */
export async function observeRelease(
  observer: Observer,
  wants: Wants,
  subject: Subject,
  target: Target,
): Promise<RevisionChange> {
  const { record, action, previous, isApplied, crds = [] } = target;
  const { id } = subject;
  const all = previousObjects(previous);
  // A value that the chart generated last time may stand in its other objects too.
  observer.noticed([
    ...[...all.values()].flat(),
    ...objectsIn(record).values(),
    ...record.hooks.map(({ object }) => object),
  ]);
  const had = isApplied ? previousObjects([]) : all;
  const objects = action === 'uninstall' || isApplied ? new Map<string, KubeObject>() : objectsIn(record);
  const hooks = action === 'uninstall' ? [] : record.hooks.map(({ object }) => keyOf(object));
  const staying = new Set([...objects.keys(), ...hooks, ...crds]);
  const leaving = { release: id, keys: new Set(had.keys()) };

  const former = async ([key, stored]: [string, readonly KubeObject[]]): Promise<FormerObject[]> => {
    const isServed = (await Promise.all(stored.map((object) => observer.kube.serves(object)))).every(Boolean);
    if (isServed && objects.has(key)) return [];
    const [live, stays] = [await observer.kube.get(key, stored.at(-1)?.apiVersion), staying.has(key)];
    if (!live) return [{ key, isServed, stays, candidate: undefined }];
    const owner = await observeOwner(observer, live, { id, hadIt: false });
    const taker =
      owner.type === 'self' && !stays ? await wants.takerOf(key, id, target.droppedIn) : undefined;
    const last = stored.slice(-1);
    const known = {
      object: live,
      owner,
      taker,
      adopted: last.some(isAdopted),
      annotatedKeep: last.some(hasKeepPolicy),
    };
    // The end of the pass looks for the users of a Namespace or CRD, since only then is one deleted.
    const isLate = ['Namespace', CRD].includes(kindOf(live));
    const candidate = isLate
      ? known
      : await withDependents(observer, known, { cause: { type: 'dropped' }, rules: subject, leaving });
    return [{ key, isServed, stays, candidate }];
  };
  const [wanted, formers, existingHooks] = await Promise.all([
    objects.size > 0 ? observeWanted(observer, wants, subject, [...objects.values()], had) : [],
    Promise.all([...had].map(former)),
    observeHooks(observer, subject, record, action === 'uninstall' ? 'delete' : action),
  ]);
  return { ...target, wanted, former: formers.flat(), existingHooks, leftovers: observer.ledger.leftovers };
}

/** Before Helm makes a hook's object it deletes whatever has that name, whoever owns it and whatever it holds. */
async function observeHooks(
  observer: Observer,
  subject: Subject,
  record: HelmRecord,
  event: string,
): Promise<Map<string, Candidate>> {
  const existing = new Map<string, Candidate>();
  const asking = { cause: { type: 'hook' }, rules: subject, leaving: { keys: new Set<string>() } } as const;
  const observe = async (hook: KubeObject): Promise<void> => {
    const live = kindOf(hook) === CRD ? undefined : await observer.kube.get(keyOf(hook), hook.apiVersion);
    if (!live || live.metadata.deletionTimestamp) return;
    const owner = await observeOwner(observer, live, { id: subject.id, hadIt: isHook(live) });
    existing.set(keyOf(hook), await withDependents(observer, { object: live, owner }, asking));
  };
  const events = [`pre-${event}`, `post-${event}`, ...(subject.policy.test ? [TEST] : [])];
  const hooks = new Set(events.flatMap((one) => hooksOf(record, one).map(({ object }) => object)));
  await Promise.all([...hooks].map(observe));
  return existing;
}
