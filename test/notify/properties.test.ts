import fc from 'fast-check';
import { expect, test } from 'vitest';
import { receiversOf } from '../../src/fleet/notifications.ts';
import { decideNotices, LONG_GATHER } from '../../src/notify/decide-notices.ts';
import { NOTICES_FORMAT, type Mailbox } from '../../src/notify/memory.ts';
import type { ClusterState } from '../../src/notify/fleet-state.ts';

const [receiver] = receiversOf([{ type: 'webhook', secret: 'ops' }]);
const NAMES = ['a', 'b', 'c'];

const step = fc.record({
  cluster: fc.constantFrom(...NAMES),
  finds: fc.constantFrom('failed', 'well', 'nothing'),
  isAwaited: fc.boolean(),
  after: fc.constantFrom(1, 30_000, LONG_GATHER),
});

test('whatever the order of passes, no cluster is told as failed twice with no recovery between, and all ends well', () => {
  const property = fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
    let now = 1000;
    let mailbox: Mailbox | undefined;
    const clusters = new Map<string, ClusterState>();
    const counts = new Map(NAMES.map((name) => [name, { isFailing: false, failures: 0 }]));
    const look = () => {
      const state = {
        fleet: 'acme',
        clusters: [...clusters.values()],
        isPartial: false,
        began: 0,
        subjectOf: () => undefined,
      };
      const decided = decideNotices(mailbox, receiver, state, now);
      // As after a restart.
      const stored = JSON.stringify({ version: 1, surveyed: now, mailboxes: [decided.mailbox] });
      [mailbox] = NOTICES_FORMAT.schema.parse(JSON.parse(stored)).mailboxes;
      expect(decideNotices(mailbox, receiver, state, now).mailbox.outbox).toEqual(mailbox.outbox);
    };
    const mending = NAMES.map((cluster) => ({ cluster, finds: 'well', isAwaited: false, after: 1 }));
    for (const { cluster: name, finds, isAwaited, after } of [...steps, ...mending]) {
      now += after;
      const trouble = {
        event: 'failed',
        type: 'release',
        id: 'apps/web',
        state: 'failed',
        endedBefore: clusters.get(name)?.ended ?? 0,
      } as const;
      const troubles = finds === 'failed' ? [trouble] : [];
      clusters.set(name, {
        name,
        labels: {},
        isAwaited,
        asked: now,
        ended: now,
        troubles,
        endOf: () => (finds === 'well' ? { state: 'recovered' } : undefined),
        changes: [],
      });
      const count = counts.get(name);
      if (finds === 'failed' && !count.isFailing) count.failures++;
      if (finds !== 'nothing') count.isFailing = finds === 'failed';
      look();
    }

    expect(mailbox.incidents).toEqual([]);
    expect(mailbox.outbox[0]?.event ?? 'failed').toBe('failed');
    for (const [name, { failures }] of counts) {
      const told = mailbox.outbox
        .filter(({ causes }) => causes.some(({ clusters }) => clusters.includes(name)))
        .map(({ event }) => event);
      expect(told.join()).not.toContain('failed,failed');
      expect(told.filter((event) => event === 'recovered').length).toBeLessThanOrEqual(failures);
      expect(told.at(-1)).toBe(failures > 0 ? 'recovered' : undefined);
    }
  });
  fc.assert(property, { seed: 20, numRuns: 400 });
});
