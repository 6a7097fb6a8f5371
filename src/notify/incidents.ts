import { groupBy, remember } from '../collections.ts';
import type { Receiver } from '../fleet/notifications.ts';
import type { Incident, Member, TroubleKind } from './memory.ts';
import { keyOf, type Sighting, type Survey, type Trouble } from './survey.ts';

/** A receiver's incidents after one more look at the fleet. */
export function updateIncidents(
  before: readonly Incident[],
  receiver: Receiver,
  survey: Survey,
  now: number,
): Incident[] {
  // A receiver of recoveries alone still has to know what has failed.
  const follows = ({ event }: TroubleKind, { labels }: Sighting): boolean =>
    receiver.wants(event, labels) || (event === 'failed' && receiver.wants('recovered', labels));
  const seen = new Map(
    survey.clusters.map((cluster) => {
      const own = cluster.troubles.filter((trouble) => follows(trouble, cluster));
      return [cluster.name, { cluster, unclaimed: new Map(own.map((trouble) => [keyOf(trouble), trouble])) }];
    }),
  );

  const known = before.map((incident) => {
    const key = keyOf(incident);
    let { recovery } = incident;
    const members = incident.members.flatMap((member): Member[] => {
      const found = seen.get(member.cluster);
      if (!found) return survey.isPartial ? [member] : [];
      const { cluster, unclaimed } = found;
      const trouble = unclaimed.get(key);
      if (!follows(incident, cluster) || (trouble && isAnother(member, trouble))) return [];
      // A trouble that is back before its end was told has never ended.
      if (unclaimed.delete(key)) return [{ ...member, hasRecovered: undefined }];
      if (!cluster.isOver(incident)) return [member];
      recovery ??= { at: now, since: cluster.asked, commit: cluster.commit };
      return [{ ...member, hasRecovered: true }];
    });
    return {
      ...incident,
      members,
      recovery: members.some(({ hasRecovered }) => hasRecovered) ? recovery : undefined,
    };
  });

  const byKind = new Map<string, typeof known>(groupBy(known, keyOf));
  for (const [cluster, { unclaimed }] of seen) {
    for (const [key, trouble] of unclaimed) {
      const others = remember(byKind, key, () => []);
      const member = { cluster, variant: trouble.variant };
      const shared = others.findLast((incident) => hasSameCause(incident, trouble));
      if (shared) shared.members.push(member);
      else others.push({ ...opened(trouble, now), members: [member], recovery: undefined });
    }
  }
  return [...byKind.values()].flat().filter((incident) => !wasBrief(incident));
}

/** A hold that has ended before it was told never needed anyone. */
function wasBrief({ event, untold, members }: Incident): boolean {
  return event === 'held' && untold !== undefined && members.every(({ hasRecovered }) => hasRecovered);
}

/** An agent of the first release names no variant. */
function isAnother(member: Member, { variant }: Trouble): boolean {
  return variant !== undefined && member.variant !== undefined && variant !== member.variant;
}

/** A cluster that was well after an incident began has a trouble of its own. One that is only slower to show it has not. */
function hasSameCause({ commit, untold, since, members }: Incident, trouble: Trouble): boolean {
  return (
    commit === trouble.commit && members.length > 0 && (untold !== undefined || trouble.lookedBefore < since)
  );
}

function opened(trouble: Trouble, at: number): Omit<Incident, 'members'> {
  const { event, type, id, isRepaired, commit, since, state, reason, next } = trouble;
  return { event, type, id, isRepaired, commit, since, untold: { at, state, reason, next } };
}
