import type { PollOptions } from '../async.ts';
import type { Progress } from '../decide/states.ts';
import { FermataError } from '../errors.ts';
import type { KubeObject } from '../fleet/objects.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KubeWriter } from '../kube/writer.ts';

/** For whom a list of operations is run. */
export interface Task {
  /** A release or config entry. */
  readonly id: string;
  /** For each hook and each wait. */
  readonly timeout: string;
  /** It is on the cluster from which another tool manages this one. */
  readonly isElsewhere?: boolean;
  readonly progress?: Progress | undefined;
  /** Stores a checkpoint. */
  readonly onProgress?: (progress: Progress) => Promise<void>;
  readonly onApplied?: (live: KubeObject) => void;
}

/** What the operations of one task share. */
export interface Run {
  readonly id: string;
  readonly kube: KubeClient;
  readonly writer: KubeWriter;
  /** What the API server answered to each write so far, by key. */
  readonly written: Map<string, KubeObject>;
  readonly now: () => number;
  /** Waits for up to the task's timeout and `extra`, counted from `since`. */
  readonly within: <T>(
    wait: (options: PollOptions) => Promise<T>,
    since?: number,
    extra?: number,
  ) => Promise<T>;
}

/** The cluster's verdict on what was written: a refusal, a failed hook, or an object that did not become ready. */
export class Failure extends FermataError {
  /** The names of the objects that were waited for in vain. */
  readonly unready: readonly string[];

  constructor(message: string, unready: readonly string[] = []) {
    super('api', message);
    this.unready = unready;
  }
}
