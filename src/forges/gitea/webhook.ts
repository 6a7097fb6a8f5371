import * as z from 'zod';

import { pullEvent, readPush, type EventReader, type ForgeEvent, type WebhookFormat } from '../events.ts';
import { GITHUB_WEBHOOK } from '../github/webhook.ts';
import type { Watched } from '../names.ts';

const pullPayload = z.object({
  action: z.string(),
  number: z.int().positive(),
  pull_request: z.object({ base: z.object({ ref: z.string() }) }),
  changes: z.object({ ref: z.object({}).nullish() }).nullish(),
});

/** Gitea and Forgejo sign a delivery, and name its repository, as GitHub does. */
export const GITEA_WEBHOOK: WebhookFormat = {
  ...GITHUB_WEBHOOK,
  eventHeader: 'x-gitea-event',
  readers: new Map<string, EventReader>([
    ['push', readPush],
    ['pull_request', readPull],
  ]),
};

function readPull(payload: unknown, watched: Watched): ForgeEvent {
  const { action, number, pull_request: pull, changes } = pullPayload.parse(payload);
  const isRetargeted = action === 'edited' && Boolean(changes?.ref);
  const isChanged = isRetargeted || ['opened', 'synchronized', 'reopened'].includes(action);
  return pullEvent({ number, base: pull.base.ref, isChanged }, watched);
}
