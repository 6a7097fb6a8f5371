import { expect, test } from 'vitest';
import type { ClusterStatus } from '../../src/pass/status.ts';
import { statusLines } from '../../src/report/status-text.ts';
import { painter } from '../../src/report/terminal.ts';
import { sampleStatus } from './sample-status.ts';

const HOSTILE = '"><img src=x onerror=alert(1)></td></table><script>document.title="owned"</script>\u001b[2J';
const hostile: ClusterStatus[] = [
  {
    cluster: 'one',
    error: HOSTILE,
    items: [{ id: 'a/b', state: 'failed', chart: HOSTILE, profile: HOSTILE, reason: HOSTILE }],
  },
];

test('text from a cluster stays text in the terminal', () => {
  expect(statusLines(hostile, painter(false)).join()).not.toContain('\u001b');
});

test('the table puts trouble first, each line with its next command', () => {
  const clusters = sampleStatus()
    .filter(({ cluster }) => ['prod-eu-04', 'prod-us-11', 'edge-23'].includes(cluster))
    .map((one) => ({ ...one, items: one.items.filter(({ id }) => /^(ingress|shop\/cache)/.test(id)) }));

  expect(statusLines(clusters, painter(false)).join('\n')).toMatchInlineSnapshot(`
    "5 releases on 3 clusters: 1 needs attention, 1 suspended, overridden or drifted, 1 cluster stale.

    edge-23: stale: its agent has been silent for 2h10m

    CLUSTER     RELEASE          STATE      CHART           REV  PROFILE   COMMIT
    prod-eu-04  shop/cache       blocked    cache 2.4.0     7    platform  3f9c2ab
        StatefulSet/shop/cache: spec.volumeClaimTemplates cannot be changed. To delete it and make it again, add recreate: [StatefulSet/cache]
        next: fermata plan --live --cluster prod-eu-04
    prod-us-11  ingress/ingress  suspended  ingress 4.10.1  7    platform  3f9c2ab
        by on-call on 2026-03-02 09:14 UTC: incident 412
        next: fermata resume ingress/ingress --cluster prod-us-11
    edge-23     ingress/ingress  ready      ingress 4.11.0  7    platform  8d41e07
    prod-eu-04  ingress/ingress  ready      ingress 4.11.0  7    platform  3f9c2ab
    prod-us-11  shop/cache       ready      cache 2.4.0     7    platform  3f9c2ab"
  `);
});

const STAGES = [
  {
    name: 'canary',
    commit: 'b'.repeat(40),
    clusters: 2,
    passed: 1,
    frozen: ['lab'],
    state: 'soaking',
    until: '2026-03-02T10:30:00Z',
  },
  {
    name: 'prod',
    commit: 'a'.repeat(40),
    clusters: 9,
    passed: 8,
    frozen: [],
    state: 'halted',
    reason: '<b>eu</b>: no route',
  },
] as const;

test('each stage has its commit, how many have passed and what it waits for', () => {
  expect(statusLines([], painter(false), STAGES).slice(2)).toEqual([
    'STAGE   COMMIT   PASSED  STATE',
    'canary  bbbbbbb  1 of 2  soaking  until 2026-03-02 10:30 UTC; 1 frozen cluster passed over: lab',
    'prod    aaaaaaa  8 of 9  halted   <b>eu</b>: no route',
  ]);
});
