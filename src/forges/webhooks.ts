import { posix } from 'node:path';

import * as z from 'zod';

import { ignored, type ForgeEvent, type WebhookFormat } from './events.ts';
import { GITEA_WEBHOOK } from './gitea/webhook.ts';
import { GITHUB_WEBHOOK } from './github/webhook.ts';
import { GITLAB_WEBHOOK } from './gitlab/webhook.ts';
import type { ForgeKind } from './kinds.ts';
import type { Watched } from './names.ts';
import type { HostedRepo } from './settings.ts';

export const WEBHOOKS: Readonly<Record<ForgeKind, WebhookFormat>> = {
  github: GITHUB_WEBHOOK,
  gitlab: GITLAB_WEBHOOK,
  gitea: GITEA_WEBHOOK,
};

/** What a verified delivery asks for. Nothing if its payload is not that of its event. */
export function readEvent(
  event: string,
  payload: unknown,
  watched: Watched & HostedRepo,
): ForgeEvent | undefined {
  const { repository, readers } = WEBHOOKS[watched.forge];
  try {
    const about = repository.parse(payload);
    const read = readers.get(event);
    if (!read) return ignored('Fermata does not act on this event');
    return isWatched(about, watched) ? read(payload, watched) : ignored('it is about another repository');
  } catch (error) {
    if (error instanceof z.ZodError) return undefined;
    throw error;
  }
}

function isWatched(
  { name, url }: z.output<WebhookFormat['repository']>,
  { repoName, repoUrl }: HostedRepo,
): boolean {
  if (repoName !== undefined) return name?.toLowerCase() === repoName.toLowerCase();
  const lastPart = (address = ''): string => posix.basename(address, '.git');
  return [name, url].some((address) => lastPart(address) === lastPart(repoUrl));
}
