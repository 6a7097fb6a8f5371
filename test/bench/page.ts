import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { FolderStore } from '../../src/hosts/local/folder-store.ts';
import { largeFleet, serveStore, storeFleet, TOKEN } from '../page/stored-fleet.ts';
import { launchBrowser } from '../report/browser.ts';
import { inSeconds, Samples, type Part } from './measure.ts';

const SIZES = [100, 1000];
const RELEASES = 50;
const WORK = {
  cold: ['first load after a start', 12],
  load: ['load', 3],
  filter: ['a search over all clusters', 3],
  metrics: ['metrics', 12],
} as const;

/** Until the frame after the next, by when the browser has laid out and painted. */
const painted = (page: Page) =>
  page.evaluate('new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))');

export const fleetPage: Part = async ({ rounds }) => {
  const [directory, browser] = await Promise.all([
    mkdtemp(join(tmpdir(), 'fermata-bench-')),
    launchBrowser(),
  ]);
  const extraHTTPHeaders = { authorization: `Bearer ${TOKEN}` };
  const samples = new Samples();
  try {
    const stores = SIZES.map((size) => new FolderStore(join(directory, String(size))));
    for (const [index, size] of SIZES.entries()) await storeFleet(stores[index], largeFleet(size, RELEASES));
    // The first round only warms the browser and this process.
    for (let round = 0; round <= rounds; round++) {
      for (const [index, size] of SIZES.entries()) {
        const { url, close } = await serveStore(stores[index]);
        const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, extraHTTPHeaders });
        const time = async (name: keyof typeof WORK, work: () => Promise<unknown>, shown: string) => {
          const began = performance.now();
          await work();
          await painted(page);
          const seconds = (performance.now() - began) / 1000;
          const found = await page.locator('output').textContent();
          if (!found?.startsWith(shown)) throw new Error(`The page shows ${found}, and not ${shown}.`);
          if (round > 0) samples.add(`${name} ${size}`, { seconds, megabytes: NaN });
        };
        const all = `${size.toLocaleString('en')} of`;
        await time('cold', () => page.goto(url), all);
        await time('load', () => page.reload(), all);
        await time(
          'metrics',
          async () => (await fetch(`${url}/metrics`, { headers: extraHTTPHeaders })).text(),
          all,
        );
        await time('filter', () => page.getByLabel('Search').fill('tier=e platform'), `${size / 2} of`);
        await Promise.all([page.close(), close()]);
      }
    }
  } finally {
    await Promise.all([browser.close(), rm(directory, { recursive: true, force: true })]);
  }
  return Object.entries(WORK).map(([name, [work, most]]) => {
    const [small, large] = SIZES.map((size) => samples.seconds(`${name} ${size}`));
    return {
      work: `Fleet page, 1,000 clusters of ${RELEASES} releases: ${work}`,
      measured: `${(large / small).toFixed(1)} times the time for 100: ${inSeconds(large)}`,
      target: `${most} or less`,
      holds: large / small <= most,
    };
  });
};
