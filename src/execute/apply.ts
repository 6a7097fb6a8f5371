import { allFinished } from '../async.ts';
import { inheritFields } from '../decide/inherited-fields.ts';
import { fieldsToTake } from '../decide/managed-fields.ts';
import * as marks from '../decide/marks.ts';
import type { OperationOf, Write } from '../decide/operations.ts';
import { explainQuoting, hasCode } from '../errors.ts';
import { isConfigId } from '../fleet/desired-set.ts';
import { CRD } from '../fleet/kinds.ts';
import { keyOf, kindOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import type { JsonObject } from '../json.ts';
import { ApiError, isOutage, isStatus, retryingConflicts, unless } from '../kube/api-error.ts';
import { describeRefusal } from '../kube/rejection.ts';
import { describeUnready, waitReady } from '../kube/wait-ready.ts';
import { Failure, type Run } from './run.ts';

/** A refusal is a verdict on the object. An outage, or a login that has expired, is not. */
export async function refusable<T>(verb: string, object: KubeObject, request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (error) {
    if (!hasCode(error, 'api', 'config') || isOutage(error) || isStatus(error, 401)) throw error;
    const why = error instanceof ApiError ? describeRefusal(error, object) : explainQuoting(error);
    throw new Failure(`cannot ${verb} ${nameOf(object)}: ${why}`);
  }
}

export async function applyAll(
  run: Run,
  writes: readonly Write[],
  onApplied?: (live: KubeObject) => void,
): Promise<void> {
  const { kube, writer } = run;
  const applyOne = async (write: Write): Promise<KubeObject> => {
    const { object } = write;
    // A ResourceQuota answers with a conflict when it loses a race over its own status.
    const request = retryingConflicts(async () =>
      writer.write(
        write,
        write.writer.serverSide ? undefined : await kube.get(keyOf(object), object.apiVersion),
      ),
    );
    const live = await refusable('apply', object, request);
    run.written.set(keyOf(object), live);
    onApplied?.(live);
    return live;
  };
  const crds = (await allFinished(writes.map(applyOne))).filter((object) => kindOf(object) === CRD);
  if (crds.length === 0) return;
  // A CRD is established a moment before discovery lists its kind.
  await run.within(async (options) => {
    const unready = await waitReady(kube, crds, options);
    if (unready.length > 0) throw new Failure(describeUnready(unready));
    await kube.discovery.awaitKinds(crds, options);
  });
}

export async function prepare(
  run: Run,
  { live, manager, fieldsFrom, overwriteWith, patch }: OperationOf<'prepare'>,
): Promise<void> {
  const send = (body: JsonObject): Promise<KubeObject> =>
    refusable('apply', live, run.writer.patch(live, body, { manager }));
  if (fieldsFrom) await takeFields(run, live, fieldsFrom, manager);
  // An apply merges lists with what others put there, and the sum can be invalid. This replaces them.
  if (overwriteWith) await takeFields(run, await send(overwriteWith), [], manager);
  if (patch) await send(patch);
}

/** Gives an object its new owner's marks and fields, in place. */
export async function takeOver(
  run: Run,
  { live, write, fieldsFrom, inherits }: OperationOf<'adopt' | 'move' | 'mark'>,
): Promise<void> {
  const { object, writer } = write;
  const stated = (name: string): string | undefined => marks.annotationOf(object, name);
  const annotations = Object.fromEntries([
    ...[marks.RELEASE_NAME, marks.RELEASE_NAMESPACE, marks.FLEET, marks.LET_GO].map(
      (name) => [name, stated(name) ?? null] as const,
    ),
    ...[marks.ADOPTED, marks.RESOURCE_POLICY].map((name) => [name, stated(name)] as const),
  ]);
  const labels = isConfigId(run.id) ? undefined : { [marks.MANAGED_BY]: 'Helm' };
  // Marks and fields pass in one write, since a later pass tells by the marks whether this is done.
  const marked = await takeFields(run, live, fieldsFrom, writer.manager, (current) => ({
    uid: live.metadata.uid,
    annotations,
    labels,
    managedFields: inherits ? inheritFields(current, object, writer.manager) : undefined,
  }));
  // That write's own fields are booked as an update.
  await takeFields(run, marked, fieldsFrom, writer.manager);
}

export async function markLetGo(
  { writer }: Run,
  { objects, field, fleet }: OperationOf<'mark-let-go'>,
): Promise<void> {
  const patch = { metadata: { [field]: { [marks.LET_GO]: fleet } } };
  await allFinished(
    objects.map((object) => refusable('mark', object, unless([404], writer.patch(object, patch)))),
  );
}

/** Makes `to` the one owner of its own fields and those of `from`. It changes nothing else but `more` metadata. */
function takeFields(
  { kube, writer }: Run,
  read: KubeObject,
  from: readonly string[],
  to: string,
  more?: (live: KubeObject) => JsonObject,
): Promise<KubeObject> {
  let isStale = false;
  const request = retryingConflicts(async () => {
    const live = (isStale && (await kube.get(keyOf(read), read.apiVersion))) || read;
    isStale = true;
    const added = more?.(live);
    const before = added?.managedFields ?? live.metadata.managedFields;
    const managedFields =
      fieldsToTake({ ...live, metadata: { ...live.metadata, managedFields: before } }, from, to) ??
      added?.managedFields;
    const metadata = { ...added, resourceVersion: live.metadata.resourceVersion, managedFields };
    if (!managedFields && !more) return live;
    const patching = writer.patch(live, { metadata }, { manager: to });
    // A hook may have deleted it, and then there are no fields to hand over.
    return (await unless(more ? [] : [404], patching)) ?? live;
  });
  return refusable('take over', read, request);
}
