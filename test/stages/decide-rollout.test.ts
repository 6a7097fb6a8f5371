import { describe, expect, test } from 'vitest';
import { decideRollout } from '../../src/decide/rollout/decide-rollout.ts';
import { judgePromotion } from '../../src/decide/rollout/promotion.ts';
import type { CommitFacts, Member, StageInput, Standing } from '../../src/decide/rollout/types.ts';
import type { LoggedSet } from '../../src/decide/set-log.ts';

// Commits are letters, and a later letter is a later commit. Each has a set of its own name, unless `sets` says otherwise.

const [HOUR, NOW] = [3_600_000, 1000 * 3_600_000];
const set = (commit: string, more: Partial<LoggedSet>): LoggedSet => ({
  contents: commit,
  commit,
  state: 'converged',
  left: NOW,
  ...more,
});
const passed = (commit: string, more = {}) => set(commit, { since: NOW - HOUR, soaked: HOUR, ...more });
const soaking = (commit: string, more = {}) => set(commit, { since: NOW - 1, soaked: 0, ...more });
const failed = (commit: string) => set(commit, { state: 'failed', reason: 'shop/api has failed' });
const changing = (commit: string, more = {}) => set(commit, { state: 'changing', ...more });
const [UNKNOWN, DOWN] = (['unknown', 'unreachable'] as const).map((type): Standing => ({
  type,
  reason: type,
}));

type Clusters = Record<string, LoggedSet[] | Standing | 'frozen'>;
const stage = (name: string, clusters: Clusters, rules: Partial<StageInput> = {}): StageInput => ({
  name,
  soak: 0,
  batch: Object.keys(clusters).length,
  maxFailures: 0,
  manual: false,
  members: Object.entries(clusters).map(([name, known]): Member => ({
    name,
    isMovable: true,
    isFrozen: known === 'frozen',
    standing: known === 'frozen' ? UNKNOWN : Array.isArray(known) ? { type: 'known', sets: known } : known,
  })),
  ...rules,
});
const canary = (clusters: Clusters, rules = {}) => stage('canary', clusters, { soak: HOUR, ...rules });
const prod = (clusters: Clusters = { p: [passed('a')] }, rules = {}) => stage('prod', clusters, rules);

interface Git {
  head: string;
  /** By `CLUSTER@COMMIT`, or by commit. */
  sets?: Record<string, string | undefined>;
  lacks?: string;
  /** A commit of a branch that was merged. */
  side?: string;
  /** The commits that do not list the one release. */
  without?: string;
  newRules?: boolean;
}
const facts = ({ head, sets = {}, lacks, without = '', side, newRules }: Git): CommitFacts => ({
  head,
  newestFirst: [...'dcba'].filter((commit) => commit <= head),
  async setOf(cluster, commit) {
    const key = [`${cluster}@${commit}`, commit].find((one) => one in sets);
    const contents = key ? sets[key] : commit;
    return (
      contents && {
        contents,
        ids: without.includes(commit) ? [] : ['shop/db'],
        lacksCluster: lacks === `${cluster}@${commit}`,
      }
    );
  },
  definitionOf: async (_, commit, id) => (id === 'shop/changed' ? commit : 'same'),
  descends: async (commit, ancestor) => commit > ancestor && commit !== side,
  timeOf: async (commit) => NOW - 10 + 'abcd'.indexOf(commit),
  hasRulesOfHead: async () => !newRules,
});

/** Each cluster's commit, with an arrow if it is sent there. */
async function targets(git: Git, stages: StageInput[]) {
  const rollout = await decideRollout(stages, facts(git), NOW);
  return [...rollout.targets]
    .map(([name, { commit = '-', isChange }]) => `${name}${isChange ? '→' : ' '}${commit}`)
    .join(', ');
}
const cases = (rows: [string, Git, StageInput[], string][]) =>
  test.each(rows)('%s', async (_, git, stages, expected) =>
    expect(await targets(git, stages)).toBe(expected),
  );
const [b, c] = [{ head: 'b' }, { head: 'c' }];

// prettier-ignore
describe('what reaches the next stage', () => cases([
  ['a new commit goes to the canary alone', b, [canary({ k: [passed('a')] }), prod()], 'k→b, p a'],
  ['not while it soaks', b, [canary({ k: [soaking('b'), passed('a')] }), prod()], 'k b, p a'],
  ['nor when the time is up, before a look at health', b, [canary({ k: [soaking('b', { since: 1 }), passed('a')] }), prod()], 'k b, p a'],
  ['once it has passed', b, [canary({ k: [passed('b')] }), prod()], 'k b, p→b'],
  ['a commit that leaves the canary alone needs no soak', { head: 'b', sets: { 'k@b': 'a' } }, [canary({ k: [passed('a')] }), prod()], 'k b, p→b'],
  ['nor does it carry a failed one past the canary', { head: 'c', sets: { 'k@c': 'b' } }, [canary({ k: [failed('b'), passed('a')] }), prod()], 'k c, p a'],
  ['an earlier commit that passed goes on beside a failure', c, [canary({ k: [failed('c'), passed('b')] }), prod()], 'k c, p→b'],
  ['every earlier stage counts', b, [canary({ k: [failed('b')] }), stage('middle', { m: [passed('b')] }), prod()], 'k b, m b, p a'],
  ['what is not known holds', b, [canary({ k: [passed('b')], u: UNKNOWN }, { maxFailures: 5 }), prod()], 'k b, u -, p a'],
  ['an unreachable cluster halts', b, [canary({ k: [passed('b')], u: DOWN }), prod()], 'k b, u -, p a'],
  ['unless maxFailures allows it', b, [canary({ k: [passed('b')], u: DOWN }, { maxFailures: 1 }), prod()], 'k b, u -, p→b'],
  ['which never lets through what no cluster has passed', b, [canary({ k: [failed('b')] }, { maxFailures: 1 }), prod()], 'k b, p a'],
  ['it also allows a cluster that missed the commit', c, [canary({ k: [soaking('c'), passed('b')], u: [soaking('c'), passed('a')] }, { maxFailures: 1 }), prod()], 'k c, u c, p→b'],
  ['which otherwise holds', c, [canary({ k: [soaking('c'), passed('b')], u: [soaking('c'), passed('a')] }), prod()], 'k c, u c, p a'],
  ['a commit that is invalid for a canary', { head: 'b', sets: { 'k@b': undefined } }, [canary({ k: [passed('a')] }), prod()], 'k a, p a'],
  ['a frozen cluster is passed over', b, [canary({ k: [passed('b')], f: 'frozen' }), prod()], 'k b, f -, p→b'],
  ['a stage of frozen clusters holds', b, [canary({ f: 'frozen' }), prod()], 'f -, p a'],
  ['so does an empty one', b, [canary({}), prod()], 'p a'],
  ['a changed release that is set aside holds', b, [canary({ k: [passed('b', { setAside: ['shop/changed'] })] }), prod()], 'k b, p a'],
  ['another does not', b, [canary({ k: [passed('b', { setAside: ['shop/other'] })] }), prod()], 'k b, p→b'],
  ['a canary that joined later need not pass an older commit', { head: 'c', lacks: 'n@b' }, [canary({ k: [soaking('c'), passed('b')], n: [soaking('c')] }), prod()], 'k c, n c, p→b'],
  ['a cluster never goes back to an older commit that has passed', b, [canary({ k: [failed('b'), passed('a')] }), prod({ p: [passed('b')] })], 'k b, p b'],
  ['nor to one that removes what the head has brought back', { head: 'c', without: 'b' }, [canary({ k: [soaking('c'), passed('b')] }), prod()], 'k c, p a'],
  ['what the head adds is no obstacle', { head: 'c', without: 'ab' }, [canary({ k: [soaking('c'), passed('b')] }), prod()], 'k c, p→b'],
  ['nor to a merged branch that lacks its commit', { head: 'c', side: 'b' }, [canary({ k: [failed('c'), passed('b')] }), prod()], 'k c, p a'],
  ['nor from a commit that a force push dropped', c, [canary({ k: [failed('c'), passed('b')] }), prod({ p: [passed('z', { began: NOW })] })], 'k c, p z'],
  ['unless to one that was made since', c, [canary({ k: [failed('c'), passed('b')] }), prod({ p: [passed('z', { began: 1 })] })], 'k c, p→b'],
  ['a new cluster starts at the commit of its stage', b, [canary({ k: [failed('b'), passed('a')] }), prod({ n: [] })], 'k b, n→a'],
  ['or where its neighbours are', b, [canary({ k: DOWN }), prod({ p: [passed('a')], n: [] })], 'k -, p a, n→a'],
]));

const again = { head: 'd', sets: { d: 'b' } };
// prettier-ignore
describe('a set that a cluster has failed and left', () => cases([
  ['is tried again when a later commit brings it back', again, [canary({ k: [passed('c'), failed('b')] }), prod({ p: [passed('c')] })], 'k→d, p c'],
  ['also by a cluster that has never had it', again, [canary({ k: [passed('c'), failed('b')], l: [passed('c')] })], 'k→d, l→d'],
  ['within the batch', again, [prod({ p: [passed('c'), failed('b')], q: [passed('c'), failed('b')] }, { batch: 1 })], 'p→d, q c'],
  ['and after a force push', again, [canary({ k: [passed('z', { began: 1 }), failed('b')] })], 'k→d'],
  ['but not from a clone that is behind', b, [canary({ k: [passed('z', { began: NOW }), failed('b')] })], 'k z'],
  ['nor while another cluster fails it now', again, [canary({ k: [passed('c'), failed('b')], l: [failed('b')] })], 'k c, l d'],
]));

const cutShort = (since: number) => ({ before: { commit: 'b', since, hasCutShort: true } });
// prettier-ignore
describe('when a stage takes a newer commit', () => cases([
  ['not during a soak', c, [canary({ k: [soaking('b'), passed('a')] }), prod()], 'k b, p a'],
  ['after it, and the next stage gets the soaked one', c, [canary({ k: [passed('b')] }), prod()], 'k→c, p→b'],
  ['at once after a failure', c, [canary({ k: [failed('b')], l: [soaking('b')] }), prod()], 'k→c, l→c, p a'],
  ['also after one that maxFailures allows', c, [canary({ k: [failed('b')], l: [soaking('b')] }, { maxFailures: 1 }), prod()], 'k→c, l→c, p a'],
  ['but not for a cluster that always fails', c, [canary({ k: [failed('b'), failed('a')], l: [soaking('b')] }, { maxFailures: 1 }), prod()], 'k b, l b, p a'],
  ['at once if the rules change', { head: 'c', newRules: true }, [canary({ k: [soaking('b')] }), prod()], 'k→c, p a'],
  ['at once while a cluster waits', c, [canary({ k: [changing('b')] }), prod()], 'k→c, p a'],
  ['but not twice in a row', c, [canary({ k: [changing('b')] }, cutShort(NOW - 1)), prod()], 'k b, p a'],
  ['unless the wait is long', c, [canary({ k: [changing('b')] }, cutShort(NOW - HOUR)), prod()], 'k→c, p a'],
  ['not between two batches', c, [canary({ k: [passed('b')], l: [passed('a')] }, { batch: 1 }), prod()], 'k b, l→b, p a'],
]));

const back = { head: 'c', sets: { c: 'a' } };
const reverted = (more: object) => [
  canary({ k: [failed('c')] }),
  prod({ p: [passed('b'), passed('a', more)] }),
];
// prettier-ignore
describe('reverts', () => cases([
  ['wait for no soak, batch or stage', back, [canary({ k: [soaking('b'), passed('a')] }), prod({ p: [passed('b'), passed('a')], q: [passed('b'), passed('a')] }, { batch: 1, manual: true })], 'k→c, p→c, q→c'],
  ['go to a set that was left within seven days', { head: 'c', sets: { 'p@c': 'a' } }, reverted({ left: NOW - 167 * HOUR }), 'k c, p→c'],
  ['and no older one', { head: 'c', sets: { 'p@c': 'a' } }, reverted({ left: NOW - 169 * HOUR }), 'k c, p b'],
  ['nor one that never converged', { head: 'c', sets: { 'p@c': 'a' } }, reverted({ soaked: undefined }), 'k c, p b'],
  ['nor the fourth last', { head: 'c', sets: { 'p@c': 'a' } }, [canary({ k: [failed('c')] }), prod({ p: [...'bxyza'].map((commit) => passed(commit)) })], 'k c, p b'],
  ['reach an agent that fell silent', back, [prod({ p: { type: 'unreachable', sets: [changing('b'), passed('a')] } })], 'p→c'],
  ['spare the clusters that never got the commit', back, [canary({ k: [passed('b')] }), prod(undefined, { manual: true, promoted: 'b' })], 'k→c, p c'],
]));

const manual = (promoted?: string, clusters?: Clusters) => prod(clusters, { manual: true, promoted });
const tested = canary({ k: [passed('c'), passed('b'), passed('a')] });
// prettier-ignore
describe('a manual stage', () => cases([
  ['stays with nothing promoted', c, [tested, manual()], 'k c, p a'],
  ['goes to what is promoted, and no further', c, [tested, manual('b')], 'k c, p→b'],
  ['not if that has not passed', c, [canary({ k: [passed('c'), failed('b')] }), manual('b')], 'k c, p a'],
  ['nor if it is not in the branch', c, [tested, manual('z')], 'k c, p a'],
  ['goes back when an older commit is promoted', c, [tested, manual('a', { p: [passed('c'), passed('a')] })], 'k c, p→a'],
  ['and does not take the head for a revert then', c, [tested, manual('a', { p: [passed('a'), passed('c')] })], 'k c, p a'],
  ['keeps a revert', c, [tested, manual('b', { p: [passed('c', { isAhead: true }), passed('b')] })], 'k c, p c'],
]));

const three = (p: LoggedSet[] | Standing, rules = {}) => [
  prod({ p, q: [passed('a')], r: [passed('a')] }, { batch: 2, ...rules }),
];
// prettier-ignore
describe('batches', () => cases([
  ['fill up', b, three([passed('a')]), 'p→b, q→b, r a'],
  ['count a cluster that is changing', b, three([changing('b')]), 'p b, q→b, r a'],
  ['do not count one that soaks', b, three([soaking('b')], { soak: HOUR }), 'p b, q→b, r→b'],
  ['stop past maxFailures', b, three([failed('b')]), 'p b, q a, r a'],
  ['go on within it', b, three([failed('b')], { maxFailures: 1 }), 'p b, q→b, r→b'],
  ['stop for an unreachable cluster', b, three(DOWN), 'p -, q a, r a'],
  ['which does not stop a stage with no batch', b, three(DOWN, { batch: 3 }), 'p -, q→b, r→b'],
  ['wait until every cluster is known', b, three(UNKNOWN), 'p -, q a, r a'],
  ['give a fix first to the cluster that failed', c, [prod({ p: [passed('a')], z: [failed('b')] }, { batch: 1 })], 'p a, z→c'],
  ['whatever else has failed', { head: 'c', sets: { 'p@c': 'b' } }, [prod({ p: [failed('b')], q: [failed('b')], r: [passed('a')] }, { batch: 1 })], 'p c, q→c, r a'],
]));

test('a stage for which the head is invalid is halted, not up to date', async () => {
  const git = facts({ head: 'b', sets: { 'p@b': undefined } });
  const { stages } = await decideRollout([canary({ k: [passed('b')] }), prod()], git, NOW);
  expect(stages[1]).toMatchObject({ state: 'halted', reason: 'p: the commit is invalid for it' });
});

test('a stage whose clusters have all failed is halted, whatever maxFailures says', async () => {
  const { stages } = await decideRollout(
    [canary({ k: [failed('b')] }, { maxFailures: 1 }), prod()],
    facts(b),
    NOW,
  );
  expect(stages[0]).toMatchObject({ state: 'halted', reason: 'k: shop/api has failed' });
});

test('a decision names the end of the first soak, and asks for a look where one has ended', async () => {
  const clusters = {
    k: [soaking('b')],
    l: [soaking('b', { since: NOW - 5 })],
    m: [soaking('b', { since: 1 })],
  };
  const { wakeAt, targets, stages } = await decideRollout([canary(clusters), prod()], facts(b), NOW);

  expect(wakeAt).toBe(NOW - 5 + HOUR);
  expect([...targets].flatMap(([name, { needsLook }]) => (needsLook ? name : []))).toEqual(['m']);
  expect(stages).toMatchObject([
    { state: 'soaking', commit: 'b', clusters: 3, passed: 0, until: new Date(NOW - 1 + HOUR).toISOString() },
    { state: 'waiting', commit: 'a', passed: 1, reason: 'stage canary has yet to pass b' },
  ]);
});

test.each<[string, Clusters, string]>([
  ['has passed', { k: [passed('b')] }, 'passed'],
  ['passed, and was followed by a failure', { k: [failed('c'), passed('b')] }, 'passed'],
  ['is still soaking', { k: [soaking('b')] }, 'not-passed'],
  ['was never run', { k: [passed('c')] }, 'not-passed'],
  ['failed, whatever is unknown', { k: [failed('b')], u: UNKNOWN }, 'not-passed'],
  ['may have passed on a cluster that is out of reach', { k: [passed('b')], u: DOWN }, 'unknown'],
])('the promotion of a commit that %s', async (_, clusters, type) => {
  expect(await judgePromotion([canary(clusters), manual()], 'b', facts(c))).toMatchObject({ type });
});
