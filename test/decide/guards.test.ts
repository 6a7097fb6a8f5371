import { expect, it } from 'vitest';

import { judgeRemovals } from '../../src/decide/guards.ts';
import type { ReleaseEntry } from '../../src/decide/ledger.ts';
import { begun, config, converged, historyOf, release, setOf, type Items } from './samples.ts';

interface Removal {
  before: Items;
  after?: Items;
  approved?: string[];
  allowAll?: boolean;
  /** What the ledger and Helm say of `apps/a`. */
  entry?: Partial<ReleaseEntry>;
  revisions?: string[];
}

/** With `maxUninstalls: 1`. */
function judge({ before, after = [], approved = [], allowAll = false, entry, revisions }: Removal) {
  const ledger = begun(converged(before), after);
  if (entry) Object.assign(ledger.releases['apps/a'], entry);
  const histories = new Map(before.map(({ id }) => [id, historyOf('deployed')]));
  if (revisions) histories.set('apps/a', historyOf(...revisions));
  const set = setOf(after, { maxUninstalls: 1, approvedUninstalls: approved });
  return [...judgeRemovals({ ledger, set, histories, allowAll }).values()];
}

const [a, b] = [release('apps/a'), release('apps/b')];
const blocked = release('apps/a', { onRemove: 'block' });
const uninstalling = { type: 'uninstalling', revision: 1, progress: { phase: 'apply', since: 0 } } as const;

const remove = { type: 'remove', approved: false };
const approved = { type: 'remove', approved: true };
const forget = { type: 'forget' };
const refuse = (why: string, name: string) => ({
  type: 'refuse',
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
