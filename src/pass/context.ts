import type { LimitFunction } from 'p-limit';

import type { Removal } from '../decide/guards.ts';
import type { History } from '../decide/history.ts';
import type { Ledger } from '../decide/ledger.ts';
import type { Lister } from '../decide/relist.ts';
import type { Waits } from '../execute/waits.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import type { SourceContext } from '../flux/sources.ts';
import type { HelmRenderer } from '../helm/renderer.ts';
import type { Observer } from '../observe/observer.ts';
import type { Wants } from '../observe/wants.ts';
import type { Effects } from './effects.ts';
import type { Inputs } from './inputs/inputs.ts';
import type { Results } from './results.ts';
import type { SuspensionRecord, Suspensions } from './state/suspensions.ts';

/** What the steps of one pass share. Only they see it: observing, deciding and executing take what they need. */
export interface Pass {
  readonly set: DesiredSet;
  readonly commit: string | undefined;
  readonly lister: Lister;
  /** Also compare what is unchanged with the live objects. */
  readonly sweep: boolean;
  /** Changed in place. */
  readonly ledger: Ledger;
  /** As things stood when the pass began. */
  readonly atStart: {
    readonly histories: ReadonlyMap<string, History>;
    readonly suspended: SuspensionRecord;
    /** By a release's id, or a config object's key. */
    readonly removals: ReadonlyMap<string, Removal>;
  };
  readonly suspensions: Pick<Suspensions, 'read'>;

  readonly observer: Observer;
  readonly wants: Wants;
  readonly inputs: Inputs;
  readonly renderer: HelmRenderer;
  readonly fluxSources: SourceContext;
  readonly effects: Effects;
  readonly results: Results;
  readonly waits: Waits;
  /** Bounds the releases that are worked on at once. */
  readonly slot: LimitFunction;
  /** Bounds those that are compared with the cluster at once, since each holds its record in memory. */
  readonly sweepSlot: LimitFunction;
}
