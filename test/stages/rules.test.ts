import { describe, expect, test } from 'vitest';
import { contentsOf } from '../../src/fleet/desired-set.ts';
import { loadFleet, type Fleet } from '../../src/fleet/load-fleet.ts';
import { describeProblem } from '../../src/fleet/problem.ts';
import { resolveCluster } from '../../src/fleet/resolve/resolve-cluster.ts';
import { resolveEarlier } from '../../src/fleet/resolve/resolve-earlier.ts';
import { stagesOf } from '../../src/fleet/stages.ts';
import { withPromoted } from '../../src/fleet/write-promoted.ts';
import { planMarkdown } from '../../src/report/plan-markdown.ts';
import { folderOf } from '../charts/harness.ts';
import { fermata } from '../cli/run-in-process.ts';
import { memoryTree } from '../fleet/harness.ts';
import { planBetween } from '../preview/planning.ts';
import {
  clusterFile,
  fleetFile,
  profileFile,
  release,
  smallFleet,
  type Files,
} from '../preview/sample-fleet.ts';

const of = (env: string, rules: object = {}) => ({
  name: env,
  clusterSelector: { matchLabels: { env } },
  ...rules,
});
const staged = (stages: object[], ...releases: object[]): Files => ({
  ...smallFleet(...releases),
  ...clusterFile('lab', {}, { env: 'canary' }),
  ...fleetFile({ rollout: { stages } }),
});
const fleetOf = async (files: Files) => ((await loadFleet(memoryTree(files))) as { fleet: Fleet }).fleet;

test.each([
  [undefined, 10],
  [3, 3],
  ['25%', 2],
  ['1%', 1],
  ['100%', 10],
])(
  'a batch of %s is %i of ten clusters, and the first stage that selects a cluster has it',
  async (batch, size) => {
    const more = Array.from({ length: 9 }, (_, n) => clusterFile(`c${n}`, {}, { env: 'canary' }));
    const fleet = await fleetOf(
      Object.assign(staged([of('canary', { batch }), { ...of('canary'), name: 'again' }]), ...more),
    );
    expect(stagesOf(fleet).map(({ name, clusters, batch }) => [name, clusters.length, batch])).toEqual([
      ['canary', 10, size],
      ['again', 0, 0],
      ['others', 1, 1],
    ]);
  },
);

test.each([
  [[of('a', { batch: 0 })], 'batch: is not a number of clusters'],
  [[of('a', { batch: '150%' })], 'batch: is not a number of clusters'],
  [[of('a', { soak: 30 })], 'soak: is not a duration'],
  [[of('a', { promoted: 'a'.repeat(40) })], 'promoted: counts only in a manual stage'],
  [[of('a', { manual: true, promoted: 'main' })], "promoted: is not a commit's hash"],
  [[of('a'), of('a')], 'stages[1].name: is the name of an earlier stage'],
  [[of('others')], 'name: is the name for the clusters that no stage selects'],
  [[{ name: 'a' }], 'clusterSelector: is missing'],
])('the stages %j are refused', async (stages, message) => {
  const reading: any = await loadFleet(memoryTree(staged(stages)));
  expect(reading.problems.map(describeProblem)).toEqual([expect.stringContaining(message)]);
});

test('validate warns of a stage that selects nothing', async () => {
  const { code, stdout } = await fermata(['validate', '--repo', await folderOf(staged([of('canry')]))]);
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/^fermata.yaml:\d+: warning: stage canry selects no cluster, and so holds/),
  ]);
});

test('an earlier commit takes from the head only what waits for no stage', async () => {
  const web = (more: object) => release('web', { values: { zone: '${cluster.vars.zone}' }, ...more });
  const earlier = await fleetOf({ ...smallFleet(web({})), ...clusterFile('one', { vars: { zone: 'old' } }) });
  const fleet = await fleetOf({
    ...smallFleet(web({ suspend: true, timeout: '1s' }), release('new')),
    ...fleetFile({
      maxUninstalls: 9,
      approvedUninstalls: ['a/b'],
      registries: [{ url: 'oci://example.com' }],
    }),
    ...clusterFile('one', {
      vars: { zone: 'new' },
      connection: { secret: 's' },
      suspend: true,
      engine: 'flux',
    }),
    ...clusterFile('two', { vars: { zone: 'joined' } }),
  });
  const [one, two]: any[] = await Promise.all(
    fleet.clusters.map(async (cluster) => {
      const { desired }: any = await resolveCluster(fleet, cluster);
      const { set, content } = ((await resolveEarlier(earlier, { fleet, cluster, set: desired.set })) as any)
        .desired;
      return { ...set, ...(await content.release(set.releases[0])).values };
    }),
  );

  expect(one).toMatchObject({
    connection: { secret: 's' },
    suspend: true,
    maxUninstalls: 9,
    approvedUninstalls: ['a/b'],
    registries: [{}],
  });
  expect(one).toMatchObject({
    engine: 'helm',
    zone: 'old',
    releases: [{ policy: { suspend: true, timeout: '5m' } }],
  });
  expect(two).toMatchObject({ zone: 'joined', releases: [{ name: 'web' }] });
  expect(contentsOf(one)).toBe(
    contentsOf(((await resolveCluster(earlier, earlier.clusters[0])) as any).desired.set),
  );
});

test('a plan lists the changes stage by stage, and tells of a promotion', async () => {
  const at = (value: string, promoted: string) => ({
    ...staged(
      [of('canary', { soak: '30m' }), { name: 'prod', clusterSelector: {}, manual: true, promoted }],
      release('app', { values: { value } }),
    ),
    ...profileFile('lab', {
      clusterSelector: { matchLabels: { env: 'canary' } },
      releases: [release('zoo', { values: { value } })],
    }),
  });
  const { plan } = await planBetween(at('old', 'aaaaaaa'), at('new', 'bbbbbbb'), { rendering: undefined });

  expect(planMarkdown(plan).match(/^\| .*/gm)).toEqual([
    '| Stage | Release | Change | Clusters |',
    '| - | - | - | - |',
    '| canary (soak 30m) | `apps/app` | upgrade: values | 1: lab |',
    '| canary (soak 30m) | `apps/zoo` | upgrade: values | 1: lab |',
    '| prod (manual) | `apps/app` | upgrade: values | 1: one |',
  ]);
  expect(plan.notices[0].text).toMatch(/^Stage prod is promoted from aaaaaaa to bbbbbbb/);
});

describe('promoted is written, and no other byte changes', () => {
  const HASH = '3f9c2ab'.padEnd(40, '0');
  const file = (stage: string) =>
    `# ours\napiVersion: fermata/v1\nkind: Fleet\nmetadata: {name: acme}\nspec:\n  rollout:\n    stages:\n    # last\n    - ${stage}`;
  const BLOCK = 'name: edge\n      clusterSelector: {}\n      manual: yes';
  const saved: [string, (text: string) => Buffer][] = [
    ['plain', (text) => Buffer.from(text)],
    ['with a byte order mark and CRLF', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`)],
    ['with CR alone', (text) => Buffer.from(text.replaceAll('\n', '\r'))],
    ['as UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le')],
    ['as big-endian UTF-16', (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
  ];

  test.each([
    [`${BLOCK} # why\n      soak: 1h\n`, `${BLOCK} # why\n      promoted: ${HASH}\n      soak: 1h\n`],
    [BLOCK, `${BLOCK}\n      promoted: ${HASH}`],
    [`${BLOCK}\n      promoted: 'abcdef0'  # old\n`, `${BLOCK}\n      promoted: ${HASH}  # old\n`],
    [`${BLOCK}\n      promoted:  # none yet\n`, `${BLOCK}\n      promoted: ${HASH}  # none yet\n`],
    [
      '{name: edge, manual: true, clusterSelector: {}} # é\n',
      `{name: edge, manual: true, promoted: ${HASH}, clusterSelector: {}} # é\n`,
    ],
    [
      '{"name": "edge", "clusterSelector": {}, "manual": true}\n',
      `{"name": "edge", "clusterSelector": {}, "manual": true, "promoted": "${HASH}"}\n`,
    ],
  ])('in %j', (before, after) => {
    for (const [how, save] of saved)
      expect(withPromoted(save(file(before)), 0, HASH), how).toEqual(save(file(after)));
  });

  test('unless another stage would get it too', () => {
    const shared = file('&a {name: one, clusterSelector: {}, manual: true}\n    - {<<: *a, name: two}\n');
    expect(() => withPromoted(Buffer.from(shared), 0, HASH)).toThrow(`Add promoted: ${HASH} to it by hand`);
    expect(withPromoted(Buffer.from(shared), 1, HASH).toString()).toContain(`name: two, promoted: ${HASH}}`);
  });
});
