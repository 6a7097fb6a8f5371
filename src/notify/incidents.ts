import { groupBy, remember } from '../collections.ts';
import type { Receiver } from '../fleet/notifications.ts';
import { digestOf } from '../json.ts';
import { keyOf, type ClusterState, type FleetState, type Trouble } from './fleet-state.ts';
import type { Incident, Member, TroubleKind } from './memory.ts';

/** A receiver's incidents after one more look at the fleet. */
export function updateIncidents(
  before: readonly Incident[],
  receiver: Receiver,
  state: FleetState,
  now: number,
): Incident[] {
  // A receiver of recoveries alone still has to know what has failed.
  const follows = ({ event }: TroubleKind, { labels }: ClusterState): boolean =>
    receiver.wants(event, labels) || (event === 'failed' && receiver.wants('recovered', labels));
  const seen = new Map(
    state.clusters.map((cluster) => {
      const own = cluster.troubles.filter((trouble) => follows(trouble, cluster));
      return [cluster.name, { cluster, unclaimed: new Map(own.map((trouble) => [keyOf(trouble), trouble])) }];
    }),
  );

  const known = before.map((incident) => {
    const key = keyOf(incident);
    let { recovery, untold } = incident;
    const members = incident.members.flatMap((member, index): Member[] => {
      const found = seen.get(member.cluster);
      if (!found) return state.isPartial ? [member] : [];
      const { cluster, unclaimed } = found;
      const trouble = unclaimed.get(key);
      if (!follows(incident, cluster) || (trouble && isAnother(member, trouble))) return [];
      if (trouble && untold && index === 0) untold = explained(trouble, untold.at);
      // A trouble that is back before its end was told has never ended.
      if (unclaimed.delete(key)) return [{ ...member, ending: undefined }];
      // A hold that has gone before it was told never needed anyone.
      if (incident.event === 'held' && untold) return [];
      const ending = member.ending ?? cluster.endOf(incident);
      if (!ending) return [member];
      if (incident.isRepaired) return incident.untold ? [member] : [];
      recovery ??= { at: now, since: cluster.asked };
      return [{ ...member, ending }];
    });
    return {
      ...incident,
      members,
      untold,
      recovery: members.some(({ ending }) => ending) ? recovery : undefined,
    };
  });

  const open = known.filter(({ members }) => members.length > 0);
  const byKind = new Map<string, (Incident & { members: Member[] })[]>(groupBy(open, keyOf));
  for (const { cluster, unclaimed } of seen.values()) {
    for (const [key, trouble] of unclaimed) {
      const others = remember(byKind, key, () => []);
      const member = { cluster: cluster.name, fingerprint: trouble.fingerprint };
      const shared = others.findLast((incident) => hasSameCause(incident, trouble, cluster));
      if (shared) shared.members.push(member);
      else others.push({ ...opened(trouble, cluster, now), members: [member] });
    }
  }
  return [...byKind.values()].flat();
}

/** An agent of the first release names no fingerprint. */
function isAnother(member: Member, { fingerprint }: Trouble): boolean {
  return fingerprint !== undefined && member.fingerprint !== undefined && fingerprint !== member.fingerprint;
}

/**
 * Once an incident is told, a cluster that joins it gets no message. So it must only have been slower to show the
 * trouble: not seen to be well since that began, and either awaited by the message or failing in the same words.
 */
function hasSameCause(incident: Incident, trouble: Trouble, cluster: ClusterState): boolean {
  const { commit, untold, since, expectsMore, gist } = incident;
  if (commit !== trouble.commit) return false;
  const isSlower = trouble.endedBefore !== undefined && trouble.endedBefore < since;
  return untold !== undefined || (isSlower && (expectsMore ?? gist === gistOf(trouble, cluster)));
}

/** Words with a digit in them are names of pods, addresses and counts. */
function gistOf({ reason = '' }: Trouble, { name }: ClusterState): string {
  const words = reason.split(/[^\w.-]+/).filter((word) => word !== name && !/\d/.test(word));
  return digestOf(words).slice(0, 12);
}

function opened(trouble: Trouble, cluster: ClusterState, at: number): Omit<Incident, 'members'> {
  const { event, type, id, isRepaired, commit } = trouble;
  const untold = explained(trouble, at);
  return {
    event,
    type,
    id,
    isRepaired,
    commit,
    since: cluster.asked,
    gist: gistOf(trouble, cluster),
    untold,
  };
}

function explained({ state, reason, next }: Trouble, at: number): Incident['untold'] {
  return { at, state, reason, next };
}
