import { describe, expect, it } from 'vitest';

import type { ReleaseEntry } from '../../src/decide/ledger.ts';
import { begun, config, converged, historyOf, judged, NOW, release, setOf, type Items } from './samples.ts';

interface Removal {
  before: Items;
  after?: Items;
  approved?: string[];
  allowAll?: boolean;
  /** What the ledger and Helm say of `apps/a`. */
  entry?: Partial<ReleaseEntry> | ((entry: ReleaseEntry) => object);
  revisions?: string[] | any;
  /** The kinds of the objects of `config:c`, all of which git has dropped. */
  objects?: string[];
  /** What git shows of every removal, and of single ones. */
  trace?: object;
  traces?: Record<string, object>;
  /** What the Fleet changes after a first pass has judged. The second pass's verdicts are then given. */
  then?: object;
}

/** With `maxUninstalls: 1`, `maxPrunes: 2` and `maxFleetUninstalls: 5`. */
function judge({
  before,
  after = [],
  approved = [],
  entry,
  revisions,
  objects = ['ConfigMap'],
  then,
  ...more
}: Removal) {
  const ledger = begun(converged(before), after);
  const first = ledger.releases['apps/a'];
  if (entry) Object.assign(first, typeof entry === 'function' ? entry(first) : entry);
  const { listed } = ledger.configs['config:c'] ?? {};
  for (const [n, kind] of listed ? objects.entries() : [])
    ledger.objects[`${kind}/apps/o${n}`] = { entry: 'config:c', listed: { ...listed } };
  const histories = new Map(before.map(({ id }) => [id, historyOf('deployed')]));
  if (revisions)
    histories.set('apps/a', typeof revisions[0] === 'object' ? revisions : historyOf(...revisions));
  const set = setOf(after, {
    maxUninstalls: 1,
    maxPrunes: 2,
    maxFleetUninstalls: 5,
    approvedUninstalls: approved,
  });
  if (then) judged(ledger, set, histories, more);
  return [...judged(ledger, { ...set, ...then }, histories, more)]
    .sort(([x], [y]) => Number(x < 'a') - Number(y < 'a') || x.localeCompare(y))
    .map(([, removal]) => removal);
}

const [a, b] = [release('apps/a'), release('apps/b')];
const blocked = release('apps/a', { onRemove: 'block' });
const uninstalling = { type: 'uninstalling', revision: 1, progress: { phase: 'apply', since: 0 } } as const;

const remove = { type: 'remove', approved: false };
const approved = { type: 'remove', approved: true };
const forget = expect.objectContaining({ type: 'let-go' });
const refuse = (why: string, name: string) =>
  expect.objectContaining({
    type: 'hold',
    reason: expect.stringMatching(`${why}.*add ${name} to approvedUninstalls`),
  });
const tooMany = (name: string) => refuse('lose 2 releases', name);

it.each<[string, Removal, object[]]>([
  ['every release is still in git', { before: [a, b], after: [a, b] }, []],
  ['as many leave as may', { before: [a] }, [remove]],
  ['a suspended one leaves', { before: [a], entry: { suspension: { by: 'git' } } }, [remove]],
  ['one too many leaves', { before: [a, b] }, [tooMany('apps/a'), tooMany('apps/b')]],
  [
    'config leaves with too many',
    { before: [a, b, config('c')] },
    [tooMany('apps/a'), tooMany('apps/b'), tooMany('c')],
  ],
  ['one of too many is approved', { before: [a, b], approved: ['apps/a'] }, [approved, remove]],
  [
    'one of too many is approved later',
    { before: [a, b], then: { approvedUninstalls: ['apps/a'] } },
    [approved, remove],
  ],
  [
    'one of too many is to be kept',
    { before: [release('apps/a', { onRemove: 'keep' }), b] },
    [forget, remove],
  ],
  ['one of too many is gone already', { before: [a, b], revisions: [] }, [approved, remove]],
  ['--allow-uninstalls is given', { before: [blocked, b], allowAll: true }, [approved, approved]],
  ['it has onRemove: block', { before: [blocked] }, [refuse('onRemove: block', 'apps/a')]],
  [
    'a blocked one is replaced',
    { before: [blocked], after: [release('apps/b', { replaces: ['apps/a'] })] },
    [approved],
  ],
  ['its uninstall was interrupted', { before: [blocked], entry: { state: uninstalling } }, [approved]],
  [
    'Fermata never wrote it, whatever is allowed',
    { before: [a], entry: { state: { type: 'new' } }, allowAll: true },
    [forget],
  ],
  [
    'it is to be kept, whatever is allowed',
    { before: [release('apps/a', { onRemove: 'keep' })], allowAll: true },
    [forget],
  ],
  ['config has onRemove: keep', { before: [config('c', { onRemove: 'keep' })], allowAll: true }, [forget]],
  [
    'config has onRemove: block',
    { before: [config('c', { onRemove: 'block' })] },
    [refuse('onRemove: block', 'c')],
  ],
  [
    'blocked config is approved by its path',
    { before: [config('c', { onRemove: 'block' })], approved: ['c'] },
    [approved],
  ],
])('%s', (_, removal, verdicts) => {
  expect(judge(removal)).toEqual(verdicts);
});

const check = (_: string, removal: Removal, verdicts: object[]) => expect(judge(removal)).toEqual(verdicts);
const table = (rows: [string, Removal, object[]][]) => it.each(rows);
const c = config('c');

describe('an implied removal', () => {
  const implied = (more?: object) => ({
    cause: { type: 'implied', why: 'a label' },
    droppedIn: 'abcdef12',
    ...more,
  });
  const three = ['ConfigMap', 'ConfigMap', 'Secret'];
  const overFleet = (name: string) =>
    refuse('since commit abcdef1, a label; .* 6 releases.*maxFleetUninstalls is 5', name);
  const tooManyPrunes = refuse('a label; .* 3 config objects.*maxPrunes is 2', 'c');

  table([
    [
      'of as many releases as the fleet may lose',
      { before: [a], trace: implied({ fleet: { 'apps/a': 5 } }) },
      [remove],
    ],
    [
      'of one more, on other clusters',
      { before: [a], trace: implied({ fleet: { 'apps/a': 1, 'apps/z': 5 } }) },
      [overFleet('apps/a')],
    ],
    [
      'of which the others are approved',
      { before: [a], approved: ['apps/z'], trace: implied({ fleet: { 'apps/a': 1, 'apps/z': 5 } }) },
      [remove],
    ],
    [
      'holds the config that goes with it',
      { before: [a, c], trace: implied({ fleet: { 'apps/a': 6 } }) },
      [overFleet('apps/a'), overFleet('c')],
    ],
    [
      'holds no stated one beside it',
      { before: [a, b], traces: { 'apps/a': implied({ fleet: { 'apps/a': 6 } }) } },
      [overFleet('apps/a'), remove],
    ],
    ['that cannot be counted, in a small fleet', { before: [a], trace: implied({ clusters: 5 }) }, [remove]],
    [
      'that cannot be counted, in a larger one',
      { before: [a], trace: implied({ clusters: 6 }) },
      [refuse('fetch-depth: 0', 'apps/a')],
    ],
    [
      'of as many objects as may go',
      { before: [c], objects: three.slice(1), trace: implied() },
      [remove, remove],
    ],
    ['of one more', { before: [c], objects: three, trace: implied() }, three.map(() => tooManyPrunes)],
    [
      'of one more, which is kept anyway',
      { before: [c], objects: ['ConfigMap', 'ConfigMap', 'PersistentVolumeClaim'], trace: implied() },
      [remove, remove, remove],
    ],
    [
      'of more, approved by their path',
      { before: [c], objects: three, approved: ['c'], trace: implied() },
      three.map(() => approved),
    ],
    [
      'is what an object has whose cause is not told',
      { before: [c], after: [c], objects: three, trace: { cause: undefined } },
      three.map(() => refuse('maxPrunes', 'c')),
    ],
    [
      'of too many objects holds the releases that the same commit drops',
      { before: [a, c], objects: three, trace: implied({ clusters: 1 }) },
      [refuse('maxPrunes is 2', 'apps/a'), ...three.map(() => tooManyPrunes)],
    ],
    [
      'of too many objects holds no release that another commit drops',
      {
        before: [a, c],
        objects: three,
        trace: implied(),
        traces: { 'apps/a': { droppedIn: 'other', clusters: 1 } },
      },
      [remove, ...three.map(() => tooManyPrunes)],
    ],
    [
      'that is held stays so when another is approved',
      { before: [a, b, c], trace: implied({ clusters: 1 }), then: { approvedUninstalls: ['apps/a'] } },
      [approved, refuse('was to lose 2 releases', 'apps/b'), refuse('was to lose 2 releases', 'c')],
    ],
    [
      'that the fleet count holds stays so when another is approved',
      {
        before: [a],
        trace: implied({ fleet: { 'apps/a': 1, 'apps/z': 5 } }),
        then: { approvedUninstalls: ['apps/z'] },
      },
      [refuse('fleet was to lose 6 releases', 'apps/a')],
    ],
    [
      'of config goes on once the releases are all approved',
      {
        before: [a, b, c],
        trace: implied({ clusters: 1 }),
        then: { approvedUninstalls: ['apps/a', 'apps/b'] },
      },
      [approved, approved, remove],
    ],
    [
      'that is held goes on when the limit is raised',
      { before: [a, b], trace: implied({ clusters: 1 }), then: { maxUninstalls: 2 } },
      [remove, remove],
    ],
    ['is not what a stated one is, however many', { before: [c], objects: three }, [remove, remove, remove]],
  ])('%s', check);
});

describe('a removal', () => {
  const blank = { cause: { type: 'blank', why: 'p.yaml is blank' } };
  const [older, diverged, shallow] = [
    { descent: 'no', mayBeOlder: true },
    { descent: 'no', mayBeOlder: false },
    { descent: 'unknown', mayBeOlder: false },
  ];
  const last = (onRemove: string) => ({ last: { onRemove, allowDelete: [] } });
  const trial = (days: number, definition?: string) => (entry: ReleaseEntry) => ({
    takeover: { at: NOW - days * 86_400_000, definition: definition ?? entry.definition },
  });
  const record = (more: object) => [{ ...historyOf('deployed')[0], ...more }];

  table([
    [
      'by a blank file',
      { before: [a, c], trace: blank },
      [refuse('p.yaml is blank', 'apps/a'), refuse('p.yaml is blank', 'c')],
    ],
    ['by a blank file, approved', { before: [a], trace: blank, approved: ['apps/a'] }, [approved]],
    [
      'by an older commit',
      { before: [a, c], trace: older },
      [refuse('older than commit c1', 'apps/a'), refuse('older', 'c')],
    ],
    [
      'by an older commit that approves it',
      { before: [a], trace: older, approved: ['apps/a'] },
      [refuse('older', 'apps/a')],
    ],
    ['by an older commit, with the flag', { before: [a], trace: older, allowAll: true }, [approved]],
    ['by a commit of another line', { before: [a], trace: diverged }, [refuse('does not descend', 'apps/a')]],
    ['by such a commit that approves it', { before: [a], trace: diverged, approved: ['apps/a'] }, [approved]],
    ['with too little history', { before: [a], trace: shallow }, [refuse('fetch-depth: 0', 'apps/a')]],
    [
      'with no verdict, even if approved',
      { before: [a], trace: { doubt: 'no verdict' }, approved: ['apps/a'] },
      [{ type: 'hold', reason: 'no verdict' }],
    ],
    [
      'after a keep that no pass saw',
      { before: [a, c], trace: last('keep'), allowAll: true },
      [forget, forget],
    ],
    [
      'after a block that no pass saw',
      { before: [a], trace: last('block') },
      [refuse('onRemove: block', 'apps/a')],
    ],
    ['after a block was lifted unseen', { before: [blocked], trace: last('uninstall') }, [remove]],
    ['six days after a takeover', { before: [a], entry: trial(6) }, [forget]],
    ['eight days after it', { before: [a], entry: trial(8) }, [remove]],
    ['after a takeover and a change', { before: [a], entry: trial(1, 'another') }, [remove]],
    ['after a takeover, approved', { before: [a], entry: trial(1), approved: ['apps/a'] }, [approved]],
    [
      'of what was let go',
      { before: [a], revisions: record({ labels: { 'fermata/let-go': 'acme' } }), allowAll: true },
      [forget],
    ],
    [
      'of what another fleet let go',
      { before: [a], revisions: record({ labels: { 'fermata/let-go': 'other' } }) },
      [remove],
    ],
    ['of what someone installed anew', { before: [a], revisions: record({ fleet: undefined }) }, [forget]],
  ])('%s', check);
});
