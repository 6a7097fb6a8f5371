import { expect, it } from 'vitest';

import { liveRevisions } from '../../src/decide/history.ts';
import { historyOf } from './samples.ts';

it.each<[string, string[], number[]]>([
  ['it was never installed', [], []],
  ['it was upgraded', ['superseded', 'deployed'], [2]],
  ['its first install failed twice', ['failed', 'failed'], [1, 2]],
  [
    'an upgrade failed, and the next was killed',
    ['superseded', 'deployed', 'failed', 'pending-upgrade'],
    [2, 3, 4],
  ],
  ['a failed upgrade was rolled back', ['superseded', 'failed', 'deployed'], [3]],
  ['no revision is deployed any more', ['superseded', 'superseded', 'failed'], [2, 3]],
  ['its first revision is half uninstalled', ['uninstalling'], [1]],
  ['it was uninstalled, keeping its history', ['superseded', 'uninstalled'], []],
])('the revisions that may have live objects when %s', (_, revisions, numbers) => {
  expect(liveRevisions(historyOf(...revisions)).map(({ number }) => number)).toEqual(numbers);
});
