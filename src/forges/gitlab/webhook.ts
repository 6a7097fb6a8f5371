import { Webhook } from 'standardwebhooks';
import * as z from 'zod';

import { hasSha256, sha256 } from '../../json.ts';
import {
  pullEvent,
  readPush,
  type EventReader,
  type ForgeEvent,
  type Headers,
  type WebhookFormat,
} from '../events.ts';
import type { Watched } from '../names.ts';

const change = z.object({ current: z.unknown() }).optional();
const mergeRequestPayload = z.object({
  object_attributes: z.object({
    iid: z.int().positive(),
    target_branch: z.string(),
    // The Test button sends none.
    action: z.string().nullish(),
    /** Only an update that brings commits has it. */
    oldrev: z.string().nullish(),
  }),
  changes: z.object({ target_branch: change, merge_status: change }).nullish(),
});

export const GITLAB_WEBHOOK: WebhookFormat = {
  eventHeader: 'x-gitlab-event',
  // A webhook's "secret token" is sent as it is.
  verify: (headers, body, secret) =>
    hasSha256(headers['x-gitlab-token'], sha256(secret)) || isSigned(headers, body, secret),
  repository: z
    .object({
      project: z
        .object({ path_with_namespace: z.string().optional(), git_http_url: z.string().optional() })
        .nullish(),
    })
    .transform(({ project }) => ({ name: project?.path_with_namespace, url: project?.git_http_url })),
  readers: new Map<string, EventReader>([
    ['Push Hook', readPush],
    ['Merge Request Hook', readMergeRequest],
  ]),
};

/** A webhook's "signing token" is the key of a Standard Webhooks signature. */
function isSigned(headers: Headers, body: string, secret: string): boolean {
  try {
    new Webhook(secret).verify(body, headers as Record<string, string>, { jsonParse: false });
    return secret.startsWith('whsec_');
  } catch {
    return false;
  }
}

function readMergeRequest(payload: unknown, watched: Watched): ForgeEvent {
  const { object_attributes: request, changes } = mergeRequestPayload.parse(payload);
  const { iid: number, target_branch: base, action, oldrev } = request;
  // Some versions tell of a new target only by having to check the merge again.
  const isRetargeted = changes?.target_branch !== undefined || changes?.merge_status?.current === 'unchecked';
  const isChanged =
    action === 'open' || action === 'reopen' || (action === 'update' && (Boolean(oldrev) || isRetargeted));
  return pullEvent({ number, base, isChanged }, watched);
}
