import { count, someOf, sortedSet } from '../../collections.ts';
import { describePlace } from '../../fleet/problem.ts';
import type { Check } from '../../forges/forge.ts';
import { inRepository, type Watched } from '../../forges/names.ts';
import { isEmpty, stoppedChanges, unrenderedChanges, type ItemChange } from '../../plan/plan.ts';
import { prose, shorten } from '../../report/markdown.ts';
import { planMarkdown } from '../../report/plan-markdown.ts';
import { planTitle } from '../../report/plan-outline.ts';
import { shortCommit } from '../../report/terminal.ts';
import type { Planned } from './plan-merge.ts';

export interface Verdict extends Pick<Check, 'conclusion' | 'title' | 'summary' | 'annotations'> {
  /** Whether it is worth a new comment. */
  readonly isNews: boolean;
}

/** The check fails for what is invalid or will not go through, and is neutral where the plan is not whole. */
export function verdictOf(planned: Planned, commit: string, watched: Watched): Verdict {
  if (planned.type === 'failed') {
    const title = `No plan for ${shortCommit(commit)}`;
    const summary = `### ${title}\n\n⛔ ${prose(shorten(planned.why, 1000))}`;
    const isNews = planned.retry === undefined;
    return { conclusion: 'failure', title: `${title}: ${planned.why}`, summary, annotations: [], isNews };
  }
  const { plan } = planned;
  const annotations = plan.problems.map(({ file, line = 1, field, message, fix, clusters }) => ({
    path: inRepository(watched, file),
    line,
    title: field ?? 'Invalid',
    message: `${message}. ${fix}${clusters.length > 0 ? `\nOn ${someOf(clusters)}.` : ''}`,
  }));
  const names = (changes: readonly ItemChange[]): string => someOf(sortedSet(changes.map(({ id }) => id)), 2);
  const [stopped, unrendered] = [stoppedChanges(plan), unrenderedChanges(plan)];
  const [problem] = plan.problems;
  const more = plan.problems.length > 1 ? ` and ${count(plan.problems.length - 1, 'more place')}` : '';
  const failure = problem
    ? `see ${describePlace({ ...problem, file: inRepository(watched, problem.file) })}${more}`
    : stopped.length > 0 && `${names(stopped)} will not go through`;
  const doubt =
    planned.type === 'conflict'
      ? `it conflicts with ${watched.branch}`
      : unrendered.length > 0 && `no diff for ${names(unrendered)}`;
  return {
    conclusion: failure ? 'failure' : doubt || plan.notPlanned.length > 0 ? 'neutral' : 'success',
    title: [planTitle(plan), failure || doubt].filter(Boolean).join('; '),
    summary: planMarkdown(plan),
    annotations,
    isNews: !isEmpty(plan),
  };
}
