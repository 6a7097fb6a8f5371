import { isConfigId, type Policy } from '../fleet/desired-set.ts';
import type { AliasesOf } from '../fleet/object-ref.ts';
import { withMetadata, type KubeObject } from '../fleet/objects.ts';
import type { FieldChange } from '../plan/field-diff.ts';
import { foldStringData } from '../plan/manifest.ts';
import type { Candidate } from './deletion.ts';
import { FLEET, markForRelease } from './marks.ts';
import type { Owner } from './ownership.ts';

// What a decision is given: plain values, read before anything is written.

/** How an object is written: under which field manager, and whether by server-side apply. */
export interface Writer {
  readonly manager: string;
  readonly serverSide: boolean;
}

/** The release or config entry that a decision is about. */
export interface Subject {
  readonly id: string;
  readonly fleet: string;
  readonly writer: Writer;
  readonly policy: Omit<Policy, 'onRemove'> & {
    readonly skipChecks?: boolean;
    readonly test?: boolean | undefined;
  };
  readonly aliasesOf: AliasesOf;
  /** Namespaces that Fermata makes by itself, and which therefore need no `adopt`. */
  readonly ownNamespaces: ReadonlySet<string>;
}

export type Rejection =
  | { readonly type: 'immutable'; readonly fields: readonly string[] }
  /** `contended` means valid, but for a port or address that another Service holds. */
  | { readonly type: 'invalid'; readonly detail: string; readonly contended: boolean }
  /** Says nothing about the object itself: a quota, a missing neighbour, a webhook that is down. */
  | { readonly type: 'unchecked'; readonly detail: string; readonly lacksNamespace?: boolean };

/** What a dry run of writing an object showed. */
export type Comparison =
  | { readonly type: 'absent' }
  /** `gainsFields`: it states values that only someone else has set so far. */
  | { readonly type: 'same'; readonly gainsFields: boolean }
  /** `clashes`: no apply is accepted until what someone else put in the object has been overwritten. */
  | { readonly type: 'differs'; readonly changes: readonly FieldChange[]; readonly clashes?: boolean }
  | { readonly type: 'unserved' }
  | Rejection;

/** An object that a release or config entry is about to write. */
export interface WantedObject {
  readonly key: string;
  /** As git or the chart gives it. `object` adds protection and pinned fields. */
  readonly given: KubeObject;
  readonly object: KubeObject;
  readonly pins: readonly string[];
  readonly live: KubeObject | undefined;
  /** A live object of its name that is being deleted. It counts as absent, once it has gone. */
  readonly terminating?: KubeObject | undefined;
  /** As each revision had it that may still be live. */
  readonly previous: readonly KubeObject[];
  /** `given` away by a release or config entry of this fleet, whose records or inventory may still list it. */
  readonly owner: Owner | { readonly type: 'given'; readonly from: string; readonly isListed: boolean };
  /** A wildcard adopts it, so what its last tool applied and git lacks is to go. */
  readonly isInherited?: boolean;
  /** Absent under `skipChecks`. */
  readonly comparison: Comparison | undefined;
  /** The live object, if an immutable field changes. */
  readonly toReplace?: Candidate | undefined;
}

/** An object that a release or config entry had, and no longer lists. */
export interface DroppedObject {
  readonly key: string;
  /** Absent if it is gone. */
  readonly candidate: Candidate | undefined;
}

/** An object as the API server gets it from its owner. */
export function withOwnerMarks({ id, fleet }: Pick<Subject, 'id' | 'fleet'>, object: KubeObject): KubeObject {
  const folded = foldStringData(object);
  return isConfigId(id)
    ? withMetadata(folded, 'annotations', { [FLEET]: fleet })
    : markForRelease(folded, id);
}
