import * as z from 'zod';

import { digestOf } from '../json.ts';
import { shorten } from '../report/markdown.ts';
import type { Api, Send } from './api.ts';
import { subjectOfRun } from './names.ts';
import { putStatus } from './statuses.ts';

export interface Annotation {
  /** From the top of the repository. */
  readonly path: string;
  readonly line: number;
  readonly title: string;
  readonly message: string;
}

export interface Check {
  readonly name: string;
  readonly commit: string;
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

const runSchema = z.object({ external_id: z.string().nullable() });
type Run = z.output<typeof runSchema>;
/** What one request takes. The summary has the rest. */
const MOST_ANNOTATIONS = 50;

/** A finished check run under an App. A token cannot make one, and sets a commit status. */
export async function putCheck(api: Api, check: Check): Promise<void> {
  const { name, commit, conclusion, title, summary, url } = check;
  if (!api.isApp) {
    const state = conclusion === 'failure' ? 'failure' : 'success';
    return putStatus(api, commit, name, { state, description: title, url });
  }
  const id = `${check.subject}:${digestOf(check).slice(0, 16)}`;
  const find = async (): Promise<Run | undefined> =>
    (await listRuns(api, { ref: commit, check_name: name })).find((run) => run.external_id === id);
  if (await find()) return;

  const annotations = check.annotations.slice(0, MOST_ANNOTATIONS).map((annotation) => ({
    path: annotation.path,
    start_line: annotation.line,
    end_line: annotation.line,
    annotation_level: 'failure' as const,
    title: shorten(annotation.title, 255),
    message: shorten(annotation.message, 2000),
  }));
  const create: Send = (rest, common) =>
    rest.checks.create({
      ...common,
      name,
      head_sha: commit,
      external_id: id,
      details_url: url,
      status: 'completed',
      conclusion,
      output: { title: shorten(title, 255), summary, annotations },
    });
  await api.create('create the check run', runSchema, create, find);
}

/** What one App's check runs of this name were about. Any other App could make a run that claims anything. */
export async function subjectsChecked(
  api: Api,
  { commit, name, appId }: { commit: string; name: string; appId: number },
): Promise<(number | string)[]> {
  const runs = await listRuns(api, {
    ref: commit,
    check_name: name,
    app_id: appId,
    filter: 'all',
    per_page: 100,
  });
  return runs.flatMap((run) => subjectOfRun(run.external_id) ?? []);
}

async function listRuns(
  api: Api,
  query: { ref: string; check_name: string; app_id?: number; filter?: 'all'; per_page?: number },
): Promise<Run[]> {
  const list: Send = (rest, common) => rest.checks.listForRef({ ...common, ...query });
  return (await api.call('list the check runs', z.object({ check_runs: z.array(runSchema) }), list))
    .check_runs;
}
