import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { noticeRecord } from '../../src/hub/notify/notice-record.ts';
import type { ShownFleet } from '../../src/page/fleet-view.ts';
import { statusFile } from '../../src/page/status-file.ts';
import { MemoryStore } from '../hub/memory-store.ts';
import { drift, item } from '../hub/results.ts';
import { scratchFolder } from '../preview/planning.ts';
import { launchBrowser, signIn, watched } from '../report/browser.ts';
import { SAMPLE_STAGES, sampleStatus } from '../report/sample-status.ts';
import { COMMIT, serveStore, storeFleet, storePass, TOKEN } from './stored-fleet.ts';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()), 600_000);
afterAll(() => browser.close());

const soon = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: 30_000 });
const firstWords = async (page: Page, selector: string) =>
  (await page.locator(selector).allTextContents()).map((text) => text.split(' ')[0]);
const clustersOn = (page: Page) => firstWords(page, 'tbody th');
const releasesOn = async (page: Page) => (await firstWords(page, 'thead th')).slice(1);

async function newPage(options?: BrowserContextOptions) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, ...options });
  onTestFinished(() => page.close());
  return watched(page);
}

describe('as a file', () => {
  async function open(more: Partial<ShownFleet> = {}, options?: BrowserContextOptions) {
    const file = join(scratchFolder(), 'fleet.html');
    await writeFile(
      file,
      statusFile(
        { fleet: 'acme', clusters: sampleStatus(), stages: SAMPLE_STAGES, ...more },
        '2026-03-02T10:00:00Z',
      ),
    );
    const opened = await newPage(options);
    await opened.page.goto(`file://${file}`);
    return opened;
  }

  test('it shows first what needs a person, then the stages and the releases, and needs nothing from anywhere', async () => {
    const { page, requests, errors } = await open();

    expect(await page.locator('main h2').allTextContents()).toEqual(['Needs a person', 'Stages', 'Releases']);
    expect(await page.locator('.concerns .badge').allTextContents()).toEqual([
      'stale',
      'blocked',
      'halted',
      'overridden',
      'drifted',
      'suspended',
    ]);
    expect(await page.locator('.concerns code').nth(1).textContent()).toBe(
      'fermata plan --live --cluster prod-eu-04',
    );
    expect((await page.locator('.stages li').first().innerText()).split(/\s+/).join(' ')).toBe(
      'canary up to date 40 of 40 passed 3f9c2ab',
    );
    expect((await clustersOn(page)).slice(0, 6)).toEqual([
      'edge-23',
      'prod-eu-04',
      'edge-07',
      'prod-us-02',
      'prod-us-11',
      'dev-01',
    ]);
    expect(await page.locator('header').innerText()).toContain('As of 2026-03-02 10:00:00 UTC');
    expect([requests, errors]).toEqual([[page.url()], []]);
  });

  test('search and filters narrow clusters and releases, and are kept in the address', async () => {
    const { page } = await open();

    await page.getByLabel('Search').fill('1.27.1');
    await soon(() => clustersOn(page)).toEqual(['dev-01', 'dev-02']);
    expect(await releasesOn(page)).toEqual(['shop/shop']);
    await page.getByLabel('Search').fill('PROD-US-0 monitoring');
    await page.getByLabel('State').selectOption('not-ready');
    await page.getByRole('combobox', { name: 'Stage' }).selectOption('prod');
    expect(new URL(page.url()).hash).toBe('#q=PROD-US-0+monitoring&state=not-ready&stage=prod');

    await page.reload();
    expect([await clustersOn(page), await releasesOn(page)]).toEqual([
      ['prod-us-02'],
      ['monitoring/grafana'],
    ]);
    expect(await page.locator('output').textContent()).toBe('1 of 200 clusters');
    await page.getByRole('link', { name: 'Show all' }).click();
    await page.getByRole('link', { name: 'Next' }).click();
    await soon(() => page.getByRole('navigation').innerText()).toContain('Clusters 51 to 100');
    await page.getByLabel('Search').fill('nothing has this');
    await soon(() => page.locator('main').innerText()).toContain('Nothing matches.');
  });

  test('one trouble on many clusters is one line, and what only waits for it has none', async () => {
    const items = [
      item({ state: 'failed' }),
      item({ id: 'apps/after', state: 'held', reason: 'it waits for apps/web, which has failed' }),
    ];
    const { page } = await open({
      stages: [],
      clusters: Array.from({ length: 100 }, (_, n) => ({ cluster: `c${n + 100}`, items })),
    });
    expect(await page.locator('.concerns li > div:first-of-type').allInnerTexts()).toEqual([
      'apps/web on c100, c101, c102, c103 and 96 more',
    ]);
  });

  test('it works by keyboard', async () => {
    const { page } = await open();
    const focused = () => page.evaluate(() => document.activeElement?.getAttribute('href'));

    await page.keyboard.press('/');
    await page.keyboard.type('prod-eu-0');
    await soon(() => clustersOn(page)).toHaveLength(9);
    for (let tabs = 0; tabs < 12 && !(await page.locator('table :focus').count()); tabs++)
      await page.keyboard.press('Tab');
    for (const key of ['ArrowDown', 'ArrowRight', 'ArrowRight']) await page.keyboard.press(key);
    const link = await focused();
    await page.keyboard.press('Enter');
    await soon(() => page.getByRole('dialog').getByRole('heading').first().textContent()).toBe(
      'dns/external-dns on prod-eu-01',
    );
    await page.keyboard.press('Escape');
    await soon(async () => new URL(page.url()).hash).toBe('#q=prod-eu-0');
    expect(await focused()).toBe(link);
    expect(await page.locator('table a[tabindex="0"]').count()).toBe(1);
  });

  test('a key or a link that comes before the first paint is not lost', async () => {
    const { page } = await open();
    await page.addInitScript('requestAnimationFrame = setTimeout = () => 0');

    await page.reload();
    await page.keyboard.type('/prod-eu-0');
    expect(await page.getByRole('searchbox').inputValue()).toBe('prod-eu-0');

    await page.reload();
    await page.evaluate("location.hash = '#q=prod-eu-04'");
    await soon(() => clustersOn(page)).toEqual(['prod-eu-04']);
  });

  test('it fits a phone, and is dark in the dark', async () => {
    const { page } = await open({}, { viewport: { width: 360, height: 700 }, colorScheme: 'dark' });
    const overflow = (selector: string) =>
      page.locator(selector).evaluate((one) => one.scrollWidth - one.clientWidth);

    expect([await overflow('html'), await overflow('.matrix')]).toEqual([0, 0]);
    expect(await page.locator('body').evaluate((body) => getComputedStyle(body).backgroundColor)).toBe(
      'rgb(13, 17, 23)',
    );
    await page.locator('.concerns').getByRole('link', { name: 'prod-eu-04' }).click();
    await page.getByRole('dialog').waitFor();
    expect(await overflow('dialog')).toBe(0);
  });

  test('where scripts do not run, it has the status as text', async () => {
    const { page } = await open({}, { javaScriptEnabled: false });
    expect(await page.locator('pre').innerText()).toMatch(/prod-eu-04 +shop\/cache +blocked/);
  });
});

describe('from a hub', () => {
  async function open(store: MemoryStore, fragment = '') {
    const server = await serveStore(store);
    onTestFinished(() => server.close().catch(() => undefined));
    const opened = await newPage();
    await signIn(opened.page, server.url + fragment, TOKEN);
    return { ...opened, server };
  }

  test('signing in keeps the filters, a wrong token is refused, and signing out ends the session', async () => {
    const store = new MemoryStore();
    await storeFleet(store, { 'eu-1': [item()], 'us-1': [item()] });
    const { page, server, requests } = await open(store, '/#q=tier%3Dus');
    expect(await clustersOn(page)).toEqual(['us-1']);
    expect(await page.evaluate(() => document.cookie)).toBe('');
    expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: 'Lax' }]);

    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByLabel('Status token').fill('wrong');
    await page.keyboard.press('Enter');
    expect(await page.getByRole('alert').textContent()).toContain('not the status token');
    expect(await page.context().cookies()).toEqual([]);
    expect(await page.content()).not.toMatch(/acme|us-1/);
    expect(requests.filter((url) => url.includes(TOKEN) || !url.startsWith(server.url))).toEqual([]);
  });

  test('it says when the hub has stopped, goes on when that is back, and says when it is signed out', async () => {
    const store = new MemoryStore();
    await storeFleet(store, { one: [item({ chart: 'web 1.0.0' })] });
    const { page, server } = await open(store);
    const port = Number(new URL(server.url).port);

    await server.close();
    expect(await page.getByRole('alert').textContent()).toMatch(
      /^The hub does not answer, so this shows the fleet as of .* UTC/,
    );
    expect(await page.locator('td').textContent()).toBe('1.0.0');

    await storePass(store, 'one', [item({ chart: 'web 2.0.0' })]);
    onTestFinished((await serveStore(store, { port })).close);
    await soon(() => page.locator('td').textContent()).toBe('2.0.0');
    expect(await page.getByRole('alert').count()).toBe(0);

    await page.context().clearCookies();
    await page.getByRole('alert').getByRole('button', { name: 'Sign in' }).click();
    await page.getByLabel('Status token').waitFor();
  });

  test('an empty fleet says what to do, and a hub that has read nothing says so', async () => {
    const store = new MemoryStore();
    const { page } = await open(store);
    expect(await page.locator('main').innerText()).toContain('The hub has not read the repository yet');
    await storeFleet(store, {});
    await soon(() => page.locator('main').innerText()).toBe(
      'The fleet has no clusters yet. Add a Cluster under clusters/, and push.',
    );
  });

  test('names, reasons and commit messages stay text', async () => {
    const HOSTILE =
      '"><img src=x onerror=alert(1)></script><script>document.title="owned"</script><!-- <a href="https://evil.example">x</a>';
    const store = new MemoryStore();
    const stages = [
      { name: HOSTILE, clusters: 1, passed: 0, frozen: [HOSTILE], state: 'halted', reason: HOSTILE } as const,
    ];
    await storeFleet(
      store,
      { one: [] },
      { name: HOSTILE, stages, heads: [{ commit: COMMIT, subject: HOSTILE, pushed: 0 }] },
    );
    const failure = {
      id: `a/${HOSTILE}`,
      state: 'failed',
      chart: HOSTILE,
      reason: `${HOSTILE}\u202e`,
    } as const;
    const history = [{ ...failure, at: '2026-03-02T10:00:00Z', commit: COMMIT, details: [HOSTILE] }];
    await storePass(store, 'one', [{ ...failure, profile: HOSTILE, drift: [drift({ object: HOSTILE })] }], {
      history,
    });
    const mailboxes = [
      {
        receiver: 'slack ops',
        incidents: [],
        outbox: [],
        failure: { tries: 1, retryAt: 0, reason: HOSTILE },
      },
    ];
    await noticeRecord(store).update(() => ({ version: 1, surveyed: 0, mailboxes }));
    const { page, errors } = await open(store);
    errors.length = 0;

    expect(await page.locator('.banner').textContent()).toBe(
      `Notifications to slack ops are not getting through: ${HOSTILE}`,
    );
    await page.locator('td a').click();
    await soon(() => page.locator('.history .commit').textContent()).toBe(`3f9c2ab ${HOSTILE}`);
    expect(await page.getByRole('dialog').innerText()).toContain(
      `Drift\n${HOSTILE}: changed at spec.replicas`,
    );
    expect(await page.locator('body').innerText()).not.toContain('\u202e');
    expect([
      await page.locator('img, a:not([href^="#"])').count(),
      await page.locator('script').count(),
      errors,
    ]).toEqual([0, 2, []]);
    expect(await page.title()).toBe(`${HOSTILE} · Fermata`);
  });
});
