import { soakEnd } from '../set-log.ts';
import { courseOf, PATIENCE } from './course.ts';
import { describeStage } from './describe.ts';
import { setsOf, Tallies } from './tally.ts';
import { targetsOf } from './targets.ts';
import type { CommitFacts, Course, Rollout, StageInput, StageStatus, Target } from './types.ts';

/**
 * From the rules, the commits and what each cluster has passed, to the commit that each cluster should be at, and why.
 * The command line, the hub and through it the agents all go by this.
 */
export async function decideRollout(
  stages: readonly StageInput[],
  commits: CommitFacts,
  now: number,
): Promise<Rollout> {
  const situation = { commits, tallies: new Tallies(stages, commits), now };
  const statuses: StageStatus[] = [];
  const targets = new Map<string, Target>();
  const courses = new Map<string, Course>();
  const times: number[] = [];
  for (const stage of stages) {
    const course = await courseOf(stage, stage === stages.at(-1), situation);
    const own = await targetsOf(stage, course?.commit, situation);
    statuses.push(await describeStage(stage, course?.commit, own, situation));
    for (const [name, target] of own) targets.set(name, target);
    if (course) courses.set(stage.name, course);
    if (course?.hasCutShort && course.commit !== commits.head) times.push(course.since + PATIENCE);
    for (const member of stage.members.filter(({ isFrozen }) => !isFrozen))
      times.push(soakEnd(setsOf(member), stage.soak) ?? 0);
  }
  const [wakeAt] = times.filter((time) => time > now).sort((a, b) => a - b);
  return { stages: statuses, targets, courses, wakeAt };
}
