import { randomBytes, randomUUID } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';

import { noteInventory } from '../../src/decide/intents.ts';
import { lackOfRoom } from '../../src/decide/ledger-room.ts';
import { toJson } from '../../src/json.ts';
import { begun, config, converged, listerAt } from './samples.ts';

const ID = 'config:all';
const lister = {
  ...listerAt('3f9c2ab'.padEnd(40, '5')),
  originOf: () => ({ file: 'config/all/settings.yaml' }),
};
const wantedOf = (size: number, name = (n: number) => `settings-${n}`): any[] =>
  Array.from({ length: size }, (_, n) => ({
    key: `ConfigMap/team-${n % 50}/${name(n)}`,
    object: { metadata: {} },
  }));
const created = (wanted: any[]) =>
  wanted.map((one) => ({ ...one, live: { metadata: { uid: randomUUID() } } }));
const kibOf = (ledger: object) => gzipSync(toJson(ledger)).length / 1024;

it('has room for 50,000 config objects, also once they exist and all have left git', () => {
  const [ledger, wanted] = [converged([config('all')]), wantedOf(50_000)];
  expect(lackOfRoom(ledger, ID, wanted, lister)).toEqual([]);

  noteInventory(ledger, ID, created(wanted), lister);
  const upTo = { commit: '81d04e6'.padEnd(40, '7'), time: 2 };
  const last = {
    commit: lister.head.commit,
    origin: lister.originOf(),
    onRemove: 'uninstall',
    allowDelete: [],
  };
  const trace: any = {
    descent: 'yes',
    mayBeOlder: false,
    upTo,
    last,
    droppedIn: upTo.commit,
    cause: { type: 'stated' },
  };
  for (const object of Object.values(ledger.objects))
    Object.assign(object, { dropped: true, listed: { ...object.listed, trace } });
  expect(kibOf(ledger)).toBeLessThan(1024);
});

it('refuses fewer objects if their names are long and random, and states the limit', () => {
  const wanted = wantedOf(8000, () => randomBytes(120).toString('hex'));
  expect(lackOfRoom(converged([config('all')]), ID, wanted, lister)).toEqual([
    expect.stringMatching(/8000 new objects .* its limit is 896 KiB\. Move objects into a chart/),
  ]);
});

it('lets a ledger that format 1 filled go on, in less room than before', () => {
  const [ledger, wanted] = [converged([config('all')]), wantedOf(41_000)];
  for (const { key } of wanted) ledger.objects[key] = { entry: ID, uid: randomUUID() };
  expect(kibOf(ledger)).toBeGreaterThan(960);

  const next = begun(ledger, [config('all')]);
  noteInventory(next, ID, wanted, lister);
  expect(kibOf(next)).toBeLessThan(768);
});
