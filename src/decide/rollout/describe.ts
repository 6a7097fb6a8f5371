import { count, groupBy, someOf } from '../../collections.ts';
import { setsOf, type Situation, type Tally, type Verdict } from './tally.ts';
import { usualCommit } from './targets.ts';
import type { StageInput, StageStatus, Target } from './types.ts';

type Standpoint = Pick<StageStatus, 'state' | 'reason' | 'until'>;

const short = (commit: string): string => commit.slice(0, 7);

/** Where a stage is, and what it waits for. */
export async function describeStage(
  stage: StageInput,
  course: string | undefined,
  targets: ReadonlyMap<string, Target>,
  situation: Situation,
): Promise<StageStatus> {
  const all = [...targets.values()];
  const toGo = all.filter(({ why, isChange }) => why === 'queued' || isChange).length;
  const isFollowed = all.some(({ why }) => why === 'follows' || why === 'queued');
  const commit = (isFollowed ? course : undefined) ?? usualCommit(all.map((target) => target.commit));
  const tally = await situation.tallies.of(stage, commit ?? course ?? situation.commits.head);
  const frozen = stage.members.flatMap(({ name, isFrozen }) => (isFrozen ? name : []));
  const standpoint = ownStandpoint(stage, tally, toGo) ?? (await wantOfHead(stage, course, situation));
  const ahead = [...targets].flatMap(([name, target]) =>
    target.isAhead && target.why !== 'follows' ? name : [],
  );
  const aside =
    stage.manual &&
    course !== undefined &&
    ahead.length > 0 &&
    `a revert or --skip-stages has taken ${someOf(ahead, 2)} past promoted`;
  return {
    name: stage.name,
    commit,
    clusters: tally.verdicts.length,
    passed: tally.of('passed').length,
    frozen,
    ...standpoint,
    reason: [standpoint.reason, aside].filter(Boolean).join('; ') || undefined,
  };
}

/** Nothing if the stage is done with its commit. */
function ownStandpoint(stage: StageInput, tally: Tally, toGo: number): Standpoint | undefined {
  if (tally.verdicts.length === 0) {
    const why = stage.members.length === 0 ? 'it selects no cluster' : 'all its clusters are frozen';
    return { state: 'held', reason: `${why}, so no commit can pass it` };
  }
  if (tally.isHalted) {
    const failures = tally.of('failed', 'untried');
    const isPastLimit = stage.maxFailures > 0 && failures.length > stage.maxFailures;
    const limit = isPastLimit ? `; that is more than maxFailures: ${stage.maxFailures}` : '';
    return { state: 'halted', reason: causes(failures) + limit };
  }
  const unseen = tally.of('unknown').filter(({ reason }) => reason === undefined);
  const unfinished = toGo + tally.of('changing').length + unseen.length;
  if (unfinished > 0) {
    const batch = stage.batch < unfinished ? `, ${stage.batch} at a time` : '';
    return { state: 'rolling-out', reason: `${count(unfinished, 'cluster')} to go${batch}` };
  }
  const held = tally.of('unknown', 'set-aside');
  if (held.length > 0) return { state: 'held', reason: causes(held) };
  const ends = tally.of('soaking').flatMap(({ until }) => until ?? []);
  return ends.length > 0 ? { state: 'soaking', until: new Date(Math.max(...ends)).toISOString() } : undefined;
}

/** What keeps the head from a stage. */
async function wantOfHead(
  stage: StageInput,
  course: string | undefined,
  { commits, tallies }: Situation,
): Promise<Standpoint> {
  const { head } = commits;
  const { name, manual, promoted } = stage;
  const obstacle = await tallies.obstacle(stage, head);
  if (manual && promoted !== undefined && course === undefined) {
    const isThere = stage.members.every((one) => one.isFrozen || setsOf(one)[0]?.commit === promoted);
    if (!isThere) return unpassedPromotion(stage, promoted, { commits, tallies });
  }
  const atHead = await tallies.of(stage, head);
  if (atHead.isHalted && !obstacle && !manual)
    return { state: 'halted', reason: causes(atHead.of('failed', 'untried')) };
  if (!atHead.isHalted && atHead.verdicts.every(({ isOnIt, type }) => isOnIt ?? type === 'untried'))
    return { state: 'up-to-date' };
  if (obstacle) {
    const verb = obstacle.tally.isHalted ? 'is halted' : `has yet to pass ${short(head)}`;
    return { state: 'waiting', reason: `stage ${obstacle.stage.name} ${verb}` };
  }
  return manual
    ? { state: 'waiting', reason: `${short(head)} needs a promotion: fermata promote ${name}` }
    : { state: 'rolling-out' };
}

async function unpassedPromotion(
  stage: StageInput,
  promoted: string,
  { commits, tallies }: Omit<Situation, 'now'>,
): Promise<Standpoint> {
  const obstacle = commits.newestFirst.includes(promoted)
    ? await tallies.obstacle(stage, promoted)
    : undefined;
  const why = obstacle
    ? `which stage ${obstacle.stage.name} has not passed`
    : "which is not in the branch's history, as far as that has been fetched";
  const newest = await tallies.newestFor(stage);
  const instead =
    newest === undefined
      ? 'No commit is known to have passed'
      : `The newest commit that has passed is ${short(newest)}`;
  return { state: 'held', reason: `promoted names ${short(promoted)}, ${why}. ${instead}` };
}

/** `a, b: shop/api has failed; c: …`. */
export function causes(verdicts: readonly Verdict[]): string {
  const groups = [...groupBy(verdicts, ({ reason = 'a pass has yet to look at it' }) => reason)];
  const told = groups.map(
    ([reason, group]) =>
      `${someOf(
        group.map(({ member }) => member.name),
        2,
      )}: ${reason}`,
  );
  return [
    ...told.slice(0, 2),
    ...(told.length > 2 ? [`and ${count(told.length - 2, 'more cause')}`] : []),
  ].join('; ');
}
