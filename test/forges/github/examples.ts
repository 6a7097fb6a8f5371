import { createHmac, randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { SECRET, webhookRequest } from '../bed.ts';

const events: { name: string; examples: any[] }[] = createRequire(import.meta.url)(
  '@octokit/webhooks-examples',
);

/** One of the payloads that GitHub publishes, as if it were about acme/fleet and its branch main. */
export function example(event: string, action?: string): any {
  const found = events.find(({ name }) => name === event)?.examples.find((one) => one.action === action);
  if (!found) throw new Error(`GitHub has no example of ${event} ${action}`);
  const payload = structuredClone(found);
  if (payload.repository) payload.repository.full_name = 'acme/fleet';
  if (payload.pull_request) payload.pull_request.base.ref = 'main';
  return payload;
}

export function signedRequest(event: string, text: string, secret = SECRET) {
  const headers = {
    'x-github-event': event,
    'x-github-delivery': randomUUID(),
    'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(text).digest('hex')}`,
  };
  return webhookRequest(headers, text);
}
