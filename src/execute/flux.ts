import { allFinished, poll } from '../async.ts';
import { handOverFields, managersOf } from '../decide/managed-fields.ts';
import { MANAGER } from '../decide/marks.ts';
import type { OperationOf } from '../decide/operations.ts';
import { FermataError } from '../errors.ts';
import { nameOf, type KubeObject } from '../fleet/objects.ts';
import { SOURCE_API } from '../flux/flux-api.ts';
import { FluxObjects } from '../flux/flux-objects.ts';
import { forcing, newRequest } from '../flux/helm-release.ts';
import {
  hasHandledRequest,
  isReconciling,
  newestRevision,
  REQUESTED_AT,
  suspender,
  verdictOn,
  type FluxVerdict,
} from '../flux/state.ts';
import { unusedHelpers } from '../flux/unused-helpers.ts';
import { retryingConflicts } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { KubeWriter } from '../kube/writer.ts';
import { awaitGone } from './delete.ts';
import { Failure, type Run } from './run.ts';

/** A controller that is up starts a run, and says so, well within this time. */
const PICK_UP = 5000;
/** For Flux to fetch the chart, beyond the release's own timeout. */
const FETCH = 60_000;

type Target = Pick<Run, 'id' | 'writer'>;
/** Reads a HelmRelease or Kustomization as it is now. */
type Read = () => Promise<KubeObject | undefined>;

export async function runFluxOperation(
  run: Run,
  flux: FluxObjects,
  operation: OperationOf<`flux-${string}`>,
): Promise<void> {
  if (operation.type === 'flux-release') return release(run, flux, operation);
  if (operation.type === 'flux-resume') return lift(run, flux, 'fermata');
  if (operation.type === 'flux-detach') return detach(run, () => flux.read(run.id));
  if (operation.type === 'flux-suspend') await suspend(run, () => flux.read(run.id));
  else
    await allFinished((await unusedHelpers(run.kube, flux.fleet)).map((helper) => run.writer.delete(helper)));
}

/** `fermata suspend` and `resume`. Flux does not wait for a pass, so it is told at once. */
export async function tellFlux(
  kube: KubeClient,
  fleet: string,
  id: string,
  verb: 'suspend' | 'resume',
): Promise<void> {
  const [target, flux] = [{ id, writer: new KubeWriter(kube) }, new FluxObjects(kube, fleet)];
  await (verb === 'suspend' ? hold(target, () => flux.read(id)) : lift(target, flux, 'person'));
}

async function release(
  run: Run,
  flux: FluxObjects,
  { helpers, helmRelease, clears }: OperationOf<'flux-release'>,
): Promise<void> {
  for (const helper of helpers) {
    await run.writer.apply(helper);
    if (helper.apiVersion === SOURCE_API) await run.writer.setSpec(helper);
  }
  if (clears)
    await (clears === 'HelmRelease' ? detach(run, () => flux.read(run.id)) : deleteChart(run, ownChart(run)));
  const before = newestRevision(await flux.read(run.id));
  await replaceSpec(run, flux, helmRelease);

  let isForcedAgain = false;
  const look = async (): Promise<FluxVerdict> => {
    const object = await flux.read(run.id);
    if (!object) return { type: 'failed', reason: 'its HelmRelease was deleted' };
    const verdict = verdictOn(object);
    // Flux forgets that a run was forced if it first has to wait for the chart. Now the chart is there.
    const isDropped = verdict.type === 'ready' || (verdict.type === 'failed' && clears !== undefined);
    if (isDropped && !isForcedAgain && before !== undefined && newestRevision(object) === before) {
      isForcedAgain = true;
      await run.writer.patch(object, { metadata: { annotations: forcing(newRequest()) } });
      return { type: 'waiting', reason: 'helm-controller has made no revision' };
    }
    const isCutShort = verdict.type === 'waiting' && suspender(object);
    return isCutShort ? { type: 'failed', reason: 'its HelmRelease was suspended meanwhile' } : verdict;
  };
  const verdict = await run.within(
    (options) => poll(look, ({ type }) => type !== 'waiting', options),
    undefined,
    FETCH,
  );
  if (verdict.type === 'ready') return;
  // It stays suspended until the next try, or Flux would upgrade over the rollback.
  await suspend(run, () => flux.read(run.id));
  throw new Failure(verdict.reason);
}

/** The new spec and the end of the suspension are one write. Edits made by hand go too, or become ours. */
async function replaceSpec({ id, writer }: Run, flux: FluxObjects, wanted: KubeObject): Promise<void> {
  await retryingConflicts(async () => {
    const live = await flux.read(id);
    if (!live) return writer.create(wanted);
    if (typeof suspender(live) === 'object') throw new Failure('someone suspended its HelmRelease just now');
    const { resourceVersion, finalizers, labels, annotations } = live.metadata;
    const metadata = {
      ...wanted.metadata,
      resourceVersion,
      finalizers,
      managedFields: handOverFields(live, managersOf(live, ['spec']), MANAGER),
      labels: { ...labels, ...wanted.metadata.labels },
      annotations: { ...annotations, ...wanted.metadata.annotations },
    };
    return writer.replace({ ...wanted, metadata });
  });
}

/** Sets `spec.suspend`. A person's suspension stays theirs, since the field does not change. */
async function hold({ writer }: Target, read: Read): Promise<KubeObject | undefined> {
  const object = await read();
  if (!object || (suspender(object) && hasHandledRequest(object) && !isReconciling(object))) return object;
  return writer.patch(object, {
    metadata: { annotations: { [REQUESTED_AT]: newRequest() } },
    spec: { suspend: true },
  });
}

/**
 * Suspending does not stop an upgrade that runs. But Flux does one thing at a time to an object, so once it
 * has handled a request that came with the suspension, all before it is over.
 */
export async function suspend(run: Run, read: Read): Promise<KubeObject | undefined> {
  if (!(await hold(run, read))) return undefined;
  const pickedUp = Date.now() + PICK_UP;
  const isIdle = (object: KubeObject | undefined): boolean =>
    !object || hasHandledRequest(object) || (!isReconciling(object) && Date.now() > pickedUp);
  const last = await run.within((options) => poll(read, isIdle, options), undefined, FETCH);
  if (isIdle(last)) return last;
  throw new FermataError('flux-busy', `Flux is still at work on ${run.id}`, {
    hint: 'Check that its controller runs. The next pass looks again.',
  });
}

/** `whose` says which suspension may be lifted. */
async function lift({ id, writer }: Target, flux: FluxObjects, whose: 'fermata' | 'person'): Promise<void> {
  await retryingConflicts(async () => {
    const object = await flux.read(id);
    const by = suspender(object);
    if (!object || !by || (by === 'fermata') !== (whose === 'fermata')) return;
    await writer.patch(object, {
      metadata: { resourceVersion: object.metadata.resourceVersion },
      spec: { suspend: false },
    });
  });
}

/** Flux uninstalls a release whose HelmRelease is deleted, unless that is suspended. */
export async function detach(
  run: Run,
  read: Read,
  chartOf: (helmRelease: KubeObject | undefined) => string | undefined = () => ownChart(run),
): Promise<void> {
  const object = await suspend(run, read);
  const stillSuspended = async (): Promise<KubeObject | undefined> => {
    const current = await read();
    if (!current || suspender(current)) return current;
    throw new FermataError('config', `someone resumed ${nameOf(current)} just now`, {
      hint: 'Run the pass again.',
    });
  };
  // Its HelmChart first: nothing else would remember it.
  await deleteChart(run, chartOf(await stillSuspended()));
  await retryingConflicts(async () => {
    const current = await stillSuspended();
    if (current) await run.writer.deleteUnchanged(current);
  });
  if (object) await awaitGone(run, object, undefined, FETCH);
  await read();
}

/** The HelmChart that Flux derives from one of the fleet's HelmReleases, as `namespace/name`. */
function ownChart({ id }: Run): string {
  return `${id.split('/')[0] ?? ''}/${id.replace('/', '-')}`;
}

async function deleteChart(run: Run, chart: string | undefined): Promise<void> {
  const live = chart && (await run.kube.get(`HelmChart.source.toolkit.fluxcd.io/${chart}`, SOURCE_API));
  if (!live) return;
  await run.writer.delete(live);
  await awaitGone(run, live, undefined, FETCH);
}
