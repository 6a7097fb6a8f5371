import * as z from 'zod';

import { groupBy } from '../collections.ts';
import * as field from './fields.ts';
import { selects, type Labels } from './selector.ts';

export const NOTICE_EVENTS = ['failed', 'recovered', 'held', 'halted', 'drifted', 'deployed'] as const;
export type NoticeEvent = (typeof NOTICE_EVENTS)[number];

export const notificationRule = z.strictObject({
  type: z.enum(['slack', 'teams', 'webhook']),
  secret: field.secretName.describe('A named secret that holds the address.'),
  events: z
    .array(z.enum(NOTICE_EVENTS))
    .min(1, 'is empty, so nothing would be sent. Name an event, or remove it.')
    .optional()
    .describe('By default, all but deployed.'),
  clusterSelector: field.selector.optional().describe('By default, every cluster.'),
});
export type NotificationRule = z.output<typeof notificationRule>;

export interface Receiver extends Pick<NotificationRule, 'type' | 'secret'> {
  /** Such as `slack ops-channel`. */
  readonly name: string;
  /** Without labels: for any cluster. */
  wants(event: NoticeEvent, labels?: Labels): boolean;
}

/** Rules with the same type and secret are one receiver, which is told each thing once. */
export function receiversOf(rules: readonly NotificationRule[]): Receiver[] {
  return [...groupBy(rules, ({ type, secret }) => `${type} ${secret}`)].map(([name, own]) => ({
    name,
    type: own[0].type,
    secret: own[0].secret,
    wants: (event, labels) =>
      own.some(
        ({ events, clusterSelector = {} }) =>
          (events?.includes(event) ?? event !== 'deployed') && (!labels || selects(clusterSelector, labels)),
      ),
  }));
}
