import { isKeptKind } from '../fleet/kinds.ts';
import { idOf } from '../fleet/objects.ts';
import { describeStay, judgeDeletion, type Deletion, type Ruling } from './deletion.ts';
import type { Ledger } from './ledger.ts';
import { hasKeepPolicy, isKept } from './marks.ts';
import type { DroppedObject, Subject } from './observations.ts';
import type { Operation } from './operations.ts';

/** An object of a release's earlier revisions that is not applied again, or not in the same version of its API. */
export interface FormerObject extends DroppedObject {
  /** Helm cannot even read a manifest that holds a version which the cluster no longer serves. */
  readonly isServed: boolean;
  /** It is still the chart's: in another version, as a hook, or among its `crds/`. */
  readonly stays: boolean;
}

export interface Dropping {
  readonly action: 'install' | 'upgrade' | 'rollback' | 'uninstall';
  readonly objects: readonly FormerObject[];
  readonly droppedIn: number;
  readonly leftovers: Ledger['leftovers'];
  readonly byFlux: boolean;
}

export interface Drops {
  readonly rulings: ReadonlyMap<string, Ruling>;
  readonly notes: readonly string[];
  /** For the ledger, before the first write. */
  readonly leftovers: Ledger['leftovers'];
  readonly preamble: readonly Operation[];
  readonly deletions: readonly Deletion[];
}

/**
 * What becomes of the objects that a revision or an uninstall drops. One that only `allowDelete` lets go is a
 * leftover: it is deleted at the end of the pass, when no rollback can want it back.
 */
export function decideDrops(subject: Subject, dropping: Dropping): Drops {
  const { action, droppedIn, byFlux } = dropping;
  // Flux's Helm deletes whatever a manifest loses, and so does a person who finishes an uninstall by hand.
  const helmMayDelete = byFlux || action === 'uninstall';
  const rulings = new Map<string, Ruling>();
  const leftovers: Ledger['leftovers'] = {};
  const unlist: string[] = [];
  const deletions: Deletion[] = [];
  const preamble: Operation[] = [];

  for (const { key, candidate, isServed, stays } of dropping.objects) {
    if (!isServed) unlist.push(key);
    if (!candidate) continue;
    const { object } = candidate;
    const known = dropping.leftovers[key];
    const taken = stays || (action === 'rollback' && known?.release === subject.id && known.taken === true);
    const ruling = taken ? undefined : judgeDeletion(candidate, { type: 'dropped' }, subject);
    const isPrecious = isKept(object) || candidate.adopted === true || candidate.annotatedKeep === true;
    // An upgrade reads the live annotation, and an uninstall the stored one.
    const helmKeeps = action === 'uninstall' ? candidate.annotatedKeep === true : hasKeepPolicy(object);
    const isAnothers = ruling?.type === 'foreign' || ruling?.type === 'wanted';
    // An uninstall has no rollback, and must not end before an object that may need its operator has gone.
    const goesNow =
      ruling?.type === 'delete' && (!ruling.wasKept || (action === 'uninstall' && !isKeptKind(idOf(object))));
    const helmWouldDelete = helmMayDelete && !helmKeeps && !goesNow;
    const unlisted = !isServed || isAnothers || helmWouldDelete || (taken && !stays);
    if (unlisted && isServed) unlist.push(key);
    if (ruling) rulings.set(key, ruling);
    if (
      ruling?.type === 'foreign' ||
      ruling?.type === 'unowned' ||
      ruling?.type === 'let-go' ||
      (stays && isServed)
    )
      continue;

    if (goesNow) {
      if (helmMayDelete && ruling.deletion.leaves === 'claims')
        preamble.push({ type: 'keep-claims', live: object });
      if (!byFlux) deletions.push(ruling.deletion);
      if (!byFlux && !unlisted) continue;
    }
    const { allowDelete } = subject.policy;
    const uid = object.metadata.uid ?? '';
    leftovers[key] = {
      release: subject.id,
      uid,
      droppedIn,
      isKept: isPrecious,
      allowDelete,
      unlisted,
      taken,
    };
  }
  if (unlist.length > 0) preamble.push({ type: 'unlist', release: subject.id, keys: unlist });
  const notes = [...rulings].flatMap(([key, ruling]) =>
    ruling.type === 'foreign' ? [] : describeStay(key, ruling),
  );
  return { rulings, notes, leftovers, preamble, deletions };
}
