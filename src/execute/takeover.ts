import { poll } from '../async.ts';
import type { OperationOf } from '../decide/operations.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { isObject, textAt } from '../json.ts';
import { retryingConflicts } from '../kube/api-error.ts';
import { refusable } from './apply.ts';
import { detach, suspend } from './flux.ts';
import type { Run } from './run.ts';

/** Changes an object of another tool, or takes that tool's marks off one. */
export async function runToolOperation(
  run: Run,
  operation: OperationOf<'edit-tool' | 'suspend-tool' | 'detach-helm-release' | 'delete-summary'>,
): Promise<void> {
  const { live } = operation;
  const read = (): Promise<KubeObject | undefined> => run.kube.get(keyOf(live), live.apiVersion);
  switch (operation.type) {
    case 'suspend-tool':
      await suspend(run, read);
      return;
    case 'detach-helm-release':
      return detach(run, read, (object) => textAt(object, 'status', 'helmChart'));
    case 'delete-summary':
      return refusable('delete', live, run.writer.delete(live));
    case 'edit-tool': {
      const { change, patience } = operation;
      if (patience) await poll(read, (found) => !found || !change(found), { until: Date.now() + patience });
      // The passes of other clusters may be adding to the same list.
      const editing = retryingConflicts(async () => {
        const current = await read();
        const patch = current && change(current);
        if (!patch) return;
        const metadata = {
          ...(isObject(patch.metadata) && patch.metadata),
          resourceVersion: current.metadata.resourceVersion,
        };
        await run.writer.patch(current, { ...patch, metadata });
      });
      return refusable('change', live, editing);
    }
  }
}
