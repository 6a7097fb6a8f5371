import * as z from 'zod';

import { planCheckName, subjectOfRun } from '../github/names.ts';
import { commitHash, envelope, type Job, type JobOf } from './jobs.ts';
import type { HubSettings } from './settings.ts';

export type Watched = Pick<HubSettings, 'repoUrl' | 'githubRepo' | 'branch'> & { readonly repoPath?: string };

export type EventVerdict =
  | { readonly type: 'job'; readonly job: Job; readonly commit: string | undefined }
  | { readonly type: 'ignored'; readonly why: string }
  | { readonly type: 'malformed' };

const NO_COMMIT = '0'.repeat(40);
const anyEvent = z.object({
  repository: z.object({ full_name: z.string().optional(), clone_url: z.string().optional() }).optional(),
});
const pushEvent = z.object({
  ref: z.string(),
  before: z.string().optional(),
  after: z.string().optional(),
  deleted: z.boolean().optional(),
});

const acted = z.object({ action: z.string() });
const pullEvent = acted.extend({
  number: z.int().positive(),
  pull_request: z.object({ base: z.object({ ref: z.string() }) }),
  changes: z.object({ base: z.unknown().optional() }).nullish(),
});
const mergeGroupEvent = acted.extend({
  merge_group: z.object({ head_sha: commitHash, base_ref: z.string() }),
});
const checkRunEvent = acted.extend({
  check_run: z.object({ name: z.string(), external_id: z.string().nullish() }),
});
const checkSuiteEvent = acted.extend({
  check_suite: z.object({
    head_sha: commitHash,
    app: z.object({ id: z.int() }),
    pull_requests: z.array(z.object({ number: z.int().positive(), base: z.object({ ref: z.string() }) })),
  }),
});

const MALFORMED: EventVerdict = { type: 'malformed' };
const ignored = (why: string): EventVerdict => ({ type: 'ignored', why });

const READERS = new Map([
  ['push', pushJob],
  ['pull_request', pullJob],
  ['merge_group', mergeGroupJob],
  ['check_run', rerunJob],
  ['check_suite', recheckJob],
]);

/** What a verified GitHub event asks for. */
export function jobFor(event: string, payload: unknown, delivery: string, watched: Watched): EventVerdict {
  const parsed = anyEvent.safeParse(payload).data;
  if (!parsed) return MALFORMED;
  const read = READERS.get(event);
  if (!read) return ignored('Fermata does not act on this event');
  if (!isWatched(parsed.repository ?? {}, watched)) return ignored('it is about another repository');
  return read(payload, delivery, watched);
}

function isWatched(
  { full_name: name, clone_url: url }: { full_name?: string; clone_url?: string },
  { githubRepo, repoUrl }: Watched,
): boolean {
  if (githubRepo !== undefined) return name?.toLowerCase() === githubRepo.toLowerCase();
  const lastPart = (address = ''): string | undefined => /([^/]+?)(\.git)?\/*$/.exec(address)?.[1];
  return [name, url].some((address) => lastPart(address) === lastPart(repoUrl));
}

function pushJob(payload: unknown, delivery: string, { branch }: Watched): EventVerdict {
  const push = pushEvent.safeParse(payload).data;
  if (!push) return MALFORMED;
  if (push.ref !== `refs/heads/${branch}`) return ignored(`it is not about the branch ${branch}`);
  if (push.deleted === true || push.after === NO_COMMIT) return ignored('the branch was deleted');
  const before = push.before === NO_COMMIT ? undefined : commitHash.safeParse(push.before).data;
  const after = commitHash.safeParse(push.after).data;
  return { type: 'job', job: { ...envelope(delivery), type: 'push', before, after }, commit: after };
}

function planJob(subject: JobOf<'plan'>['subject'], delivery: string): EventVerdict {
  const commit = typeof subject === 'string' ? subject : undefined;
  return { type: 'job', job: { ...envelope(delivery), type: 'plan', subject }, commit };
}

function pullJob(payload: unknown, delivery: string, { branch }: Watched): EventVerdict {
  const event = pullEvent.safeParse(payload).data;
  if (!event) return MALFORMED;
  const isRetargeted = event.action === 'edited' && event.changes?.base !== undefined;
  if (!isRetargeted && !['opened', 'synchronize', 'reopened'].includes(event.action))
    return ignored('it does not change what would be merged');
  if (event.pull_request.base.ref !== branch) return ignored(`it is not about the branch ${branch}`);
  return planJob(event.number, delivery);
}

function mergeGroupJob(payload: unknown, delivery: string, { branch }: Watched): EventVerdict {
  const event = mergeGroupEvent.safeParse(payload).data;
  if (!event) return MALFORMED;
  if (event.action !== 'checks_requested') return ignored('it asks for no check');
  const { base_ref: base, head_sha: head } = event.merge_group;
  return base === `refs/heads/${branch}`
    ? planJob(head, delivery)
    : ignored(`it is not about the branch ${branch}`);
}

/** The Re-run button of a plan's check. */
function rerunJob(payload: unknown, delivery: string, watched: Watched): EventVerdict {
  const event = checkRunEvent.safeParse(payload).data;
  if (!event) return MALFORMED;
  const subject = subjectOfRun(event.check_run.external_id);
  const isOwn = event.check_run.name === planCheckName({ repoPath: '', ...watched });
  if (event.action !== 'rerequested' || !isOwn || subject === undefined)
    return ignored('it is no request to plan again');
  return planJob(subject, delivery);
}

/** "Re-run all checks". GitHub tells only the App whose checks they are. */
function recheckJob(payload: unknown, delivery: string, { branch }: Watched): EventVerdict {
  if (acted.safeParse(payload).data?.action !== 'rerequested')
    return ignored('it is no request to plan again');
  const suite = checkSuiteEvent.safeParse(payload).data?.check_suite;
  if (!suite) return MALFORMED;
  const { head_sha: commit, app, pull_requests: named } = suite;
  const pulls = named.filter(({ base }) => base.ref === branch).map(({ number }) => number);
  return {
    type: 'job',
    job: { ...envelope(delivery), type: 'recheck', commit, appId: app.id, pulls },
    commit,
  };
}
