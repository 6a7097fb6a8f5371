import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { ClusterStatus } from '../../src/pass/status.ts';
import { statusHtml } from '../../src/report/status-html.ts';
import { statusLines } from '../../src/report/status-text.ts';
import { painter } from '../../src/report/terminal.ts';
import { launchBrowser } from './browser.ts';
import { sampleStatus } from './sample-status.ts';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()), 600_000);
afterAll(() => browser.close());

async function open(clusters: ClusterStatus[], fleet = 'acme') {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  const noise: string[] = [];
  page.on('request', (request) => noise.push(request.url()));
  page.on('console', (message) => noise.push(message.text()));
  page.on('pageerror', (error) => noise.push(error.message));
  await page.setContent(statusHtml({ fleet, clusters, at: '2026-03-02T10:00:00Z' }));
  const visible = async (selector: string) =>
    (await page.locator(`${selector}:visible`).allTextContents()).map((text) => text.split(' ')[0]);
  return {
    page,
    noise,
    clusters: () => visible('tbody th'),
    releases: async () => (await visible('thead th')).slice(1),
  };
}

test('the page shows 200 clusters, trouble first, and needs nothing from anywhere', async () => {
  const { page, noise, clusters } = await open(sampleStatus());

  expect((await clusters()).slice(0, 6)).toEqual([
    'edge-23',
    'prod-eu-04',
    'edge-07',
    'prod-us-02',
    'prod-us-11',
    'dev-01',
  ]);
  expect(await page.locator('#count').textContent()).toBe('200 of 200 clusters');
  expect(await page.locator('#notices code').first().textContent()).toBe(
    'fermata plan --live --cluster prod-eu-04',
  );

  await page.locator('tbody th').last().scrollIntoViewIfNeeded();
  const [header, frame] = await Promise.all([
    page.locator('thead th').first().boundingBox(),
    page.locator('main').boundingBox(),
  ]);
  expect(header?.y).toBeCloseTo((frame?.y ?? 0) + 1, 0);
  expect(noise).toEqual([]);
});

test('the filter narrows both clusters and releases', async () => {
  const { page, clusters, releases } = await open(sampleStatus());

  await page.getByLabel('Filter').fill('1.27.1');
  expect([await clusters(), await releases()]).toEqual([['dev-01', 'dev-02'], ['shop/shop']]);
  await page.getByLabel('Filter').fill('PROD-EU-0 monitoring');
  expect([(await clusters()).length, await releases()]).toEqual([
    9,
    ['monitoring/grafana', 'monitoring/prometheus'],
  ]);

  await page.getByLabel('Filter').fill('');
  await page.getByLabel('Only what is not ready').check();
  expect([(await clusters()).length, (await releases()).length]).toEqual([5, 4]);
});

const HOSTILE = '"><img src=x onerror=alert(1)></td></table><script>document.title="owned"</script>\u001b[2J';
const hostile: ClusterStatus[] = [
  {
    cluster: 'one',
    error: HOSTILE,
    items: [{ id: 'a/b', state: 'failed', chart: HOSTILE, profile: HOSTILE, reason: HOSTILE }],
  },
];

test('text from a cluster stays text, in the page and in the terminal', async () => {
  const { page, noise } = await open(hostile, HOSTILE);

  expect([await page.locator('img').count(), await page.locator('script').count(), noise]).toEqual([
    0,
    1,
    [],
  ]);
  expect(await page.locator('.why').first().textContent()).toContain('<img src=x');
  expect(statusLines(hostile, painter(false)).join()).not.toContain('\u001b');
});

test('the table puts trouble first, each line with its next command', () => {
  const clusters = sampleStatus()
    .filter(({ cluster }) => ['prod-eu-04', 'prod-us-11', 'edge-23'].includes(cluster))
    .map((one) => ({ ...one, items: one.items.filter(({ id }) => /^(ingress|shop\/cache)/.test(id)) }));

  expect(statusLines(clusters, painter(false)).join('\n')).toMatchInlineSnapshot(`
    "5 releases on 3 clusters: 1 needs attention, 1 suspended, overridden or drifted, 1 cluster in an unknown state.

    edge-23: stale: its agent has been silent for 2h10m

    CLUSTER     RELEASE          STATE      CHART           REV  PROFILE   COMMIT
    prod-eu-04  shop/cache       blocked    cache 2.4.0     7    platform  3f9c2ab
        StatefulSet/shop/cache: spec.volumeClaimTemplates cannot be changed. To delete it and make it again, add recreate: [StatefulSet/cache]
        next: fermata plan --live --cluster prod-eu-04
    prod-us-11  ingress/ingress  suspended  ingress 4.10.1  7    platform  3f9c2ab
        by on-call on 2026-03-02 09:14 UTC: incident 412
        next: fermata resume ingress/ingress --cluster prod-us-11
    edge-23     ingress/ingress  ready      ingress 4.11.0  7    platform  3f9c2ab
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

test('the terminal and the page show each stage, its commit, how many have passed and what it waits for', async () => {
  const page = await browser.newPage();
  await page.setContent(
    statusHtml({ fleet: 'acme', clusters: [], stages: STAGES, at: '2026-03-02T10:00:00Z' }),
  );

  expect(await page.locator('#stages li').allInnerTexts()).toEqual([
    'canary soaking\nbbbbbbb, 1 of 2 passed\nuntil 2026-03-02 10:30 UTC; 1 frozen cluster passed over: lab',
    'prod halted\naaaaaaa, 8 of 9 passed\n<b>eu</b>: no route',
  ]);
  expect(statusLines([], painter(false), STAGES).slice(2)).toEqual([
    'STAGE   COMMIT   PASSED  STATE',
    'canary  bbbbbbb  1 of 2  soaking  until 2026-03-02 10:30 UTC; 1 frozen cluster passed over: lab',
    'prod    aaaaaaa  8 of 9  halted   <b>eu</b>: no route',
  ]);
});
