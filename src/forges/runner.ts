import type { Ignored } from './events.ts';
import type { ForgeKind } from './kinds.ts';
import type { Watched } from './names.ts';

/** What a CI job was started for. */
export type Task = RolloutTask | PlanTask | Ignored;

export interface RolloutTask {
  readonly type: 'push' | 'sweep';
  /** The branch's head when the job was started, and before the push. */
  readonly after: string | undefined;
  readonly before?: string | undefined;
}

export interface PlanTask {
  readonly type: 'plan';
  /** The number of a pull request, or the commit of a merge group. */
  readonly subject: number | string;
  readonly commit: string;
  readonly isFork: boolean;
  /** The commit that gets the status, if that is another. */
  readonly checked?: string | undefined;
}

/** What a forge's CI tells a job. Fermata's own variables win over each of these. */
export interface Runner {
  readonly forge: ForgeKind;
  readonly repoName: string | undefined;
  readonly serverUrl: string | undefined;
  readonly apiUrl: string | undefined;
  /** If the checkout's origin is not the repository that the branch is in. */
  readonly repoUrl?: string | undefined;
  readonly token?: string | undefined;
  /** `user:password`, if the job has a login that serves git alone. */
  readonly gitLogin?: string | undefined;
  readonly jobId: string | undefined;
  readonly jobUrl: string | undefined;
  readonly summaryFile?: string | undefined;
  /** A line for the log, after which the runner takes no other for a command. */
  readonly preamble?: string;
  readTask(watched: Watched): Promise<Task> | Task;
}
