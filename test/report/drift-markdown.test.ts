import { expect, test } from 'vitest';
import { driftMarkdown } from '../../src/report/drift-markdown.ts';
import { drift } from '../hub/results.ts';
import { asGitHub, HOSTILE } from './as-github.ts';

test('the issue groups the same drift across clusters, and lists what is unknown', async () => {
  const text = driftMarkdown({
    clusters: 40,
    drifted: [
      {
        cluster: 'prod-1',
        id: 'cache/redis',
        drift: drift({ object: 'Service/cache/redis', type: 'missing', fields: [] }),
      },
      ...['prod-1', 'prod-2', 'prod-3'].map((cluster) => ({ cluster, id: 'apps/web', drift: drift() })),
    ],
    stale: [{ cluster: 'edge-1', since: Date.UTC(2026, 0, 2, 3, 4) }],
    unchecked: [{ cluster: 'lab-1', why: 'its last pass failed' }],
  });
  await expect(`${text}\n`).toMatchFileSnapshot('golden/drift.md');
});

const saying = (text: string, length = 1) =>
  driftMarkdown({
    clusters: length,
    stale: [],
    unchecked: [],
    drifted: Array.from({ length }, (_, n) => ({
      cluster: `c${n}`,
      id: text,
      drift: drift({ object: `${n}${text}` }),
    })),
  });

test("an agent's text stays text", () => {
  expect(asGitHub(saying(HOSTILE)).tags).toEqual(asGitHub(saying('plain')).tags);
  expect(asGitHub(saying(HOSTILE)).linkable).not.toMatch(/@\w/);
});

test('different drift on 1,000 clusters fits one issue', () => {
  const text = saying('@'.repeat(20_000), 1000);
  expect(Buffer.byteLength(text)).toBeLessThan(65_000);
  expect(text).toMatch(/^### Drift on 1000 of 1000 clusters\n[^]*Left out to fit: 988 rows/);
});
