import { groupBy, someOf } from '../collections.ts';
import type { NoticeEvent, Receiver } from '../fleet/notifications.ts';
import { digestOf } from '../json.ts';
import { shorten } from '../report/markdown.ts';
import { keyOf, type Change, type FleetState } from './fleet-state.ts';
import { updateIncidents } from './incidents.ts';
import type { Incident, Mailbox, Member } from './memory.ts';
import { summaryOf } from './notice-text.ts';
import type { Cause, Notice, Topic } from './notice.ts';

// What to tell a receiver, and when. It is pure.

/** While passes are running, news waits this long for more of its kind, so that one message can name it all. */
export const GATHER = 60_000;
/** The same for what is not urgent: a rollout's changes, and a recovery that only some clusters have made. */
export const LONG_GATHER = 15 * 60_000;

const MOST_CAUSES = 20;
const MOST_CLUSTERS = 200;
const LONGEST_REASON = 1000;

type Draft = Omit<Cause, 'clusterCount' | 'commitSubject'> & { readonly event: NoticeEvent };

export interface Decision {
  readonly mailbox: Mailbox;
  /** Something is being held back, so the fleet should be looked at again soon. */
  readonly isGathering: boolean;
}

export function decideNotices(
  before: Mailbox | undefined,
  receiver: Receiver,
  state: FleetState,
  now: number,
): Decision {
  const clusters = new Map(state.clusters.map((cluster) => [cluster.name, cluster]));
  const incidents = updateIncidents(before?.incidents ?? [], receiver, state, now);
  // A cluster that is trying again has already said what it had to. A stage's trouble is no word from its clusters.
  const heard = new Set(
    incidents.flatMap(({ type, untold, members }) =>
      untold && type !== 'stage' ? members.map(({ cluster }) => cluster) : [],
    ),
  );
  const awaited = state.clusters.filter(({ name, isAwaited }) => isAwaited && !heard.has(name)).length;
  const isTime = (times: readonly number[], longest: number): boolean =>
    awaited === 0 || times.some((at) => now - at >= longest);

  // A recovery is never told before its trouble.
  const firstSeen = incidents.flatMap(({ untold, recovery }) =>
    untold ? (recovery ? -Infinity : untold.at) : [],
  );
  const tellsTroubles = isTime(firstSeen, GATHER);

  // Those that are still in trouble get a pass of their own first, which may mend them too.
  const hadPass = ({ cluster }: Member, since: number): boolean =>
    (clusters.get(cluster)?.ended ?? Infinity) >= since;
  const mended = incidents.filter(
    ({ members, recovery }) =>
      recovery &&
      (now - recovery.at >= LONG_GATHER ||
        members.every((one) => one.ending ?? hadPass(one, recovery.since))),
  );
  const recovered = isTime(
    mended.flatMap(({ recovery }) => recovery?.at ?? []),
    GATHER,
  )
    ? mended
    : [];

  const toldUntil = receiver.wants('deployed') ? (before?.deployedUntil ?? state.began) : undefined;
  const changes = state.clusters.flatMap(({ name: cluster, changes: own }) =>
    own.flatMap((change) => (change.at > (toldUntil ?? Infinity) ? { ...change, cluster } : [])),
  );
  const deployed = isTime(
    changes.map(({ at }) => at),
    LONG_GATHER,
  )
    ? changes
    : [];

  const drafts = [
    ...(tellsTroubles ? incidents.flatMap(troubleIn) : []),
    ...recoveriesIn(recovered, incidents),
    ...deploymentsIn(deployed),
  ]
    .map((draft) => ({
      ...draft,
      clusters: draft.clusters.filter((name) => receiver.wants(draft.event, clusters.get(name)?.labels)),
    }))
    .filter((draft) => draft.clusters.length > 0);
  const notices = [...groupBy(drafts, ({ event }) => event).values()].map((group) =>
    noticeOf(group, state, awaited, now),
  );

  const left = incidents
    .map((incident) => ({
      ...incident,
      ...(tellsTroubles && incident.untold && { untold: undefined, expectsMore: awaited > 0 || undefined }),
      ...(recovered.includes(incident) && {
        recovery: undefined,
        members: incident.members.filter((one) => !one.ending),
      }),
    }))
    .filter(({ members }) => members.length > 0);
  const mailbox = {
    ...before,
    receiver: receiver.name,
    incidents: left,
    deployedUntil: deployed.reduce<number | undefined>(
      (latest, { at }) => Math.max(latest ?? 0, at),
      toldUntil,
    ),
    outbox: [...(before?.outbox ?? []), ...notices],
  };
  return {
    mailbox,
    isGathering: left.some(({ untold, recovery }) => untold ?? recovery) || deployed.length < changes.length,
  };
}

function troubleIn({ event, type, id, commit, untold, members }: Incident): Draft[] {
  if (!untold) return [];
  const { at, ...explanation } = untold;
  return [{ event, type, id, commit, ...explanation, clusters: members.map(({ cluster }) => cluster) }];
}

/** What failed, and was then held too, recovers once. */
function recoveriesIn(recovered: readonly Incident[], all: readonly Incident[]): Draft[] {
  const endings = recovered.flatMap((incident) =>
    incident.members.flatMap(({ cluster, ending }) => (ending ? { incident, cluster, ending } : [])),
  );
  const alike = groupBy(endings, ({ incident, ending }) =>
    [incident.type, incident.id, ending.state].join(' '),
  );
  return [...alike.values()].map((group) => {
    const { incident, ending, cluster: first } = group[0];
    const { type, id, event } = incident;
    const left = all
      .filter((other) => keyOf(other) === keyOf(incident))
      .flatMap(({ members }) => members.flatMap((one) => (one.ending ? [] : one.cluster)));
    const still = `It is still ${event === 'failed' ? 'failing' : event} on ${someOf(left)}.`;
    return {
      event: 'recovered',
      type,
      id,
      ...ending,
      clusters: [...new Set(group.map(({ cluster }) => cluster))],
      reason: left.length > 0 ? still : undefined,
      next: historyCommand(incident, first),
    };
  });
}

function deploymentsIn(changes: readonly (Change & { readonly cluster: string })[]): Draft[] {
  const alike = groupBy(changes, ({ id, state, reason, commit }) => [id, state, reason, commit].join('\n'));
  return [...alike.values()].map((group) => {
    const { at, cluster, ...change } = group[0];
    return {
      ...change,
      event: 'deployed',
      clusters: group.map((one) => one.cluster),
      next: historyCommand(change, cluster),
    };
  });
}

function historyCommand({ type, id }: Topic, cluster: string): string {
  return `fermata history ${type === 'release' ? `${id} ` : ''}--cluster ${cluster}`;
}

function noticeOf(
  drafts: readonly [Draft, ...Draft[]],
  state: FleetState,
  awaited: number,
  now: number,
): Notice {
  const all = drafts
    .toSorted((a, b) => b.clusters.length - a.clusters.length)
    .map(({ event, clusters, reason, commit, ...cause }): Cause => ({
      ...cause,
      reason: reason && shorten(reason, LONGEST_REASON),
      clusters,
      clusterCount: clusters.length,
      commit,
      commitSubject: commit && state.subjectOf(commit),
    }));
  const { event } = drafts[0];
  const notice = {
    event,
    fleet: state.fleet,
    at: new Date(now).toISOString(),
    summary: summaryOf(state.fleet, event, all),
    causes: all
      .slice(0, MOST_CAUSES)
      .map((cause) => ({ ...cause, clusters: cause.clusters.slice(0, MOST_CLUSTERS) })),
    causeCount: all.length,
    awaited,
  };
  return { version: 1, id: digestOf(notice).slice(0, 32), ...notice };
}
