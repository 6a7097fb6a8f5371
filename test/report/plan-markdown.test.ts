import { expect, test } from 'vitest';
import { groupPlans, withNotice, type ClusterPlan, type ItemChange } from '../../src/plan/plan.ts';
import { planMarkdown } from '../../src/report/plan-markdown.ts';
import { planLines } from '../../src/report/plan-text.ts';
import { painter } from '../../src/report/terminal.ts';
import { planBetween } from '../preview/planning.ts';
import { busyFleet } from '../preview/sample-fleet.ts';
import { asGitHub, HOSTILE } from './as-github.ts';

const HEADING = { commit: 'a'.repeat(40), base: 'b'.repeat(40), live: false, problems: [] };
const many = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));

test.each([1, 3, 100])('the comment for %i clusters', { timeout: 120_000 }, async (size) => {
  const { before, after } = busyFleet(size);
  const { plan } = await planBetween(before, after);
  const text = planMarkdown(plan);
  await expect(`${text}\n`).toMatchFileSnapshot(`golden/plan-${size}.md`);
  if (size === 3)
    await expect(`${planLines(plan, painter(false)).join('\n')}\n`).toMatchFileSnapshot('golden/plan-3.txt');

  const [changed, all, ...rest] = (/: (.*)/.exec(text)?.[1].match(/\d+/g) ?? []).map(Number);
  expect([all, rest.reduce((sum, part) => sum + part, changed)]).toEqual([size, size]);
  const aboveTheFold = text.slice(0, text.indexOf('<details>'));
  for (const warning of [': uninstall', 'recreates StatefulSet', ...(size === 100 ? ['not planned: '] : [])])
    expect(aboveTheFold).toContain(warning);
});

/** `variants` is how many different diffs a release has across the thousand clusters. */
function hugePlan(releases: number, objects: number, fields: number, variants = 1, warnings = 0) {
  const changes = many(variants, (variant) =>
    many(releases, (release): ItemChange => ({
      id: `apps/app-${release}`,
      action: 'upgrade',
      summary: '1.0.0 → 2.0.0',
      notes: [],
      warnings:
        release < warnings
          ? [{ level: 'danger', text: `recreates Deployment/${'é'.repeat(60)}${variant}` }]
          : [],
      objects: many(objects, (object) => ({
        key: `ConfigMap/apps/map-${object}`,
        change: 'changed',
        fields: many(fields, (field) => ({
          path: `data.f${field}`,
          before: '日'.repeat(100),
          after: `v${variant}`,
        })),
      })),
    })),
  );
  const uninstall: ItemChange = {
    id: 'apps/aaa',
    action: 'uninstall',
    summary: 'uninstall db 1.0.0',
    notes: [],
    objects: [],
    warnings: [{ level: 'danger', text: 'uninstall' }],
  };
  const clusters = many(1000, (n): ClusterPlan => ({
    cluster: `c${n}`,
    notices: [],
    changes: [uninstall, ...changes[n % variants]],
  }));
  return withNotice(groupPlans(HEADING, clusters), 'It conflicts with main.');
}

test.each([
  ['all of it fits', hugePlan.bind(null, 2, 3, 3), 2, undefined],
  ['fields go first', hugePlan.bind(null, 1, 10, 100), 1, 'the fields and values marked …'],
  ['then outliers', hugePlan.bind(null, 2, 10, 10, 1000), 2, '1998 diffs, the fields and values marked …'],
  ['then whole diffs', hugePlan.bind(null, 150, 20, 5), 40, '110 diffs, the fields and values marked …'],
  ['warnings go last', hugePlan.bind(null, 300, 1, 1, 5, 300), 0, '1401 warnings, 241 rows, 1500 diffs'],
])('1,000 clusters fit one comment: %s', (_, make, folds, dropped) => {
  const text = planMarkdown(make());
  expect(Buffer.byteLength(text)).toBeLessThan(65_000);
  expect(text).toMatch(/^### Plan for aaaaaaa: 1000 of 1000 clusters change\n\n> It conflicts with main.\n/);
  expect(text).toContain('`apps/aaa` on 1000 clusters: uninstall');
  expect(/Left out to fit: (.*)\. For all of it, run `fermata plan --base b+`/.exec(text)?.[1]).toBe(dropped);
  const { tags } = asGitHub(text);
  expect(['details', '/details'].map((name) => tags.filter((tag) => tag === name).length)).toEqual([
    folds,
    folds,
  ]);
});

test('text from the repository stays text, wherever it is shown', () => {
  const saying = (text: string) => {
    const change: ItemChange = {
      id: text,
      action: 'upgrade',
      summary: text,
      notes: [text],
      warnings: [{ level: 'stop', text }],
      objects: [
        {
          key: `ConfigMap/apps/${text}`,
          change: 'changed',
          note: text,
          fields: [{ path: text, before: text, after: `${text}!` }],
        },
      ],
    };
    const problems = [{ file: text, line: 1, field: text, message: text, fix: text, clusters: ['three'] }];
    const clusters = [
      { cluster: 'one', notices: [text], changes: [change] },
      { cluster: 'two', notPlanned: text },
    ];
    return asGitHub(planMarkdown(withNotice(groupPlans({ ...HEADING, problems }, clusters), text)));
  };
  for (const text of [HOSTILE, ...HOSTILE.split(/(?<=\S) (?=[<[@\n])/)]) {
    expect(saying(text).tags).toEqual(saying('plain').tags);
    expect(saying(text).linkable).not.toMatch(/@\w|(?<!&)#\d|GH-\d/);
  }
});
