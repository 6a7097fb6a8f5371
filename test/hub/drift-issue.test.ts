import { expect, test } from 'vitest';
import { USER } from '../forges/github/fake-github.ts';
import { createReportingHub, version } from './reporting-hub.ts';
import { drift, DRIFTED, item, UNREACHABLE } from './results.ts';

async function driftingHub(...names: string[]) {
  const hub = await createReportingHub(names);
  return {
    ...hub,
    async swept(results: Parameters<typeof hub.ended>[0]) {
      await hub.sweep();
      await hub.ended(results);
    },
    issueWrites: () => hub.github.writes().filter((line) => line.includes('/issues')),
  };
}

test('one issue is opened, edited only when its text changes, closed when clean, and opened again', async () => {
  const { swept, github, issueWrites } = await driftingHub('one', 'two');
  const others = [
    github.addIssue('mallory', { title: 'Drift', body: '<!-- fermata:drift -->' }),
    github.addIssue(USER, { title: 'Other', body: 'words' }),
  ];
  const untouched = structuredClone(others);
  await swept({ one: { items: [item({ action: 'repair', drift: [drift({ repaired: true })] })] }, two: {} });
  expect(issueWrites()).toEqual([]);

  await swept({ one: DRIFTED, two: {} });
  await swept({ one: DRIFTED, two: {} });
  const [, , issue] = github.issues;
  expect(issue).toMatchObject({
    title: 'Drift in the fleet acme',
    state: 'open',
    body: expect.stringContaining('Drift on 1 of 2 clusters'),
  });
  expect(issueWrites()).toHaveLength(1);

  await swept({ one: DRIFTED, two: DRIFTED });
  expect(issue.body).toContain('| one, two |');
  await swept({ one: {}, two: {} });
  expect(issue).toMatchObject({
    state: 'closed',
    body: '<!-- fermata:drift -->\n### No drift found on 2 clusters',
  });
  await swept({ one: {}, two: DRIFTED });
  expect([github.issues.length, issue.state, issueWrites().length]).toEqual([3, 'open', 4]);
  expect(others).toEqual(untouched);
});

test('unknown is never clean', async () => {
  const { swept, sweep, rollOut, github, store } = await driftingHub('one', 'two');
  const expectOpen = (text: string) =>
    expect(github.issues).toMatchObject([{ state: 'open', body: expect.stringContaining(text) }]);
  await swept({
    one: {
      items: [
        item({ state: 'drifted', drift: [drift({ type: 'unknown', fields: [], detail: 'forbidden' })] }),
      ],
    },
    two: {},
  });
  expectOpen('Deployment/apps/web: unknown; forbidden');
  await swept({ one: UNREACHABLE, two: {} });
  expectOpen('Deployment/apps/web: unknown; forbidden');
  await swept({ one: {}, two: UNREACHABLE });
  expectOpen('**two**: its last pass failed');
  store.items.clear();
  await sweep();
  expectOpen('**one, two**: not swept yet');
  await rollOut({ 'clusters/bad.yaml': '{' });
  expectOpen("the branch's head is invalid");
});

test('a slow cluster does not hold up the drift of the others', async () => {
  const { rollOut, swept, github } = await driftingHub('slow', 'two');
  await rollOut(version('new'));
  await swept({ two: DRIFTED });
  expect(github.issues).toMatchObject([
    { body: expect.stringContaining('Drift on 1 of 2 clusters, 1 not checked') },
  ]);
});

test('a stale agent opens the issue, and its next report closes it', async () => {
  const { swept, sweep, ended, silence, github, issueWrites } = await driftingHub('edge');
  await swept({ edge: {} });
  await silence('edge');
  await sweep();
  await sweep();
  expect(github.issues[0].body).toContain(
    '**edge**: stale, its agent has been silent since 2020-01-02 03:04 UTC',
  );
  await ended({ edge: {} });
  expect([github.issues[0].state, issueWrites().length]).toEqual(['closed', 2]);
});

test('a repository with issues turned off still gets its statuses', async () => {
  const { swept, github, logs } = await driftingHub('one');
  github.interfere = (line) =>
    line.includes('/issues') ? Response.json({ message: 'Issues are disabled' }, { status: 410 }) : undefined;
  await swept({ one: DRIFTED });
  expect(github.statuses.at(-1).state).toBe('success');
  expect(logs).toContainEqual(expect.stringContaining('410 Issues are disabled. Turn the feature on'));
});
