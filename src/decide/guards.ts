import type { DesiredSet } from '../fleet/desired-set.ts';
import { approvedIn, howToApprove, tooManyUninstalls } from '../plan/diff-sets.ts';
import { isInstalled, type History } from './history.ts';
import { isOwned, type ConfigEntry, type Ledger, type ReleaseEntry } from './ledger.ts';

/** What the guards say of a release or config entry that is to lose objects. */
export type Removal =
  /** `approved` also skips the wait for what may be its replacement. */
  | { readonly type: 'remove'; readonly approved: boolean }
  /** Drop it from the ledger, and leave the cluster as it is. */
  | { readonly type: 'forget' }
  | { readonly type: 'refuse'; readonly reason: string };

export interface Guarded {
  readonly ledger: Ledger;
  readonly set: DesiredSet;
  readonly histories: ReadonlyMap<string, History>;
  /** `apply --allow-uninstalls`. */
  readonly allowAll: boolean;
}

/** What may become of each release that has left git, and of what each config entry no longer lists. */
export function judgeRemovals({ ledger, set, histories, allowAll }: Guarded): Map<string, Removal> {
  const named = approvedIn(set);
  // An uninstall that has begun passed the guards then, and half of it cannot be kept.
  const isApproved = (id: string, entry: ReleaseEntry): boolean =>
    allowAll || named.has(id) || entry.state.type === 'uninstalling' || !isInstalled(histories.get(id) ?? []);
  const staysInCluster = (entry: ReleaseEntry): boolean =>
    !isOwned(entry) || entry.isTakeoverPending === true || entry.onRemove === 'keep';

  const removed = Object.entries(ledger.releases).filter(([, entry]) => entry.removal);
  const unapproved = removed.filter(([id, entry]) => !staysInCluster(entry) && !isApproved(id, entry)).length;
  const tooMany = tooManyUninstalls(unapproved, set);

  const judge = (name: string, entry: ReleaseEntry | ConfigEntry, approved: boolean): Removal => {
    const objection = entry.onRemove === 'block' ? 'it has onRemove: block' : entry.removal && tooMany;
    return approved || !objection
      ? { type: 'remove', approved }
      : { type: 'refuse', reason: `${objection}. ${howToApprove(name)}` };
  };
  const removals = new Map<string, Removal>();
  for (const [id, entry] of removed) {
    removals.set(id, staysInCluster(entry) ? { type: 'forget' } : judge(id, entry, isApproved(id, entry)));
  }
  // A commit that drops too many releases is suspect as a whole, so the config that it drops stays too.
  for (const [id, entry] of Object.entries(ledger.configs)) {
    const approved = allowAll || set.approvedUninstalls.includes(entry.path);
    removals.set(id, entry.onRemove === 'keep' ? { type: 'forget' } : judge(entry.path, entry, approved));
  }
  return removals;
}
