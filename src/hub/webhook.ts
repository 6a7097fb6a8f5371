import { deliveryOf, type ForgeEvent, type Ignored } from '../forges/events.ts';
import { readEvent, WEBHOOKS } from '../forges/webhooks.ts';
import type { Logger } from '../log.ts';
import { reply, type HttpRequest, type HttpResponse } from './http.ts';
import { envelope } from './jobs.ts';
import type { Queue } from './ports.ts';
import type { HubSettings } from './settings.ts';

export interface WebhookContext {
  readonly settings: HubSettings;
  readonly secret: string;
  readonly queue: Queue;
  readonly log: Logger;
}

/** A larger delivery is refused. */
export const LARGEST_PAYLOAD = 25 * 1024 * 1024;

/** Verifies a delivery, enqueues what it hints at, and answers. It reads neither git nor a cluster. */
export async function handleWebhook(
  request: HttpRequest,
  { settings, secret, queue, log }: WebhookContext,
): Promise<HttpResponse> {
  if (request.method !== 'POST') return reply(405, 'use POST', { allow: 'POST' });
  const { headers } = request;
  const webhook = WEBHOOKS[settings.forge];
  const [event = '', delivery = 'unknown'] = [headers[webhook.eventHeader], deliveryOf(headers)];
  const text = Buffer.from(request.body).toString('utf8');

  if (!(await webhook.verify(headers, text, secret))) {
    log.warn({ delivery }, 'refused a delivery with a bad signature');
    return reply(
      401,
      "the signature does not match; compare the webhook's secret with FERMATA_WEBHOOK_SECRET, and check FERMATA_FORGE",
    );
  }
  const asked = readEvent(event, parsePayload(text), settings);
  if (!asked) return reply(400, `the payload is not that of a ${event.slice(0, 50)} event`);
  if (asked.type === 'ignored') {
    log.info({ delivery, event }, `ignored: ${asked.why}`);
    return reply(202, `ignored: ${asked.why}`);
  }
  await queue.send([{ ...envelope(delivery), ...asked }]);
  log.info({ delivery, event, commit: commitOf(asked) }, 'queued');
  return reply(202, 'queued');
}

function commitOf(event: Exclude<ForgeEvent, Ignored>): string | undefined {
  if (event.type === 'plan') return typeof event.subject === 'string' ? event.subject : undefined;
  return event.type === 'push' ? event.after : event.commit;
}

/** A webhook is set to send either JSON, or a form with the JSON in `payload`. */
function parsePayload(text: string): unknown {
  try {
    return JSON.parse(/^\s*\{/.test(text) ? text : (new URLSearchParams(text).get('payload') ?? ''));
  } catch {
    return undefined;
  }
}
