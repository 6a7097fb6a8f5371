import { readFile } from 'node:fs/promises';
import { micromark } from 'micromark';
import { gfm, gfmHtml } from 'micromark-extension-gfm';
import { statusFile } from '../../src/page/status-file.ts';
import { launchBrowser } from './browser.ts';
import { HEAD, OLDER, SAMPLE_STAGES, sampleStatus } from './sample-status.ts';

// Draws the README's pictures from the product's own output, for invented fleets.

const COMMENT_STYLE = `
body { margin: 16px; padding: 4px 18px 14px; border: 1px solid #d1d9e0; border-radius: 6px; color: #1f2328; font: 14px/1.5 sans-serif; }
code { padding: 2px 5px; border-radius: 5px; background: #eff1f3; font-size: 12px; }
pre { padding: 12px; border-radius: 6px; background: #f6f8fa; white-space: pre-wrap; }
pre code { padding: 0; background: none; }
table { margin: 14px 0; border-collapse: collapse; }
th, td { padding: 5px 12px; border: 1px solid #d1d9e0; text-align: left; }
details { margin: 8px 0; }`;

const browser = await launchBrowser();
const status = await browser.newPage({ viewport: { width: 1400, height: 800 } });
const heads = [
  { commit: HEAD, subject: 'Give the cache more room' },
  { commit: OLDER, subject: 'Upgrade the ingress' },
];
await status.setContent(
  statusFile(
    { fleet: 'acme', clusters: sampleStatus(), stages: SAMPLE_STAGES, heads },
    '2026-03-02T10:00:00Z',
  ),
);
await status.screenshot({ path: 'docs/pictures/status.png' });

const markdown = await readFile('test/report/golden/plan-100.md', 'utf8');
const html = micromark(markdown, {
  allowDangerousHtml: true,
  extensions: [gfm()],
  htmlExtensions: [gfmHtml()],
});
const plan = await browser.newPage({ viewport: { width: 900, height: 100 } });
await plan.setContent(`<!doctype html><meta charset="utf-8"><style>${COMMENT_STYLE}</style>${html}`);
await plan.locator('summary', { hasText: 'ingress/ingress' }).first().click();
await plan.screenshot({ path: 'docs/pictures/plan.png', fullPage: true });
await browser.close();
