import { count } from '../collections.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import { DEFAULT_LIMITS } from '../fleet/documents.ts';
import { UNTOLD, type Cause, type RemovalPolicy } from '../fleet/resolve/listing.ts';
import { wouldDelete } from './deletion.ts';
import { UNCOMMITTED, type Mark, type Trace } from './trace.ts';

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
  | { readonly type: 'hold'; readonly reason: string };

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
  const objectionTo = limitsOn(counted, set);
  for (const departure of counted) {
    const objection = departure.onRemove === 'block' ? 'it has onRemove: block' : objectionTo(departure);
    removals.set(
      departure.id,
      objection === undefined
        ? { type: 'remove', approved: false }
        : hold(objection, howToApprove(departure.name, set)),
    );
  }
  return removals;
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
  if (trace.descent === 'unknown')
    return hold(`too little history is at hand to show that this commit follows ${listedAt}`, FETCH, approve);
  if (trace.descent === 'no') {
    return trace.mayBeOlder
      ? hold(`this commit is older than ${listedAt}`, 'Pull, or undo the force push', approve)
      : hold(
          `this commit does not descend from ${listedAt}`,
          'Was it force-pushed, or is it another repository?',
          approve,
        );
  }
  return trace.cause?.type === 'blank'
    ? hold(describeCause(departure), 'Restore the file, or delete it if that is meant', approve)
    : undefined;
}

const FETCH = 'Fetch all of it: git fetch --unshallow, or in CI fetch-depth: 0';

/** Gives each departure the count that it passes, in words. */
function limitsOn(all: readonly Departure[], set: DesiredSet): (departure: Departure) => string | undefined {
  const { maxUninstalls, maxPrunes = DEFAULT_LIMITS.maxPrunes } = set;
  const isImplied = (departure: Departure): boolean => causeOf(departure).type !== 'stated';
  const releases = all.filter(({ type }) => type === 'release');
  const implied = releases.filter(isImplied);
  const overFleet = new Map(
    implied.flatMap((one) => {
      const objection = fleetObjection(one, implied.length, set);
      return objection === undefined ? [] : [[one.id, objection] as const];
    }),
  );
  const uninstalls = releases.length - overFleet.size;
  const prunes = all.filter((one) => one.type !== 'release' && isImplied(one) && wouldDelete(one)).length;
  const tooManyUninstalls =
    uninstalls > maxUninstalls
      ? `the cluster would lose ${count(uninstalls, 'release')} at once, and maxUninstalls is ${maxUninstalls}`
      : undefined;
  const tooManyPrunes =
    prunes > maxPrunes
      ? `the cluster would lose ${count(prunes, 'config object')}, and maxPrunes is ${maxPrunes}`
      : undefined;
  const [anyOverFleet] = overFleet.values();

  return (departure) => {
    const { id, type } = departure;
    // A commit that drops too many releases is suspect as a whole, so the config that goes with them stays too.
    const ofImplied = type === 'release' ? overFleet.get(id) : (tooManyPrunes ?? anyOverFleet);
    const objection =
      (isImplied(departure) ? ofImplied : undefined) ?? (type === 'object' ? undefined : tooManyUninstalls);
    return objection && (isImplied(departure) ? `${describeCause(departure)}; so ${objection}` : objection);
  };
}

/** Where git cannot count, each cluster supposes that all others lose as many. Together they then keep the limit. */
function fleetObjection({ trace }: Departure, here: number, set: DesiredSet): string | undefined {
  const { maxFleetUninstalls: limit = DEFAULT_LIMITS.maxFleetUninstalls, approvedUninstalls } = set;
  const { fleet, clusters = Infinity } = 'doubt' in trace ? {} : trace;
  if (!fleet) {
    const objection = `the fleet may lose more releases than maxFleetUninstalls, which is ${limit}. Counting them takes the earlier commits. ${FETCH}`;
    return here * clusters > limit ? objection : undefined;
  }
  const total = Object.entries(fleet).reduce(
    (sum, [id, amount]) => sum + (approvedUninstalls.includes(id) ? 0 : amount),
    0,
  );
  return total > limit
    ? `the fleet would lose ${count(total, 'release')}, and maxFleetUninstalls is ${limit}`
    : undefined;
}

function causeOf({ trace }: Departure): Cause {
  return ('doubt' in trace ? undefined : trace.cause) ?? UNTOLD;
}

function describeCause(departure: Departure): string {
  const [cause, { trace }] = [causeOf(departure), departure];
  const commit = 'doubt' in trace || trace.droppedIn === UNCOMMITTED ? undefined : trace.droppedIn;
  const since = commit === undefined ? '' : `since commit ${commit.slice(0, 7)}, `;
  return cause.type === 'stated' ? '' : since + cause.why;
}

function hold(...sentences: string[]): Removal {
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
