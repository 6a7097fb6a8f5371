import type { Requests } from './requests.ts';

// What Fermata needs of a code host. `posts.ts` and `statuses.ts` build on it, once for all forges.

/** One repository on a forge. It lasts as long as the process. */
export interface Forge {
  /** It serves git too. */
  token(): Promise<string>;
  /** For one job, whose signal ends its requests. */
  api(signal: AbortSignal): ForgeApi;
}

export interface ForgeApi {
  readonly requests: Requests;
  /** A pull request, or on GitLab a merge request. */
  readPull(number: number): Promise<PullRequest>;

  listComments(pull: number): AsyncIterable<Post>;
  createComment(pull: number, body: string): Promise<Post>;
  editComment(pull: number, id: number, body: string): Promise<void>;

  listIssues(state: IssueState): AsyncIterable<PostedIssue>;
  createIssue(title: string, body: string): Promise<Post>;
  editIssue(id: number, change: { title: string; body: string; state: IssueState }): Promise<void>;

  /** The newest of that name. */
  readStatus(place: StatusPlace): Promise<Status | undefined>;
  createStatus(place: StatusPlace, status: Status): Promise<void>;
  /** Absent if the forge, or this login, has nothing richer than a status. */
  readonly checkRuns?: CheckRuns | undefined;

  /** It only reads. */
  readRights(): Promise<Rights>;
}

export interface PullRequest {
  readonly isOpen: boolean;
  readonly head: string;
  /** The branch that it asks to be merged into. */
  readonly base: string;
  readonly isFork: boolean;
  /** For `StatusPlace`, if the status must not go to the request's branch. */
  readonly ref?: string | undefined;
}

export interface Post {
  /** What an edit names it by. */
  readonly id: number;
  readonly url: string;
  readonly body: string;
  /** Whether it was written with Fermata's login. */
  readonly isOwn: boolean;
}

export type IssueState = 'open' | 'closed';

export interface PostedIssue extends Post {
  readonly title: string;
}

export interface StatusPlace {
  readonly commit: string;
  readonly name: string;
  /** The branch or ref that the status belongs to. Only GitLab files statuses by that. */
  readonly ref?: string | undefined;
}

export interface Status {
  readonly state: 'pending' | 'success' | 'failure' | 'error';
  readonly description: string;
  readonly url?: string | undefined;
}

export interface Annotation {
  /** From the top of the repository. */
  readonly path: string;
  readonly line: number;
  readonly title: string;
  readonly message: string;
}

/** The verdict on a plan. */
export interface Check extends StatusPlace {
  /** What was planned, which the event of a re-run hands back. */
  readonly subject: string;
  /** Tells a re-run from a job that was delivered twice. */
  readonly delivery: string;
  readonly conclusion: 'success' | 'neutral' | 'failure';
  readonly title: string;
  readonly summary: string;
  readonly annotations: readonly Annotation[];
  readonly url?: string | undefined;
}

export interface CheckRuns {
  put(check: Check): Promise<void>;
  /** What one App's runs on a commit were about: numbers of requests, and commits of merge groups. */
  subjectsAt(place: StatusPlace, appId: number): Promise<(number | string)[]>;
}

/** Who the credentials are, and what they lack on the repository. */
export interface Rights {
  readonly login: string;
  readonly lacking: readonly string[];
  /** What the forge does not tell. */
  readonly unknown?: string | undefined;
}
