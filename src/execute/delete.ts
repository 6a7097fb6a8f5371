import { allFinished, poll } from '../async.ts';
import { deletesClaims, type Deletion } from '../decide/deletion.ts';
import { keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { toJson, valueAt } from '../json.ts';
import { isNotFound } from '../kube/api-error.ts';
import { claimsOwnedBy } from '../kube/owned-claims.ts';
import { isHook } from '../plan/manifest.ts';
import { refusable } from './apply.ts';
import { Failure, type Run } from './run.ts';

/** A controller that takes longer is down, and will find the new policy when it is back. */
const CATCH_UP = 10_000;
const AWAITED_AT_ONCE = 16;

export async function remove(run: Run, { object, leaves }: Deletion, waits: boolean): Promise<void> {
  const live = object.metadata.uid ? object : await run.kube.get(keyOf(object), object.apiVersion);
  // What has a hook's name and was not made by a hook has come since the deletion policy looked.
  if (!live || (live !== object && !isHook(live))) return;
  if (leaves === 'claims') await detachClaims(run, live);
  await refusable('delete', live, run.writer.delete(live, leaves === 'pods' ? 'Orphan' : 'Background'));
  if (waits) await awaitGone(run, live);
}

/** A few at a time, so that thousands which hang are not all polled. Nothing waits on a Namespace, which can take minutes. */
export async function awaitAllGone(run: Run, deletions: readonly Deletion[], since?: number): Promise<void> {
  const objects = deletions.map(({ object }) => object).filter(({ kind }) => kind !== 'Namespace');
  while (objects.length > 0)
    await allFinished(objects.splice(0, AWAITED_AT_ONCE).map((object) => awaitGone(run, object, since)));
}

export async function awaitGone(run: Run, live: KubeObject, since?: number, extra?: number): Promise<void> {
  const isGone = (found: KubeObject | undefined): boolean => found?.metadata.uid !== live.metadata.uid;
  const left = await run.within(
    (options) => poll(() => run.kube.get(keyOf(live)), isGone, options),
    since,
    extra,
  );
  if (isGone(left)) return;
  const finalizers = toJson(left?.metadata.finalizers ?? []);
  throw new Failure(
    `${nameOf(live)} is still being deleted. It waits for the finalizers ${finalizers}; check their controllers.`,
  );
}

/** After this, a StatefulSet can be deleted without its claims. */
export async function detachClaims({ kube, writer }: Run, read: KubeObject): Promise<void> {
  const set = await kube.get(keyOf(read));
  if (!set || set.metadata.uid !== read.metadata.uid) return;
  const retain = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' } } };
  if (deletesClaims(set)) await writer.patch(set, retain);
  // While the controller goes by the old policy, it would give a detached claim back to the set.
  const isObserved = (seen: KubeObject | undefined): boolean =>
    valueAt(seen, 'status', 'observedGeneration') === valueAt(seen, 'metadata', 'generation');
  await poll(() => kube.get(keyOf(set)), isObserved, { until: Date.now() + CATCH_UP });

  const detach = { metadata: { ownerReferences: [{ $patch: 'delete', uid: set.metadata.uid }] } };
  for (const claim of await claimsOwnedBy(kube, set)) {
    await writer.patch(claim, detach, {}, 'strategic-merge').catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
  }
}
