import { Webhooks } from '@octokit/webhooks';
import * as z from 'zod';

import {
  commitHash,
  ignored,
  otherBranch,
  pullEvent,
  readPush,
  type EventReader,
  type ForgeEvent,
  type Ignored,
  type WebhookFormat,
} from '../events.ts';
import { planCheckName, type Watched } from '../names.ts';
import { subjectOfRun } from './payloads.ts';

const acted = z.object({ action: z.string() });
const pullPayload = acted.extend({
  number: z.int().positive(),
  pull_request: z.object({ base: z.object({ ref: z.string() }) }),
  changes: z.object({ base: z.unknown().optional() }).nullish(),
});
const mergeGroupPayload = acted.extend({
  merge_group: z.object({ head_sha: commitHash, base_ref: z.string() }),
});
const checkRunPayload = acted.extend({
  check_run: z.object({ name: z.string(), external_id: z.string().nullish() }),
});
const checkSuitePayload = acted.extend({
  check_suite: z.object({
    head_sha: commitHash,
    app: z.object({ id: z.int() }),
    pull_requests: z.array(z.object({ number: z.int().positive(), base: z.object({ ref: z.string() }) })),
  }),
});

export const GITHUB_WEBHOOK: WebhookFormat = {
  eventHeader: 'x-github-event',
  verify: ({ 'x-hub-signature-256': signature = '' }, body, secret) =>
    body !== '' && signature !== '' && new Webhooks({ secret }).verify(body, signature),
  repository: z
    .object({
      repository: z.object({ full_name: z.string().optional(), clone_url: z.string().optional() }).nullish(),
    })
    .transform(({ repository }) => ({ name: repository?.full_name, url: repository?.clone_url })),
  readers: new Map<string, EventReader>([
    ['push', readPush],
    ['pull_request', readPull],
    ['merge_group', readMergeGroup],
    ['check_run', readRerun],
    ['check_suite', readRecheck],
  ]),
};

function readPull(payload: unknown, watched: Watched): ForgeEvent {
  const { action, number, pull_request: pull, changes } = pullPayload.parse(payload);
  const isRetargeted = action === 'edited' && changes?.base !== undefined;
  const isChanged = isRetargeted || ['opened', 'synchronize', 'reopened'].includes(action);
  return pullEvent({ number, base: pull.base.ref, isChanged }, watched);
}

export function readMergeGroup(
  payload: unknown,
  watched: Watched,
): { type: 'plan'; subject: string } | Ignored {
  const { action, merge_group: group } = mergeGroupPayload.parse(payload);
  if (action !== 'checks_requested') return ignored('it asks for no check');
  return group.base_ref === `refs/heads/${watched.branch}`
    ? { type: 'plan', subject: group.head_sha }
    : otherBranch(watched);
}

/** The Re-run button of a plan's check. */
function readRerun(payload: unknown, watched: Watched): ForgeEvent {
  const { action, check_run: run } = checkRunPayload.parse(payload);
  const subject = subjectOfRun(run.external_id);
  if (action !== 'rerequested' || run.name !== planCheckName(watched) || subject === undefined)
    return ignored('it is no request to plan again');
  return { type: 'plan', subject };
}

/** "Re-run all checks". GitHub tells only the App whose checks they are. */
function readRecheck(payload: unknown, { branch }: Watched): ForgeEvent {
  if (acted.safeParse(payload).data?.action !== 'rerequested')
    return ignored('it is no request to plan again');
  const { head_sha: commit, app, pull_requests: named } = checkSuitePayload.parse(payload).check_suite;
  const pulls = named.filter(({ base }) => base.ref === branch).map(({ number }) => number);
  return { type: 'recheck', commit, appId: app.id, pulls };
}
