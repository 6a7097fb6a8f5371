import { someOf } from '../collections.ts';
import type { Policy } from '../fleet/desired-set.ts';
import { isKeptKind } from '../fleet/kinds.ts';
import { covers, parseObjectRef, usualAliases, type AliasesOf } from '../fleet/object-ref.ts';
import { idOf, idOfKey, kindOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { sameJson, textAt, valueAt } from '../json.ts';
import { isHook } from '../plan/manifest.ts';
import { annotationOf, hasKeepPolicy, isAdopted, LET_GO } from './marks.ts';
import type { Owner } from './ownership.ts';

// The second half of the deletion policy, after the guards. Every path on which a user's object could go asks
// `judgeDeletion`, and so do plans.

/** A release or config entry that renders an object which another one drops. */
export interface Taker {
  readonly id: string;
  /** False if it changed together with the giver, and cannot be rendered to find out. */
  readonly certain: boolean;
  /** It is not `id` that may want the object, but something that left git with it. */
  readonly isHeldSlip?: boolean;
}

/** An object that might be deleted, and all that is known to depend on it. */
export interface Candidate {
  readonly object: KubeObject;
  readonly owner: Owner;
  /** What its manifest or the ledger says, where the object itself may not. */
  readonly adopted?: boolean | undefined;
  readonly annotatedKeep?: boolean | undefined;
  readonly taker?: Taker | undefined;
  /** For a Namespace or CRD: who has something in it. */
  readonly usedBy?: string | undefined;
  /** For a Namespace: the claims that would go with it. */
  readonly claimsInside?: readonly string[] | undefined;
  /** For a StatefulSet: a claim names it as its owner, whatever its retention policy says by now. */
  readonly ownsClaims?: boolean | undefined;
  /** For any other: the keys of the objects of kept kinds that the garbage collector would take with it. */
  readonly owns?: readonly string[] | undefined;
}

export type Cause =
  /** A manifest, a release or a config entry no longer lists it. */
  { readonly type: 'dropped' | 'hook' } | { readonly type: 'recreate'; readonly replacement: KubeObject };

export interface DeletionRules {
  readonly policy: Pick<Policy, 'allowDelete' | 'adopt' | 'recreate'>;
  readonly aliasesOf: AliasesOf;
}

declare const allowed: unique symbol;

/** The executor deletes nothing else, and only this file can make one. */
export interface Deletion {
  readonly [allowed]: true;
  /** Without a UID for what a hook is yet to make. */
  readonly object: KubeObject;
  /** A StatefulSet's pods stay for its replacement; or its claims have to be detached first. */
  readonly leaves: 'pods' | 'claims' | 'nothing';
}

export type Ruling =
  /** `wasKept`: only a line in git lets it go. */
  | { readonly type: 'delete'; readonly deletion: Deletion; readonly wasKept: boolean }
  /** It stays until the release or config entry names it in each field of `lacks`, and `owned` in `allowDelete`. */
  | {
      readonly type: 'kept';
      readonly lacks: readonly ('recreate' | 'allowDelete')[];
      readonly owned: readonly string[];
    }
  | { readonly type: 'unowned' }
  | { readonly type: 'let-go' }
  | { readonly type: 'foreign' | 'used'; readonly by: string }
  | { readonly type: 'wanted'; readonly taker: Taker };

/** May this object go, and if not, why. */
export function judgeDeletion(candidate: Candidate, cause: Cause, rules: DeletionRules): Ruling {
  const { object, owner, taker, usedBy, owns = [] } = candidate;
  const names = (list: readonly string[], id = idOf(object)): boolean => covers(list, id, rules.aliasesOf);
  const { allowDelete, adopt, recreate } = rules.policy;

  const adopted = candidate.adopted === true || isAdopted(object);
  // Naming the very object in `recreate` is consent enough for one that is kept only because it was adopted.
  const isNamed = cause.type === 'recreate' && names(recreate.filter((text) => parseObjectRef(text)?.name));
  // On what a hook left, Helm's keep policy is often there only to say that an uninstall leaves it.
  const annotated = candidate.annotatedKeep === true || hasKeepPolicy(object);
  const isMarkedKept = !(cause.type === 'hook' && isHook(object)) && (adopted ? !isNamed : annotated);
  const isKept = isKeptKind(idOf(object)) || isMarkedKept;
  const lacks = [
    ...(cause.type === 'recreate' && !names(recreate) ? (['recreate'] as const) : []),
    ...(isKept && !names(allowDelete) ? (['allowDelete'] as const) : []),
  ];
  const owned = owns.filter((key) => !names(allowDelete, idOfKey(key)));
  const kept = lacks.length + owned.length > 0 ? ({ type: 'kept', lacks, owned } as const) : undefined;

  // A hook that would replace a kept object is skipped whoever has it, where another's object would block.
  if (cause.type === 'hook' && kept) return kept;
  if (owner.type === 'other') return { type: 'foreign', by: owner.name };
  const isOurs = owner.type === 'self' && (owner.marked || cause.type !== 'dropped');
  if (!isOurs && (cause.type === 'dropped' || !names(adopt))) return { type: 'unowned' };
  if (taker) return { type: 'wanted', taker };
  if (cause.type === 'dropped' && annotationOf(object, LET_GO) !== undefined) return { type: 'let-go' };
  if (kept) return kept;
  if (usedBy !== undefined) return { type: 'used', by: usedBy };

  const anyClaim = { group: '', kind: 'PersistentVolumeClaim', namespace: '', name: '' };
  const mayLoseClaims = cause.type !== 'recreate' && names(allowDelete, anyClaim);
  const selectorOf = (set: KubeObject): unknown => valueAt(set, 'spec', 'selector');
  let leaves: Deletion['leaves'] = 'nothing';
  if (isStatefulSet(object) && !mayLoseClaims && (candidate.ownsClaims === true || deletesClaims(object)))
    leaves = 'claims';
  if (
    isStatefulSet(object) &&
    cause.type === 'recreate' &&
    sameJson(selectorOf(object), selectorOf(cause.replacement))
  )
    leaves = 'pods';
  return { type: 'delete', deletion: { object, leaves } as Deletion, wasKept: isKept || owns.length > 0 };
}

/** Whether a dropped object would go, as far as its key shows. The guards count by this. */
export function wouldDelete(dropped: {
  id: string;
  allowDelete: string[];
  adopted?: boolean | undefined;
}): boolean {
  const { group, kind, namespace, name } = idOfKey(dropped.id);
  const object = { apiVersion: group ? `${group}/v1` : 'v1', kind, metadata: { namespace, name } };
  const candidate = { object, owner: { type: 'self', marked: true }, adopted: dropped.adopted } as const;
  return (
    judgeDeletion(candidate, { type: 'dropped' }, rulesOfLeftover(dropped, usualAliases)).type === 'delete'
  );
}

/** A leftover outlives its release's entry, so it has the rules with it. */
export function rulesOfLeftover(
  { allowDelete }: { readonly allowDelete: string[] },
  aliasesOf: AliasesOf,
): DeletionRules {
  return { policy: { allowDelete, adopt: [], recreate: [] }, aliasesOf };
}

/** What becomes of an object whose immutable fields change, in words. */
export function describeRecreate(object: KubeObject, fields: readonly string[], ruling: Ruling): string {
  const [name, changed] = [nameOf(object), fields.join(', ')];
  if (ruling.type === 'delete') {
    const pods = ruling.deletion.leaves === 'pods' ? 'keep running' : 'restart';
    const caveat = isStatefulSet(object) ? `; its pods ${pods}, and existing volumes keep their size` : '';
    return `recreates ${name} (${changed})${caveat}`;
  }
  if (ruling.type === 'used') return `${name} cannot be recreated: ${ruling.by} would lose what it has in it`;
  const { lacks, owned } = ruling.type === 'kept' ? ruling : { lacks: [] as string[], owned: [] };
  const own = `${object.kind}/${object.metadata.name}`;
  const losses = [...(lacks.includes('allowDelete') ? [own] : []), ...owned.map(nameOf)];
  const lines = [
    ...(lacks.includes('recreate') ? [`recreate: [${own}]`] : []),
    ...(losses.length > 0 ? [`allowDelete: [${losses.join(', ')}]`] : []),
  ].join(' and ');
  const loss = isKeptKind(idOf(object)) || losses.length > 0 ? ', and lose what it holds' : '';
  return `${name}: ${changed} cannot be changed. To delete it and make it again${loss}, add ${lines}`;
}

/** What a result says of a dropped object that stays, wholly or in part. */
export function describeStay(key: string, ruling: Ruling): string[] {
  const name = nameOf(key);
  switch (ruling.type) {
    case 'delete':
      return ruling.deletion.leaves === 'claims'
        ? [`keeps the claims of ${name}, which allowDelete does not name`]
        : [];
    case 'kept':
      return ruling.owned.length > 0
        ? [`keeps ${name}: it owns ${someOf(ruling.owned.map(nameOf))}, which allowDelete does not name`]
        : [`keeps ${name}, which allowDelete does not name`];
    case 'let-go':
      return [`leaves ${name}, which was let go earlier`];
    case 'wanted': {
      const { id, certain, isHeldSlip } = ruling.taker;
      if (isHeldSlip) return [`leaves ${name} while the removal of ${id} is held`];
      return [`leaves ${name} ${certain ? `to ${id}` : `until it is known whether ${id} wants it`}`];
    }
    case 'used':
      return [];
    default:
      return [`leaves ${name}, which is someone else's by now`];
  }
}

export function isStatefulSet(object: KubeObject): boolean {
  return kindOf(object) === 'StatefulSet.apps';
}

export function deletesClaims(set: KubeObject): boolean {
  return textAt(set, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted') === 'Delete';
}
