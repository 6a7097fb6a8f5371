import type { Job } from './jobs.ts';

// What the hub needs of its host, beside named secrets. Each has a local and an AWS adapter.

export interface Queue {
  /** The jobs of one group run one at a time, in order. A job may be delivered more than once. */
  send(jobs: readonly Job[]): Promise<void>;
}

export interface QueueDepth {
  readonly waiting: number;
  readonly running: number;
}

export interface Stored {
  readonly body: Uint8Array;
  /** Changes when the body does. */
  readonly version: string;
}

export interface Listed {
  readonly key: string;
  /** In milliseconds. */
  readonly modified: number;
  /** Changes when the body does. */
  readonly tag: string;
}

/** Results, caches and bundles. Losing it loses only history: the truth about a cluster is its ledger. */
export interface Store {
  /** Nothing only if the key does not exist. Any other failure throws. */
  get(key: string): Promise<Stored | undefined>;
  /**
   * With `expected`, writes only if the key is at that version, or for `null` does not exist, and says
   * whether it did.
   */
  put(key: string, body: Uint8Array, expected?: string | null): Promise<boolean>;
  /** `prefix` ends with a slash. */
  list(prefix: string): Promise<Listed[]>;
  delete(key: string): Promise<void>;
}
