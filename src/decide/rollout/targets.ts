import { compareText, groupBy } from '../../collections.ts';
import { soakEnd } from '../set-log.ts';
import { ageOf } from './commit-order.ts';
import { isReverted, moveTo } from './moves.ts';
import { setsOf, type Situation } from './tally.ts';
import type { Member, StageInput, Target } from './types.ts';

/** The commit that most of these have. */
export function usualCommit(commits: readonly (string | undefined)[]): string | undefined {
  const groups = groupBy(commits.filter(Boolean), (commit) => commit);
  return [...groups].sort(([, a], [, b]) => b.length - a.length)[0]?.[0];
}

/** Where each cluster of a stage should be. `commit` is one that every earlier stage has passed, if there is any. */
export async function targetsOf(
  stage: StageInput,
  commit: string | undefined,
  situation: Situation,
): Promise<Map<string, Target>> {
  const { commits, tallies, now } = situation;
  const targets = new Map<string, Target>();
  const aim = (
    member: Member,
    why: Target['why'],
    to = setsOf(member)[0]?.commit,
    isChange = false,
  ): void => {
    const isDue =
      member.standing.type === 'unknown' || (soakEnd(setsOf(member), stage.soak) ?? Infinity) <= now;
    const needsLook = (isDue || why === 'reverts') && !member.isFrozen && !isChange;
    const [current] = setsOf(member);
    const isAhead = why === 'reverts' || (to === current?.commit ? current?.isAhead : undefined);
    targets.set(member.name, { stage: stage.name, commit: to, why, isChange, isAhead, needsLook });
  };
  // With no commit to go to, a new cluster gets what the others have converged on in their turn.
  const settled = usualCommit(
    stage.members
      .map((member) => setsOf(member)[0])
      .map((set) => (set?.state === 'converged' && !set.isAhead ? set.commit : undefined)),
  );

  const waiting: { member: Member; to: string }[] = [];
  for (const member of stage.members) {
    const [current] = setsOf(member);
    const to = commit ?? (current ? undefined : settled);
    aim(member, 'stays');
    const { standing, isFrozen } = member;
    if (standing.type === 'unreachable' && standing.sets && !isFrozen) {
      // What waits for a silent agent is taken back by a revert, too.
      const asLeft: Member = { ...member, standing: { type: 'known', sets: standing.sets } };
      if (await isReverted(asLeft, situation)) aim(asLeft, 'reverts', commits.head, true);
      else aim(asLeft, 'stays');
    }
    if (isFrozen || standing.type !== 'known') continue;
    if (await isReverted(member, situation)) aim(member, 'reverts', commits.head, true);
    else if (to !== undefined) {
      const move = await moveTo(member, to, stage, situation);
      if (move === 'change') waiting.push({ member, to });
      else if (move === 'same') aim(member, 'follows', to);
      // Its ledger has to say so, or the next commit would let the undone one through after all.
      else if (move === 'undone') aim(member, 'reverts', commits.head);
    }
  }

  const tally = commit === undefined ? undefined : await tallies.of(stage, commit);
  const isBatched = stage.batch < stage.members.length;
  // With no batch all begin at once, so a cluster that cannot begin is no reason for the others not to.
  const isHalted = isBatched ? tally?.isHalted : (tally?.of('failed').length ?? 0) > stage.maxFailures;
  // A cluster of which nothing is known may be changing, or have failed.
  const isBlind =
    isBatched &&
    stage.members.some(
      ({ standing, isMovable, isFrozen }) => standing.type === 'unknown' && isMovable && !isFrozen,
    );
  const hasFailed = (member: Member): boolean => setsOf(member)[0]?.state === 'failed';
  const hasPlace = (member: Member): boolean => {
    const [current] = setsOf(member);
    return !member.isFrozen && current?.state === 'changing' && !current.isAhead;
  };
  let places = stage.batch - stage.members.filter(hasPlace).length;

  // A fix goes first to the clusters that need it, and to them whatever has halted the others.
  const rank = (member: Member): number =>
    hasFailed(member) ? Infinity : ageOf(commits, setsOf(member)[0]?.commit);
  waiting.sort((a, b) => rank(b.member) - rank(a.member) || compareText(a.member.name, b.member.name));
  for (const { member, to } of waiting) {
    if (!hasPlace(member) && (isBlind || (isHalted === true && !hasFailed(member)))) continue;
    if (member.isMovable && (hasPlace(member) || places-- > 0)) aim(member, 'follows', to, true);
    else aim(member, 'queued');
  }
  return targets;
}
