import { CRD_WRITER, type ChartCrd } from '../decide/chart-crds.ts';
import { inheritedManifest } from '../decide/inherited-fields.ts';
import { fieldsToTake } from '../decide/managed-fields.ts';
import { hasKeepPolicy, isAdopted, RELEASE_MANAGERS, withProtection } from '../decide/marks.ts';
import { withOwnerMarks, type Subject, type WantedObject } from '../decide/observations.ts';
import {
  filledByControllers,
  HPA,
  pinsOf,
  targetOfAutoscaler,
  withPins,
  type PinRules,
} from '../decide/pins.ts';
import type { SweptObject } from '../decide/repair.ts';
import { isConfigId, type DesiredRelease } from '../fleet/desired-set.ts';
import { isKeptKind } from '../fleet/kinds.ts';
import { adoptionOf } from '../fleet/object-ref.ts';
import { idOf, keyOf, kindOf, type KubeObject } from '../fleet/objects.ts';
import { foldStringData } from '../plan/manifest.ts';
import { withDependents } from './candidates.ts';
import { compare } from './compare.ts';
import type { Observer } from './observer.ts';
import { observeOwner } from './owners.ts';
import type { Wants } from './wants.ts';

const OWN = { type: 'self', marked: true } as const;

/** As each revision of a release had an object, by key. */
export type Previous = ReadonlyMap<string, readonly KubeObject[]>;

/** Looks at all that a release or config entry is about to write: who owns each object, and what a dry run says. */
export async function observeWanted(
  observer: Observer,
  wants: Wants,
  subject: Subject,
  objects: readonly KubeObject[],
  had: Previous = new Map(),
): Promise<WantedObject[]> {
  const { kube, ledger } = observer;
  const { id, writer, policy } = subject;
  const rules = await pinRules(observer, subject, objects, had);
  const leaving = { release: id, keys: new Set(objects.map(keyOf)) };
  observer.noticed(objects);

  const observe = async (given: KubeObject): Promise<WantedObject> => {
    const key = keyOf(given);
    const found = await kube.get(key, given.apiVersion);
    const [live, terminating] = found?.metadata.deletionTimestamp ? [undefined, found] : [found];
    const owner = live ? await ownerFor(observer, wants, id, live, had.has(key)) : OWN;
    const isInherited =
      owner.type === 'nobody' && adoptionOf(policy.adopt, idOf(given), subject.aliasesOf) === 'by-wildcard';
    const inherited = live && isInherited ? inheritedManifest(live) : undefined;
    const previous = inherited ? [inherited] : (had.get(key) ?? []).map(foldStringData);
    const pins = live ? pinsOf(given, live, rules) : [];
    const adopted =
      [live, ...previous].some(isAdopted) ||
      ledger.objects[key]?.adopted === true ||
      (owner.type === 'nobody' && !isKeptKind(idOf(given)));
    const pinned = live && pins.length > 0 ? withPins(foldStringData(given), live, pins) : given;
    const object = withProtection(pinned, adopted, !isConfigId(id));
    const seen = {
      key,
      given,
      object,
      pins,
      live,
      terminating,
      previous,
      owner,
      isInherited,
      comparison: undefined,
    };
    if (terminating ?? owner.type === 'other') return seen;
    if (policy.skipChecks && (await kube.serves(object))) return seen;

    const takesFields =
      !!live &&
      previous.length > 0 &&
      (isInherited || !!fieldsToTake(live, RELEASE_MANAGERS, writer.manager));
    const write = { object: withOwnerMarks(subject, object), writer, previous };
    const comparison = await compare(kube, write, live, takesFields);
    if (!live || comparison.type !== 'immutable') return { ...seen, comparison };
    const candidate = { object: live, owner: OWN, adopted, annotatedKeep: hasKeepPolicy(given) };
    const cause = { type: 'recreate', replacement: object } as const;
    return {
      ...seen,
      comparison,
      toReplace: await withDependents(observer, candidate, { cause, rules: subject, leaving }),
    };
  };
  return Promise.all(objects.map(observe));
}

/** An owner of this fleet that drops the object in this change gives it to the asker. */
async function ownerFor(
  observer: Observer,
  wants: Wants,
  id: string,
  live: KubeObject,
  hadIt: boolean,
): Promise<WantedObject['owner']> {
  const key = keyOf(live);
  const owner = await observeOwner(observer, live, { id, hadIt });
  if (owner.type === 'other' && owner.id !== undefined && (await wants.isDroppedBy(owner.id, key))) {
    // Between two config entries only the inventory changes.
    return isConfigId(id) && isConfigId(owner.id) ? OWN : { type: 'given', from: owner.id, isListed: true };
  }
  const leftover = observer.ledger.leftovers[key];
  // An adoption that was noted and never made starts over. As a mere move, it would leave the object unprotected.
  const isHalfAdopted = leftover?.adopted === true && !isAdopted(live);
  const isLeftOver = owner.type === 'nobody' && leftover?.uid === live.metadata.uid && !isHalfAdopted;
  return leftover && isLeftOver ? { type: 'given', from: leftover.release, isListed: false } : owner;
}

/** An autoscaler counts if it will exist after the write: the subject brings it, or it is live and not being dropped. */
export async function pinRules(
  observer: Observer,
  { policy, aliasesOf, writer }: Subject,
  objects: readonly KubeObject[],
  had?: Previous,
): Promise<PinRules> {
  const others = (await observer.autoscalers()).filter((hpa) => !had?.has(keyOf(hpa)));
  const autoscalers = [...others, ...objects.filter((object) => kindOf(object) === HPA)];
  return {
    ignore: policy.drift.ignore,
    autoscaled: new Set(autoscalers.map(targetOfAutoscaler)),
    aliasesOf,
    manager: writer.manager,
  };
}

export async function observeSwept(
  observer: Observer,
  subject: Subject,
  stored: KubeObject,
  rules: PinRules,
): Promise<SweptObject> {
  const applied = withOwnerMarks(subject, stored);
  const live = await observer.kube.get(keyOf(applied), applied.apiVersion);
  const owner = live ? await observeOwner(observer, live, { id: subject.id, hadIt: true }) : OWN;
  const object = live
    ? withPins(applied, live, [...pinsOf(applied, live, rules), ...filledByControllers(applied)])
    : applied;
  const isComparable = owner.type === 'self' && !live?.metadata.deletionTimestamp;
  const write = { object, writer: subject.writer, previous: [] };
  return {
    object,
    live,
    owner,
    comparison: isComparable ? await compare(observer.kube, write, live) : undefined,
  };
}

export function observeCrds(
  observer: Observer,
  { id, policy }: DesiredRelease,
  crds: readonly KubeObject[],
): Promise<ChartCrd[]> {
  const observe = async (object: KubeObject): Promise<ChartCrd> => {
    const live = await observer.kube.get(keyOf(object), object.apiVersion);
    const write = { object, writer: CRD_WRITER, previous: [] };
    const comparison =
      live && policy.crds === 'create' ? undefined : await compare(observer.kube, write, live);
    const isDue = live && comparison && comparison.type !== 'same';
    return {
      object,
      live,
      comparison,
      owner: isDue ? await observeOwner(observer, live, { id, hadIt: false }) : OWN,
    };
  };
  return Promise.all([...new Map(crds.map((object) => [keyOf(object), object])).values()].map(observe));
}
