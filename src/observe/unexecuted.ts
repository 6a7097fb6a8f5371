import type { History } from '../decide/history.ts';
import { describeOperation, type Operation } from '../decide/operations.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';

/** What the operations of a dry run would have changed by now, for later steps to see. A real pass leaves it empty. */
export class Unexecuted {
  /** The releases and config entries that had something to write. */
  readonly writers = new Set<string>();
  readonly objects = new Map<string, KubeObject>();
  /** The keys in each release's new manifest. None if it is uninstalled. */
  readonly releases = new Map<string, readonly string[]>();
  readonly #statuses = new Map<string, string>();

  history(id: string, stored: History): History {
    return stored.map((one) => ({ ...one, status: this.#statuses.get(`${id} ${one.number}`) ?? one.status }));
  }

  add(id: string, operation: Operation): void {
    const applied =
      operation.type === 'apply' ? operation.writes : 'write' in operation ? [operation.write] : [];
    for (const write of applied) if (write) this.objects.set(keyOf(write.object), write.object);
    if (operation.type === 'mark-record') this.#statuses.set(`${id} ${operation.revision}`, operation.status);
    if (operation.type === 'create-record' || operation.type === 'flux-release')
      this.releases.set(id, operation.keys);
    if (operation.type === 'delete-records' && operation.isLast) this.releases.set(id, []);
    const changesNoObject = ['wait', 'move-records', 'accept-record'].includes(operation.type);
    if (describeOperation(operation).length > 0 && !changesNoObject) this.writers.add(id);
  }
}
