import { count } from '../collections.ts';
import type { DesiredSet } from '../fleet/desired-set.ts';
import { DEFAULT_LIMITS } from '../fleet/documents.ts';
import { UNTOLD, type Cause } from '../fleet/resolve/listing.ts';
import { wouldDelete } from './deletion.ts';
import type { Departure } from './guards.ts';
import type { Excess } from './trace.ts';

// The guards that count: maxUninstalls, maxPrunes and maxFleetUninstalls.

export interface Objection {
  readonly why: string;
  /** The count that the departure itself is part of. Absent if it only stays beside others. */
  readonly excess?: Excess;
}

export const FETCH = 'Fetch all of it: git fetch --unshallow, or in CI fetch-depth: 0';

export function causeOf({ trace }: Departure): Cause {
  return ('doubt' in trace ? undefined : trace.cause) ?? UNTOLD;
}

export function isImplied(departure: Departure): boolean {
  return causeOf(departure).type !== 'stated';
}

/** Which of the departures a limit holds, by id. */
export function pastLimits(all: readonly Departure[], set: DesiredSet): Map<string, Objection> {
  const objections = new Map<string, Objection>();
  const check = (
    some: readonly Departure[],
    objectionTo: (one: Departure) => Objection | undefined,
  ): void => {
    for (const one of some) {
      const objection = objections.get(one.id) ?? objectionTo(one);
      if (objection) objections.set(one.id, objection);
    }
  };
  const releases = all.filter(({ type }) => type === 'release');
  const impliedReleases = releases.filter(isImplied);
  const impliedObjects = all.filter((one) => one.type !== 'release' && isImplied(one));

  check(impliedReleases, (one) => pastFleetLimit(one, impliedReleases.length, set));
  const uninstalls = { limit: 'maxUninstalls', amount: releases.length - objections.size } as const;
  const prunes = { limit: 'maxPrunes', amount: impliedObjects.filter(wouldDelete).length } as const;
  check(releases, (one) => pastLimit(one, uninstalls, set));
  check(impliedObjects, (one) => pastLimit(one, prunes, set));

  // A commit that drops too much is suspect as a whole, so what goes with that stays too.
  const implied = [...impliedReleases, ...impliedObjects];
  const suspects = new Map(
    implied.flatMap((one) => {
      const why = objections.get(one.id)?.why;
      return why === undefined ? [] : [[droppedIn(one), { why }] as const];
    }),
  );
  check(implied, (one) => suspects.get(droppedIn(one)));
  const tooManyUninstalls = describeExcess(uninstalls, set, 'would');
  check(
    all.filter(({ type }) => type === 'object-with-entry'),
    () => (tooManyUninstalls === undefined ? undefined : { why: tooManyUninstalls }),
  );
  return objections;
}

function droppedIn({ trace }: Departure): string | undefined {
  return 'doubt' in trace ? undefined : trace.droppedIn;
}

/** An implied removal stays held by the count that last held it, so approving some does not let the rest go. */
function pastLimit(departure: Departure, excess: Excess, set: DesiredSet): Objection | undefined {
  const why = describeExcess(excess, set, 'would');
  if (why !== undefined) return { why, excess };
  const { heldFor } = departure;
  if (heldFor?.limit !== excess.limit || !isImplied(departure)) return undefined;
  const earlier = describeExcess(heldFor, set, 'was to');
  return earlier === undefined ? undefined : { why: earlier, excess: heldFor };
}

/** Where git cannot count, each cluster supposes that all others lose as many. Together they then keep the limit. */
function pastFleetLimit(departure: Departure, here: number, set: DesiredSet): Objection | undefined {
  const limit = 'maxFleetUninstalls';
  const { fleet, clusters = Infinity } = 'doubt' in departure.trace ? {} : departure.trace;
  const max = allowedBy(limit, set);
  if (!fleet && here * clusters > max) {
    const why = `the fleet may lose more releases than ${limit}, which is ${max}. Counting them takes the earlier commits. ${FETCH}`;
    return { why };
  }
  const amount = Object.entries(fleet ?? {}).reduce(
    (sum, [id, onClusters]) => sum + (set.approvedUninstalls.includes(id) ? 0 : onClusters),
    0,
  );
  return pastLimit(departure, { limit, amount }, set);
}

function allowedBy(limit: Excess['limit'], set: DesiredSet): number {
  return limit === 'maxUninstalls' ? set[limit] : (set[limit] ?? DEFAULT_LIMITS[limit]);
}

/** Nothing if the amount is within the limit. */
function describeExcess(
  { limit, amount }: Excess,
  set: DesiredSet,
  verb: 'would' | 'was to',
): string | undefined {
  const max = allowedBy(limit, set);
  const loss = {
    maxUninstalls: `the cluster ${verb} lose ${count(amount, 'release')} at once`,
    maxPrunes: `the cluster ${verb} lose ${count(amount, 'config object')}`,
    maxFleetUninstalls: `the fleet ${verb} lose ${count(amount, 'release')}`,
  }[limit];
  return amount > max ? `${loss}, and ${limit} is ${max}` : undefined;
}
