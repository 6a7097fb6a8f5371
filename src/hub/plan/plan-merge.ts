import { someOf } from '../../collections.ts';
import { explain, hasCode } from '../../errors.ts';
import { loadBase, loadFleet } from '../../fleet/load-fleet.ts';
import { reportProblems } from '../../fleet/problem.ts';
import type { Merge, Repository } from '../../git/repository.ts';
import type { Toolbox } from '../../pass/toolbox.ts';
import { barePlan, withNotice, type Plan } from '../../plan/plan.ts';
import { planFleet, type PlanRequest } from '../../preview/plan-fleet.ts';
import type { Invocation } from '../hub.ts';
import { withTimeLimit, type TimeLimit } from '../time-limit.ts';

export interface Proposal {
  readonly commit: string;
  readonly isFork: boolean;
}

export interface Planner extends Pick<PlanRequest, 'capabilitiesOf'> {
  readonly repository: Repository;
  readonly branch: string;
  readonly tools: Toolbox;
}

export type Planned =
  | { readonly type: 'plan' | 'conflict'; readonly plan: Plan }
  /** `retry` is the error to throw, if another try might do better. */
  | { readonly type: 'failed'; readonly why: string; readonly retry?: Error };

const PLANNING: TimeLimit = { longest: 8 * 60_000, reserve: 30_000, message: 'the plan ran out of time' };
/** It ends sooner, so that what is not rendered by then is still listed. */
const RENDERING: TimeLimit = { longest: 5 * 60_000, reserve: 60_000, message: 'rendering ran out of time' };

/** What merging a commit into the branch's head would do. The commit is untrusted input. */
export async function planMerge(
  proposal: Proposal,
  planner: Planner,
  invocation: Pick<Invocation, 'signal' | 'deadline'>,
): Promise<Planned> {
  const { repository, branch, tools } = planner;
  try {
    return await withTimeLimit(invocation, PLANNING, (signal) =>
      repository.merging({ branch, commit: proposal.commit, signal }, (merge) =>
        withTimeLimit({ ...invocation, signal }, RENDERING, (rendering) =>
          planOf(merge, planner, {
            signal,
            rendering: proposal.isFork ? undefined : { tools, signal: rendering },
          }),
        ),
      ),
    );
  } catch (error) {
    invocation.signal.throwIfAborted();
    if (hasCode(error, 'invalid-repository', 'out-of-time')) return { type: 'failed', why: explain(error) };
    const retry = error instanceof Error ? error : new Error(String(error));
    // The comment may be public, and these errors name the hub's own addresses and folders.
    return { type: 'failed', why: 'Fermata met an error, which is in its log', retry };
  }
}

async function planOf(
  { target, source, ancestor, result }: Merge,
  { branch, capabilitiesOf }: Planner,
  limits: Pick<PlanRequest, 'signal' | 'rendering'>,
): Promise<Planned> {
  const { commit } = source;
  if (result.type === 'same') return { type: 'plan', plan: barePlan(commit, []) };
  const isConflict = result.type === 'conflict';
  const [old, tree] = result.type === 'conflict' ? [ancestor, source.tree] : [target, result.tree];
  const [reading, base] = [await loadFleet(tree), await loadBase(old.tree)];

  let plan = reading.valid
    ? await planFleet({
        commit,
        baseCommit: old.commit,
        head: reading.fleet,
        base,
        ...limits,
        // The request chooses its own ancestor, which may name hosts and logins that the branch has dropped.
        trusted: isConflict ? await loadBase(target.tree) : base,
        capabilitiesOf,
      })
    : barePlan(commit, reportProblems(reading.problems, []));
  if (!limits.rendering && plan.changes.length > 0)
    plan = withNotice(plan, 'It comes from a fork, so its releases are listed and not rendered.');
  if (result.type === 'conflict') {
    const remark = `It conflicts with ${branch} in ${someOf(result.paths)}. These are its own changes since ${old.commit.slice(0, 7)}, and the merge may do otherwise.`;
    plan = withNotice(plan, remark);
  }
  return { type: isConflict ? 'conflict' : 'plan', plan };
}
