import { allFinished } from '../async.ts';
import type { Operation } from '../decide/operations.ts';
import type { Progress } from '../decide/states.ts';
import { isConfigId } from '../fleet/desired-set.ts';
import { millisecondsOf } from '../fleet/duration.ts';
import { keyOf } from '../fleet/objects.ts';
import type { FluxObjects } from '../flux/flux-objects.ts';
import { unless } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { readinessInRelease } from '../kube/helm-readiness.ts';
import { readinessOf } from '../kube/readiness.ts';
import { describeUnready, waitReady } from '../kube/wait-ready.ts';
import { KubeWriter } from '../kube/writer.ts';
import { applyAll, markLetGo, prepare, takeOver } from './apply.ts';
import { awaitAllGone, awaitGone, detachClaims, remove } from './delete.ts';
import { runFluxOperation } from './flux.ts';
import { awaitHook, runHooks } from './hooks.ts';
import { acceptRecord, createRecord, deleteRecords, markRecord, moveRecords, unlist } from './records.ts';
import { Failure, type Run, type Task } from './run.ts';
import { runToolOperation } from './takeover.ts';
import type { Waits } from './waits.ts';

/** Starts on a task. The function that it gives runs that task's operations, one at a time. */
export type Executor = (task: Task) => (operation: Operation) => Promise<void>;

/** The one writer to a cluster. It decides nothing. */
export function createExecutor(own: KubeClient, flux: FluxObjects, waits: Waits, management = own): Executor {
  const now = (): number => own.transport.now();

  return (task) => {
    const kube = task.isElsewhere ? management : own;
    const writer = new KubeWriter(kube);
    let progress: Progress | undefined = task.progress;
    const run: Run = {
      id: task.id,
      kube,
      writer,
      now,
      written: new Map(),
      within: (wait, since = now(), extra = 0) =>
        waits.during(since, millisecondsOf(task.timeout) + extra, wait),
    };
    const waitingSince = (): number | undefined => (progress?.phase === 'wait' ? progress.since : undefined);

    return async (operation) => {
      switch (operation.type) {
        case 'create-namespace':
          await unless(
            [409],
            writer.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: operation.name } }),
          );
          return;
        case 'adopt':
        case 'move':
        case 'mark':
          return takeOver(run, operation);
        case 'prepare':
          return prepare(run, operation);
        case 'apply':
          return applyAll(run, operation.writes, task.onApplied);
        case 'recreate':
          await remove(run, operation.deletion, true);
          return applyAll(run, operation.write ? [operation.write] : [], task.onApplied);
        case 'delete':
          await allFinished(operation.deletions.map((one) => remove(run, one, false)));
          return operation.wait ? awaitAllGone(run, operation.deletions, waitingSince()) : undefined;
        case 'mark-let-go':
          return markLetGo(run, operation);
        case 'keep-claims':
          return detachClaims(run, operation.live);
        case 'await-gone':
          return awaitGone(run, operation.live);
        case 'run-hooks':
          return runHooks(run, operation, progress?.since ?? 0);
        case 'await-hook':
          await awaitHook(run, operation.hook, operation.started);
          return;
        case 'wait': {
          const objects = operation.objects.map((object) => run.written.get(keyOf(object)) ?? object);
          const judge = isConfigId(task.id) ? readinessOf : readinessInRelease;
          const unready = await run.within(
            (options) => waitReady(kube, objects, options, judge),
            waitingSince(),
          );
          if (unready.length > 0)
            throw new Failure(
              describeUnready(unready),
              unready.map(({ object }) => object),
            );
          return;
        }
        case 'checkpoint':
          return task.onProgress?.((progress = { phase: operation.phase, since: now() }));
        case 'create-record':
          return createRecord(run, operation.secret);
        case 'mark-record':
          return markRecord(run, operation);
        case 'delete-records':
          return deleteRecords(run, operation.revisions);
        case 'move-records':
          return moveRecords(run, operation.from);
        case 'accept-record':
          return acceptRecord(run, operation);
        case 'unlist':
          return unlist(run, operation);
        case 'edit-tool':
        case 'suspend-tool':
        case 'detach-helm-release':
        case 'delete-summary':
          return runToolOperation(run, operation);
        default:
          return runFluxOperation(run, flux, operation);
      }
    };
  };
}
