import { isLasting } from '../../forges/failure.ts';
import type { Check, ForgeApi } from '../../forges/forge.ts';
import { markerOf, planCheckName, type Watched } from '../../forges/names.ts';
import { putComment } from '../../forges/posts.ts';
import { putCheck } from '../../forges/statuses.ts';
import type { Proposal } from './plan-merge.ts';
import type { Verdict } from './verdict.ts';

/** A pull request's head as it is now, or a merge group's commit. Nothing if it is no open request into the branch. */
export async function readProposal(
  api: ForgeApi,
  subject: number | string,
  { branch }: Watched,
): Promise<(Proposal & Pick<Check, 'ref'>) | undefined> {
  // Only someone who may merge can put a request into the merge queue.
  if (typeof subject === 'string') return { commit: subject, isFork: false };
  const { isOpen, base, head, isFork, ref } = await api.readPull(subject);
  return isOpen && base === branch ? { commit: head, isFork, ref } : undefined;
}

export interface PlanPost extends Pick<Check, 'commit' | 'ref' | 'delivery' | 'url'> {
  /** The number of a pull request, or the commit of a merge group. */
  readonly subject: number | string;
  readonly verdict: Verdict;
  /** Asked just before the comment is written. */
  readonly isCurrent: () => Promise<boolean>;
  /** Is told why the forge did not take the comment. */
  readonly onRefusal: (error: unknown) => void;
}

/** The comment and the check. False if the plan is out of date, and then it posts neither. */
export async function publishPlan(
  api: ForgeApi,
  watched: Watched,
  { subject, verdict: { isNews, ...verdict }, isCurrent, onRefusal, ...check }: PlanPost,
): Promise<boolean> {
  const marker = markerOf('plan', watched);
  const comment =
    typeof subject === 'string'
      ? undefined
      : await putComment(api, { pull: subject, marker, text: verdict.summary, isNews, isCurrent }).catch(
          (error: unknown) => {
            // A locked conversation must not cost the request its required check.
            if (!isLasting(error)) throw error;
            onRefusal(error);
            return undefined;
          },
        );
  if (comment === 'outdated') return false;
  const name = planCheckName(watched);
  await putCheck(api, {
    ...verdict,
    ...check,
    url: comment?.url ?? check.url,
    name,
    subject: String(subject),
  });
  return true;
}
