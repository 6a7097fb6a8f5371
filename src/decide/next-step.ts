import { DEFAULT_RETRIES } from '../fleet/entries.ts';
import { isInstalled, isUnfinished, lastDeployed, type History, type Revision } from './history.ts';
import type { ReleaseEntry } from './ledger.ts';
import { goodRevision, revisionOf, type Attempt, type Event, type ReleaseState } from './states.ts';

/** How long someone else's unfinished revision is taken to be at work. */
const PATIENCE = 15 * 60_000;

type Tracked = Pick<ReleaseEntry, 'state' | 'engine' | 'removal'>;

/** The revision that the entry's running install, upgrade or rollback has made, if it got that far. */
export function revisionMade({ state, engine }: Tracked, history: History): Revision | undefined {
  if (state.type !== 'deploying' && state.type !== 'rolling-back') return undefined;
  const found = history.find(({ number }) => number === state.revision);
  if (state.type === 'rolling-back')
    return state.started === undefined || found?.started === state.started ? found : undefined;
  return found?.stamped && (engine === 'flux' || found.started === state.started) ? found : undefined;
}

/** What has happened to a release that its entry does not show yet, since any pass may die. */
export function missedEvent(entry: Tracked, history: History): Event | undefined {
  const { state, engine } = entry;
  const latest = history.at(-1);
  const isNewer = latest !== undefined && latest.number !== revisionOf(state);
  switch (state.type) {
    case 'new':
      return undefined;
    case 'deployed': {
      // Flux may apply the same spec again by itself.
      const isReapplied = engine === 'flux' && isNewer && latest.stamped && latest.status === 'deployed';
      return isReapplied ? { type: 'confirmed', revision: latest.number } : undefined;
    }
    case 'outdated':
    case 'failed':
      // A write that timed out can land after its pass has looked for it.
      if (engine === 'helm' && isNewer && latest.stamped && latest.status.startsWith('pending-'))
        return { type: 'interrupted', revision: latest.number };
      return state.type === 'failed' && state.rollbackDue && (isNewer || !isInstalled(history))
        ? { type: 'rollback-skipped' }
        : undefined;
    case 'uninstalling':
      return entry.removal ? undefined : { type: 'interrupted', revision: state.revision };
    default: {
      const made = revisionMade(entry, history);
      if (made && made === latest) {
        if (made.status === 'deployed')
          return 'hasTestsLeft' in state && state.hasTestsLeft ? undefined : { type: 'succeeded' };
        // Flux runs a revision to its end without a pass, so what is left to do is to deal with its failure.
        const isFlux = engine === 'flux' && state.type === 'deploying';
        if (isFlux ? made.status === 'failed' : made.status.startsWith('pending-')) return undefined;
      }
      return { type: 'interrupted', revision: made?.number ?? (state.revision - 1 || undefined) };
    }
  }
}

/** Fermata's own revision that nothing will finish. While it stays so, Helm refuses to touch the release. */
export function abandonedRevision(state: ReleaseState, history: History): Revision | undefined {
  const latest = history.at(-1);
  const isAtRest = state.type === 'outdated' || state.type === 'failed';
  return isAtRest && latest && isUnfinished(latest) && latest.number === state.revision ? latest : undefined;
}

export interface Situation {
  readonly state: ReleaseState;
  readonly history: History;
  /** The digests of the inputs and of the policy that git and the cluster give now. */
  readonly hash: string;
  readonly policy: string;
  readonly now: number;
}

export type NextStep =
  /** `finish` is the revision or the rollback that is underway. */
  | { readonly type: 'none' | 'finish' }
  /** `install` also redoes a first install that failed, so that its install hooks run. */
  | { readonly type: 'deploy'; readonly action: 'install' | 'upgrade' }
  | { readonly type: 'busy' | 'overridden'; readonly reason: string }
  | { readonly type: 'stalled'; readonly attempt: Attempt };

/** The one thing to do about a release that is free to change. */
export function nextStep({ state, history, hash, policy, now }: Situation): NextStep {
  const latest = history.at(-1);
  const deploy = { type: 'deploy', action: actionFor(state, history) } as const;
  if (!latest || !isInstalled(history)) return deploy;
  const isSame =
    hash === ('attempt' in state ? state.attempt.hash : 'hash' in state ? state.hash : undefined);
  if (state.type === 'deploying' || state.type === 'rolling-back')
    return isSame ? { type: 'finish' } : deploy;

  if (isUnfinished(latest) && !abandonedRevision(state, history)) {
    const reason = othersAtWork(history, now);
    return reason === undefined ? deploy : { type: 'busy', reason };
  }
  const revision = revisionOf(state);
  if (!isSame || revision === undefined) return deploy;
  if (latest.number !== revision || (state.type === 'deployed' && !latest.stamped))
    return { type: 'overridden', reason: `revision ${latest.number} was made by hand` };
  if (state.type === 'deployed' && latest.status === 'deployed') return { type: 'none' };
  if (state.type === 'failed' && state.rollbackDue) return { type: 'finish' };
  const attempt = triesSoFar(state, hash, policy);
  return attempt && isExhausted(attempt) ? { type: 'stalled', attempt } : deploy;
}

export function triesSoFar(state: ReleaseState, hash: string, policy: string): Attempt | undefined {
  const attempt = 'attempt' in state ? state.attempt : undefined;
  return attempt?.hash === hash && (attempt.policy ?? policy) === policy ? attempt : undefined;
}

/** Recreating is disruptive, and the rollback has to do it again, so one such try is all. */
export function isExhausted({ tries, retries = DEFAULT_RETRIES, recreated }: Attempt): boolean {
  return tries > (recreated ? 0 : retries);
}

export function othersAtWork(history: History, now: number): string | undefined {
  const latest = history.at(-1);
  if (!latest || !isUnfinished(latest) || now - latest.modified >= PATIENCE) return undefined;
  return `someone else's revision ${latest.number} is ${latest.status}; it is left alone until it is 15 minutes old`;
}

/** The last revision that ran. Helm marks an uninstalled one as superseded too, so the ledger is asked first. */
export function lastGood(state: ReleaseState, history: History): number | undefined {
  if (!isInstalled(history)) return undefined;
  const superseded = history.findLast(({ status }) => status === 'superseded');
  return lastDeployed(history)?.number ?? (state.type === 'new' ? superseded?.number : goodRevision(state));
}

/** An upgrade would skip the install hooks of a release that has never run. */
export function actionFor(state: ReleaseState, history: History): 'install' | 'upgrade' {
  return lastGood(state, history) === undefined ? 'install' : 'upgrade';
}

/** `fermata resume` accepts what was done by hand, and grants new tries. */
export function eventOfResume(state: ReleaseState, history: History): Event | undefined {
  const latest = history.at(-1);
  const isOwn = latest !== undefined && latest.number === revisionOf(state);
  if (state.type === 'deployed' && isOwn && latest.stamped) return undefined;
  return { type: 'reset', revision: latest && (isOwn || !isUnfinished(latest)) ? latest.number : undefined };
}
