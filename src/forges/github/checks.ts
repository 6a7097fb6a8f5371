import * as z from 'zod';

import { digestOf } from '../../json.ts';
import { shorten } from '../../report/markdown.ts';
import type { Check, CheckRuns } from '../forge.ts';
import { subjectOfRun } from './payloads.ts';
import { call, type Send, type Session } from './session.ts';

const runSchema = z.object({ external_id: z.string().nullable() });
type Run = z.output<typeof runSchema>;
/** What one request takes. The summary has the rest. */
const MOST_ANNOTATIONS = 50;

/** Only an App can make them. */
export function checkRunsOf(session: Session): CheckRuns {
  return {
    put: (check) => putRun(session, check),
    // Any other App could make a run that claims anything.
    async subjectsAt({ commit, name }, appId) {
      const query = { ref: commit, check_name: name, app_id: appId, filter: 'all', per_page: 100 } as const;
      return (await listRuns(session, query)).flatMap((run) => subjectOfRun(run.external_id) ?? []);
    },
  };
}

async function putRun(session: Session, check: Check): Promise<void> {
  const { requests, send } = session;
  const { name, commit, conclusion, title, summary, url } = check;
  const id = `${check.subject}:${digestOf(check).slice(0, 16)}`;
  const find = async (): Promise<Run | undefined> =>
    (await listRuns(session, { ref: commit, check_name: name })).find((run) => run.external_id === id);
  if (await find()) return;

  const annotations = check.annotations.slice(0, MOST_ANNOTATIONS).map((annotation) => ({
    path: annotation.path,
    start_line: annotation.line,
    end_line: annotation.line,
    annotation_level: 'failure' as const,
    title: shorten(annotation.title, 255),
    message: shorten(annotation.message, 2000),
  }));
  const create: Send = (rest, repo) =>
    rest.checks.create({
      ...repo,
      name,
      head_sha: commit,
      external_id: id,
      details_url: url,
      status: 'completed',
      conclusion,
      output: { title: shorten(title, 255), summary, annotations },
    });
  await requests.create(() => requests.callOnce('create the check run', runSchema, () => send(create)), find);
}

async function listRuns(
  session: Session,
  query: { ref: string; check_name: string; app_id?: number; filter?: 'all'; per_page?: number },
): Promise<Run[]> {
  const list: Send = (rest, repo) => rest.checks.listForRef({ ...repo, ...query });
  return (await call(session, 'list the check runs', z.object({ check_runs: z.array(runSchema) }), list))
    .check_runs;
}
