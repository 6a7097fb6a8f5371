import { secretOfRecord, withLastRun } from '../decide/helm-record.ts';
import type { HookRun, OperationOf } from '../decide/operations.ts';
import { keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import type { JsonObject } from '../json.ts';
import { readinessOfHook } from '../kube/helm-readiness.ts';
import { lastSeen, waitReady } from '../kube/wait-ready.ts';
import { applyAll } from './apply.ts';
import { remove } from './delete.ts';
import { editRecord } from './records.ts';
import { Failure, type Run } from './run.ts';

const LEFT_OVER =
  '. It exists already: delete it, or add before-hook-creation to its helm.sh/hook-delete-policy';

/**
 * Runs the hooks of one event, one at a time. Helm's record says that a hook is running before its object is
 * made, so a later pass knows which to wait for. `since` is when the event began.
 */
export async function runHooks(run: Run, operation: OperationOf<'run-hooks'>, since: number): Promise<void> {
  const { revision, event, runs, afterwards } = operation;
  const lastRuns = new Map<number, JsonObject>();
  const time = (at: number): string => new Date(at).toISOString();
  const record = (): Promise<unknown> =>
    editRecord(run, revision, (json) =>
      [...lastRuns].reduce((all, [index, last]) => withLastRun(all, index, last), json),
    );

  for (const hook of runs) {
    const { index, write, replaces, isLeftOver, ifItFails } = hook;
    const fail = async (trouble: string): Promise<never> => {
      for (const deletion of ifItFails) await remove(run, deletion, true);
      throw new Failure(`the ${event} hook ${nameOf(write.object)} failed: ${trouble}`);
    };
    const begun = await alreadyMade(run, revision, hook);
    if (hook.hasFailed)
      return fail(
        (begun && (await awaitHook(run, begun, hook.started ?? since))) ??
          'so says its record, from a pass that was interrupted',
      );
    if (!begun && replaces) await remove(run, replaces, true);
    const started = (begun && hook.started) ?? Math.max(run.now(), since);
    let trouble: string | undefined;
    if (!begun) {
      lastRuns.set(index, { phase: 'Running', started_at: time(started) });
      await record();
      trouble = await applyAll(run, [write]).then(
        () => undefined,
        (error: unknown) => {
          if (error instanceof Failure) return error.quoting + (isLeftOver ? LEFT_OVER : '');
          throw error;
        },
      );
    }
    trouble ??= await awaitHook(run, begun ?? run.written.get(keyOf(write.object)) ?? write.object, started);
    const phase = trouble === undefined ? 'Succeeded' : 'Failed';
    lastRuns.set(index, { phase, started_at: time(started), completed_at: time(run.now()) });
    if (trouble === undefined) continue;
    await record();
    return fail(trouble);
  }
  if (runs.length > 0) await record();
  for (const deletion of afterwards) await remove(run, deletion, true);
}

/** What an earlier pass made for a hook. A Job's time to live may have removed it since. */
async function alreadyMade(
  { id, kube }: Run,
  revision: number,
  { started, write }: HookRun,
): Promise<KubeObject | undefined> {
  const { object } = write;
  // Any other object is simply made again.
  if (started === undefined || readinessOfHook(object).state === 'ready') return undefined;
  const live = await kube.get(keyOf(object), object.apiVersion);
  const { resourceVersion } = (live ?? (await kube.get(keyOf(secretOfRecord(id, revision)))))?.metadata ?? {};
  const unseen = { ...object, metadata: { ...object.metadata, resourceVersion } };
  return live ?? ((await lastSeen(kube, unseen)) === 'never' ? undefined : unseen);
}

/** Why a hook did not succeed. */
export async function awaitHook(run: Run, hook: KubeObject, started: number): Promise<string | undefined> {
  const [unready] = await run.within(
    (options) => waitReady(run.kube, [hook], options, readinessOfHook),
    started,
  );
  return unready && (unready.pods ?? unready.reason);
}
