import {
  isStatefulSet,
  judgeDeletion,
  rulesOfLeftover,
  type Candidate,
  type Cause,
  type DeletionRules,
} from '../decide/deletion.ts';
import { isInstalled } from '../decide/history.ts';
import { annotationOf, FLEET, hasKeepPolicy, markedRelease, SYSTEM_NAMESPACE } from '../decide/marks.ts';
import { splitReleaseId } from '../fleet/desired-set.ts';
import { CRD, kindDefinedBy } from '../fleet/kinds.ts';
import { groupKind, idOfKey, keyOf, kindOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { claimsOwnedBy } from '../kube/owned-claims.ts';
import { keysOfRelease, type Observer } from './observer.ts';

/** What goes together with a candidate, and so does not count as using it: a release, and objects by key. */
export interface Leaving {
  readonly release?: string;
  readonly keys: ReadonlySet<string>;
}

/** Adds what else would be lost with an object. That takes many reads, so only if it could go otherwise. */
export async function withDependents(
  observer: Observer,
  candidate: Candidate,
  { cause, rules, leaving }: { cause: Cause; rules: DeletionRules; leaving: Leaving },
): Promise<Candidate> {
  const { object } = candidate;
  observer.noticed([object]);
  if (judgeDeletion(candidate, cause, rules).type !== 'delete') return candidate;
  const ownsClaims = isStatefulSet(object) && (await claimsOwnedBy(observer.kube, object)).length > 0;
  const isNamespace = kindOf(object) === 'Namespace';
  const claims = isNamespace ? await claimsStayingIn(observer, object.metadata.name, leaving, rules) : [];
  const kept = claims.find((claim) => hasKeepPolicy(claim) || annotationOf(claim, FLEET));
  const usedBy = (await userOf(observer, object, leaving)) ?? (kept && `the kept ${nameOf(kept)}`);
  const owns = isStatefulSet(object) ? [] : await keptOwnedBy(observer, object);
  return { ...candidate, ownsClaims, owns, usedBy, claimsInside: claims.map(nameOf) };
}

/** A CRD takes its objects with it, and a Namespace those that were kept in it for what they own. */
async function keptOwnedBy({ kept }: Observer, object: KubeObject): Promise<string[]> {
  const { name, namespace, uid } = object.metadata;
  const goesWithIt = (owner: KubeObject): boolean => {
    if (owner.metadata.uid === uid) return true;
    if (kindOf(object) === CRD) return kindOf(owner) === kindDefinedBy(object);
    const isInside = kindOf(object) === 'Namespace' && owner.metadata.namespace === name;
    const isManaged = (markedRelease(owner) ?? annotationOf(owner, FLEET)) !== undefined;
    return isInside && isManaged && !isStatefulSet(owner);
  };
  return (await kept.withOwners(namespace)).flatMap(({ key, owners }) =>
    owners.some(goesWithIt) ? [key] : [],
  );
}

/** Deleting a Namespace or CRD deletes all that it holds, and `allowDelete` speaks only for the one who names it. */
async function userOf(observer: Observer, live: KubeObject, leaving: Leaving): Promise<string | undefined> {
  const { ledger, set, records, unexecuted } = observer;
  const isNamespace = kindOf(live) === 'Namespace';
  if (!isNamespace && kindOf(live) !== CRD) return undefined;
  const { name } = live.metadata;
  const isInside = (key: string): boolean =>
    isNamespace ? idOfKey(key).namespace === name : groupKind(idOfKey(key)) === kindDefinedBy(live);
  if (isNamespace && name === SYSTEM_NAMESPACE) return 'Fermata itself';

  const config = Object.entries(ledger.objects).find(([key]) => !leaving.keys.has(key) && isInside(key));
  if (config) return config[1].entry;
  const wanted = isNamespace ? set.releases.find((release) => release.namespace === name) : undefined;
  if (wanted) return wanted.id;
  for (const [id, history] of await records.histories()) {
    if (
      id === leaving.release ||
      !isInstalled(history) ||
      (unexecuted.releases.has(id) && !ledger.releases[id])
    )
      continue;
    if (isNamespace && splitReleaseId(id).namespace === name) return id;
    if ((await keysOfRelease(observer, id, history)).some(isInside)) return id;
  }
  return undefined;
}

/** The claims in a Namespace that are not on their way out by themselves. */
async function claimsStayingIn(
  { kube, ledger }: Observer,
  namespace: string,
  leaving: Leaving,
  { aliasesOf }: DeletionRules,
): Promise<KubeObject[]> {
  const isGoing = (object: KubeObject): boolean => {
    const leftover = ledger.leftovers[keyOf(object)];
    if (!leftover) return leaving.keys.has(keyOf(object));
    const owner = { type: 'self', marked: true } as const;
    return (
      judgeDeletion({ object, owner }, { type: 'dropped' }, rulesOfLeftover(leftover, aliasesOf)).type ===
      'delete'
    );
  };
  const claims = await kube.list('PersistentVolumeClaim', { namespace, metadataOnly: true });
  return claims.filter((claim) => !claim.metadata.deletionTimestamp && !isGoing(claim));
}
