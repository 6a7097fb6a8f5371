import { describe, expect, it } from 'vitest';

import type { Ledger } from '../../src/decide/ledger.ts';
import { begun, config, converged, release, type Items } from './samples.ts';

const web = (fields = {}) => release('apps/web', { config: ['config:web'], ...fields });
const [settings, db] = [config('web'), release('apps/db')];
const BASE = [settings, web(), db];

const suspensions = ({ releases }: Ledger) =>
  Object.entries(releases).flatMap(([id, { suspension }]) => (suspension ? `${id} by ${suspension.by}` : []));

describe('which releases are suspended', () => {
  it.each<[string, Items, string[]]>([
    ['nothing changed', BASE, []],
    ['a release changed', [settings, web({ content: 'second' }), db], ['apps/web by pass']],
    ['its config changed', [config('web', { content: 'second' }), web(), db], ['apps/web by pass']],
    ['config that it does not use is added', [...BASE, config('other')], []],
    ['it passes to another profile', [settings, web({ profile: 'green' }), db], []],
    ['only its policy changed', [settings, web({ timeout: '9m' }), db], []],
    ['a release is added', [...BASE, release('apps/new')], ['apps/new by pass']],
    [
      'it changed under suspend: true',
      [settings, web({ content: 'second', suspend: true }), db],
      ['apps/web by git'],
    ],
  ])('%s', (_, items, expected) => {
    expect(suspensions(begun(converged(BASE), items))).toEqual(expected);
  });

  it('suspend: true is taken out again', () => {
    const suspended = begun(converged(BASE), [settings, web({ suspend: true }), db]);
    expect(suspensions(begun(suspended, BASE))).toEqual([]);
  });

  it('a second pass over the same commit does not restart the wait', () => {
    const changed = [config('web', { content: 'second' }), web(), db];
    const first = begun(converged(BASE), changed, 'earlier');
    expect(begun(first, changed, 'later')).toEqual(first);
  });
});

describe('what is marked for removal, and the installs that it waits for', () => {
  const [old, next, third] = ['apps/old', 'apps/next', 'apps/third'].map((id) => release(id));

  it.each<[string, Items[], Record<string, string[]>]>([
    ['a release passes to another profile', [[release('apps/old', { profile: 'green' })]], {}],
    ['a release leaves git', [[]], { 'apps/old': [] }],
    ['it comes back', [[], [old]], {}],
    ['another arrives in the same commit', [[next]], { 'apps/old': ['apps/next'] }],
    [
      'that one is still not installed a commit later',
      [[next], [next, third]],
      { 'apps/old': ['apps/next'] },
    ],
    ['another arrived a commit earlier', [[old, next], [next]], { 'apps/old': [] }],
    [
      'its replacement is replaced before it ran',
      [[next], [third]],
      { 'apps/old': ['apps/third'], 'apps/next': ['apps/third'] },
    ],
  ])('%s', (_, commits, expected) => {
    const { releases } = commits.reduce((ledger, items) => begun(ledger, items), converged([old]));
    const removed = Object.entries(releases).flatMap(([id, { removal }]) =>
      removal ? [[id, removal.awaits]] : [],
    );
    expect(Object.fromEntries(removed)).toEqual(expected);
  });

  it('its replacement has been installed', () => {
    const ledger = begun(converged([old]), [next]);
    ledger.releases['apps/next'].applied = ledger.releases['apps/next'].definition;
    expect(begun(ledger, [next]).releases['apps/old'].removal?.awaits).toEqual([]);
  });
});

it('remembers what a release needed before, until it has converged', () => {
  const { releases } = begun(converged(BASE), [config('new'), web({ config: ['config:new'] })]);
  expect(releases['apps/web'].needs).toEqual(['config:new', 'config:web']);
});

it('leaves the ledger that it is given as it was', () => {
  const ledger = converged(BASE);
  begun(ledger, [web({ content: 'second', config: [] })]);
  expect(ledger).toEqual(converged(BASE));
});
