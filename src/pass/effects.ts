import { remember } from '../collections.ts';
import type { Operation } from '../decide/operations.ts';
import type { Executor } from '../execute/executor.ts';
import type { Task } from '../execute/run.ts';
import type { Observer } from '../observe/observer.ts';

/** What a real pass has, and a dry run lacks. */
export interface Writers {
  readonly execute: Executor;
  readonly announce: (id: string, activity: string) => void;
  readonly saveLedger: () => Promise<void>;
  readonly clearSuspension: (id: string) => Promise<void>;
}

/** All that a pass does to its cluster. A dry run is a pass with no writers: it only takes note. */
export class Effects {
  readonly #observer: Observer;
  readonly #writers: Writers | undefined;
  readonly #onOperation: (id: string, operation: Operation) => void;
  readonly #done = new Map<string, Promise<void>>();

  constructor(
    observer: Observer,
    writers: Writers | undefined,
    onOperation: (id: string, operation: Operation) => void,
  ) {
    this.#observer = observer;
    this.#writers = writers;
    this.#onOperation = onOperation;
  }

  get areReal(): boolean {
    return this.#writers !== undefined;
  }

  /** Says what is about to be done, unless it is not going to be. */
  announce(id: string, activity: string): void {
    this.#writers?.announce(id, activity);
  }

  async perform(task: Task, operations: readonly Operation[]): Promise<void> {
    const execute = this.#writers?.execute(task);
    for (const operation of operations) {
      this.#onOperation(task.id, operation);
      if (execute) await execute(operation);
      else this.#observer.unexecuted.add(task.id, operation);
    }
  }

  async saveLedger(): Promise<void> {
    await this.#writers?.saveLedger();
  }

  async clearSuspension(id: string): Promise<void> {
    await this.#writers?.clearSuspension(id);
  }

  /** Several entries may share a namespace, so making it is none of theirs. */
  ensureNamespace(name: string): Promise<void> {
    return remember(this.#done, `Namespace//${name}`, async () => {
      if (await this.#observer.kube.get(`Namespace//${name}`)) return;
      await this.perform({ id: '', timeout: '' }, [{ type: 'create-namespace', name }]);
    });
  }

  /** Once this resolves, Flux is doing nothing to the release, and will not start to. */
  suspendFlux(id: string): Promise<void> {
    return remember(this.#done, id, () => this.tellFlux(id, 'flux-suspend'));
  }

  /** Does nothing for a release that has no HelmRelease. */
  async tellFlux(id: string, type: 'flux-suspend' | 'flux-resume' | 'flux-detach'): Promise<void> {
    const { ledger, flux } = this.#observer;
    const entry = ledger.releases[id];
    if (entry?.engine === 'flux' && (await flux.known(id)))
      await this.perform({ id, timeout: entry.timeout }, [{ type }]);
  }
}
