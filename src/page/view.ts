// What the page is given to show. All of it is words, which the browser only filters and lays out. It imports nothing,
// since the server and the browser both use it.

export type Tone = 'good' | 'warn' | 'bad';

/** A release or a config entry. Clusters on which it is the same share one. */
export interface ItemView {
  readonly id: string;
  readonly isRelease: boolean;
  readonly state: string;
  readonly tone: Tone;
  /** Not if it is ready, is being worked on, or only waits for another. */
  readonly needsPerson?: boolean | undefined;
  readonly chart?: string | undefined;
  /** Most clusters run another chart. */
  readonly isUnusual?: boolean | undefined;
  readonly profile?: string | undefined;
  readonly reason?: string | undefined;
  readonly drift?: readonly string[] | undefined;
  readonly next?: string | undefined;
}

export interface ClusterView {
  readonly name: string;
  readonly stage?: string | undefined;
  /** As `key=value`. */
  readonly labels: readonly string[];
  readonly commit?: string | undefined;
  readonly lastSeen?: string | undefined;
  readonly trouble?: { readonly state: string; readonly reason: string; readonly next: string } | undefined;
  readonly note?: string | undefined;
  /** Places in the fleet's `items`, and the revision of each. */
  readonly items: readonly number[];
  readonly revisions: readonly number[];
}

export interface StageView {
  readonly name: string;
  readonly state: string;
  readonly tone: Tone;
  readonly needsPerson: boolean;
  readonly commit?: string | undefined;
  readonly passed: number;
  readonly clusters: number;
  readonly detail: string;
}

export interface FleetView {
  readonly fleet: string;
  readonly summary: string;
  readonly head?: string | undefined;
  /** By short commit. */
  readonly subjects: Readonly<Record<string, string>>;
  readonly warnings: readonly string[];
  readonly stages: readonly StageView[];
  readonly items: readonly ItemView[];
  /** Those in trouble come first. */
  readonly clusters: readonly ClusterView[];
}

export interface EntryView {
  readonly id: string;
  readonly when: string;
  readonly result: string;
  readonly tone: Tone;
  readonly what: string;
  readonly commit: string;
  readonly details: readonly string[];
}

/** What the document starts with. A live page goes on to ask its hub. */
export interface Start {
  readonly view: FleetView;
  /** An ISO time. */
  readonly at: string;
  readonly isLive: boolean;
}
