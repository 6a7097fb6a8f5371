import type { DesiredSet } from '../fleet/desired-set.ts';
import type { RemovalPolicy } from '../fleet/resolve/listing.ts';
import { causeOf, FETCH, isImplied, pastLimits, type Objection } from './removal-limits.ts';
import { UNCOMMITTED, type Excess, type Mark, type Trace } from './trace.ts';

// The first half of the deletion policy: whether a release or config object that has left git may be removed at all.
// Passes, plans and the hub all ask `judgeRemovals`.

/** A release or config object that git no longer lists for a cluster. */
export interface Departure extends RemovalPolicy {
  /** An object's is its key. */
  readonly id: string;
  /** What approves it: a release's id, or the path of an object's config entry. */
  readonly name: string;
  readonly type: 'release' | 'object' | 'object-with-entry';
  readonly mark: Pick<Mark, 'commit'>;
  /** What git shows, or why that could not be found out. */
  readonly trace: Omit<Trace, 'upTo'> | { readonly doubt: string };
  /** The count that held it in an earlier pass. */
  readonly heldFor?: Excess | undefined;
  readonly adopted?: boolean | undefined;
  /** Why it is not Fermata's to remove. */
  readonly staysBecause?: string | undefined;
  /** It is gone, or its uninstall passed the guards and has begun. Half of it cannot be kept. */
  readonly isUnderway?: boolean | undefined;
  /** It ran before Fermata, and leaves unchanged soon after the takeover. */
  readonly isTrial?: boolean | undefined;
}

export type Removal =
  /** `approved` also skips the wait for what may be its replacement. */
  | { readonly type: 'remove'; readonly approved: boolean }
  /** Drop it from the ledger, and leave it in the cluster. */
  | { readonly type: 'let-go'; readonly why: string }
  /** `mayBeSlip` if nobody is known to have deleted its text. */
  | {
      readonly type: 'hold';
      readonly reason: string;
      readonly excess?: Excess | undefined;
      readonly mayBeSlip?: boolean;
    };

export const TRIAL_DAYS = 7;

/** `allowAll` is `--allow-uninstalls`. */
export function judgeRemovals(
  departures: readonly Departure[],
  set: DesiredSet,
  allowAll = false,
): Map<string, Removal> {
  const approvals = approvedIn(set);
  const removals = new Map<string, Removal>();
  for (const departure of departures) {
    const removal = judgeAlone(departure, set, allowAll, approvals.has(departure.name));
    if (removal) removals.set(departure.id, removal);
  }
  const counted = departures.filter(({ id }) => !removals.has(id));
  const objections = set.decommission ? undefined : pastLimits(counted, set);
  for (const departure of counted)
    removals.set(departure.id, judgeCounted(departure, objections?.get(departure.id), set));
  return removals;
}

function judgeCounted(departure: Departure, objection: Objection | undefined, set: DesiredSet): Removal {
  const approve = howToApprove(departure.name, set);
  const mayBeSlip = isImplied(departure);
  if (departure.onRemove === 'block') return { ...hold('it has onRemove: block', approve), mayBeSlip };
  if (!objection) return { type: 'remove', approved: false };
  const { why, excess } = objection;
  return { ...hold(mayBeSlip ? `${describeCause(departure)}; so ${why}` : why, approve), excess, mayBeSlip };
}

/** The rules that need no count. Nothing if none of them decides. */
function judgeAlone(
  departure: Departure,
  set: DesiredSet,
  allowAll: boolean,
  isNamed: boolean,
): Removal | undefined {
  const { name, trace, mark, staysBecause, onRemove } = departure;
  const isDoubtful = 'doubt' in trace && !allowAll && !departure.isUnderway;
  if (staysBecause !== undefined) return { type: 'let-go', why: staysBecause };
  if (isDoubtful) return hold(trace.doubt);
  if (onRemove === 'keep') return { type: 'let-go', why: 'it has onRemove: keep' };
  if (allowAll || departure.isUnderway || 'doubt' in trace || (isNamed && !trace.mayBeOlder))
    return { type: 'remove', approved: true };
  if (departure.isTrial && onRemove !== 'block') {
    const why = `it ran before Fermata, and leaves git unchanged within ${TRIAL_DAYS} days of the takeover`;
    return { type: 'let-go', why };
  }

  const listedAt = `commit ${mark.commit.slice(0, 7)}, which last listed it here`;
  const approve = howToApprove(name, set, trace.mayBeOlder ? ' in a new commit' : '');
  if (trace.descent === 'unknown') {
    const why = `too little history is at hand to show that this commit follows ${listedAt}`;
    return { ...hold(why, FETCH, approve), mayBeSlip: true };
  }
  if (trace.descent === 'no') {
    return trace.mayBeOlder
      ? hold(`this commit is older than ${listedAt}`, 'Pull, or undo the force push', approve)
      : hold(
          `this commit does not descend from ${listedAt}`,
          'Is this clone behind, was there a force push, or does another repository use this Fleet name?',
          approve,
        );
  }
  return trace.cause?.type === 'blank'
    ? {
        ...hold(describeCause(departure), 'Restore the file, or delete it if that is meant', approve),
        mayBeSlip: true,
      }
    : undefined;
}

function describeCause(departure: Departure): string {
  const [cause, { trace }] = [causeOf(departure), departure];
  const commit = 'doubt' in trace || trace.droppedIn === UNCOMMITTED ? undefined : trace.droppedIn;
  const since = commit === undefined ? '' : `since commit ${commit.slice(0, 7)}, `;
  return cause.type === 'stated' ? '' : since + cause.why;
}

function hold(...sentences: string[]): Removal & { type: 'hold' } {
  return {
    type: 'hold',
    reason: sentences.reduce((text, next) => `${text}${text.endsWith('?') ? '' : '.'} ${next}`),
  };
}

/** An agent takes no flags. */
export function howToApprove(
  name: string,
  { connection }: Pick<DesiredSet, 'connection'>,
  when = '',
): string {
  const flag = connection.agent ? '' : ', or run fermata apply --allow-uninstalls';
  return `To go ahead, add ${name} to approvedUninstalls in fermata.yaml${when}${flag}`;
}

function approvedIn(set: DesiredSet): Set<string> {
  return new Set([...set.approvedUninstalls, ...set.releases.flatMap((release) => release.policy.replaces)]);
}
