import { readFileSync } from 'node:fs';
import { join } from 'node:path';

import { expect, it } from 'vitest';

import { LEDGER_FORMAT } from '../../src/pass/state/ledger-format.ts';
import { openRecord } from '../../src/versioned.ts';

const OLD = JSON.parse(readFileSync(join(import.meta.dirname, 'fixtures/ledger.v1.json'), 'utf8'));
const migrated = (changes: object) => openRecord(LEDGER_FORMAT, () => JSON.stringify({ ...OLD, ...changes }));

const trying = (more: object) => ({
  hash: undefined,
  attempt: { hash: 'new', tries: 0, recreated: false, ...more },
});
const running = (action: string, more: object = {}) => trying({ running: { action, revision: 8 }, ...more });
const underway = { revision: 8, good: 7, progress: { phase: 'apply' } };

it.each<[string, object, object]>([
  ['ready', {}, { state: { type: 'deployed', revision: 7 }, isTakeoverPending: undefined }],
  ['never written', { owned: false, hash: undefined }, { state: { type: 'new' } }],
  ['resumed by a person', { hash: undefined }, { state: { type: 'outdated', revision: 7, good: 7 } }],
  ['interrupted', trying({}), { state: { type: 'outdated', hash: 'new' } }],
  [
    'failed',
    trying({ tries: 2, failure: 'x' }),
    { state: { type: 'failed', rollbackDue: false, attempt: { tries: 2, failure: 'x' } } },
  ],
  [
    'due for a rollback',
    trying({ tries: 1, rollbackDue: true }),
    { state: { type: 'failed', rollbackDue: true } },
  ],
  [
    'pending',
    running('upgrade'),
    { state: { type: 'deploying', action: 'upgrade', ...underway, attempt: { hash: 'new' } } },
  ],
  ['rolling back', running('rollback', { tries: 1 }), { state: { type: 'rolling-back', ...underway } }],
  ['half uninstalled', running('uninstall'), { state: { type: 'uninstalling', ...underway } }],
  ['half taken over', { ...trying({}), applied: undefined }, { isTakeoverPending: true }],
])('a release that format 1 has as %s', (_, fields, expected) => {
  const { releases } = migrated({ releases: { 'shop/shop': { ...OLD.releases['shop/shop'], ...fields } } });
  expect(releases['shop/shop']).toMatchObject(expected);
});

it.each<[string, object, object]>([
  ['waiting', { applied: undefined }, { type: 'applying', since: Date.parse('2026-03-02T09:00:00Z') }],
  ['not applied', { applied: undefined, written: undefined }, { type: 'unapplied' }],
])('config that format 1 has as %s', (_, fields, state) => {
  const { configs } = migrated({ configs: { c: { ...OLD.configs['config:config/shop@shop'], ...fields } } });
  expect(configs.c.state).toEqual(state);
});

it('a leftover that was to stay, and half adopted, stays so', () => {
  const leftover = { ...OLD.leftovers['Service/shop/cache'], deletable: false, adopted: true };
  expect(
    migrated({ leftovers: { 'Service/shop/cache': leftover } }).leftovers['Service/shop/cache'],
  ).toMatchObject({ isKept: true, allowDelete: [], adopted: true, taken: true });
});
