import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';

import { describe, expect, it } from 'vitest';

import { packBundle, unpackBundle } from '../../src/agent/bundles.ts';
import { HISTORY_FORMAT } from '../../src/decide/cluster-history.ts';
import { CAPABILITIES_FORMAT, CLUSTER_FORMAT } from '../../src/hub/cluster-record.ts';
import { FLEET_FORMAT } from '../../src/hub/fleet-record.ts';
import { PLAN_FORMAT } from '../../src/hub/plan/plan-record.ts';
import { PUBLICATION_FORMAT } from '../../src/hub/pull/publication.ts';
import { REPORT_RECORD_FORMAT } from '../../src/hub/report/report-record.ts';
import { ROLLOUT_FORMAT } from '../../src/hub/stages/rollout-record.ts';
import { decodeLedger } from '../../src/pass/state/ledger-store.ts';
import { SUSPENSIONS_FORMAT } from '../../src/pass/state/suspensions.ts';
import { openRecord, type Format } from '../../src/versioned.ts';

// The other fixtures are composed to have every field. These are the bytes that a real hub and its passes left: see capture.ts.

const FOLDER = join(import.meta.dirname, 'fixtures/captured');
const FORMATS: Record<string, Format<any>> = {
  capabilities: CAPABILITIES_FORMAT,
  fleet: FLEET_FORMAT,
  history: HISTORY_FORMAT,
  index: PUBLICATION_FORMAT,
  plans: PLAN_FORMAT,
  report: REPORT_RECORD_FORMAT,
  result: CLUSTER_FORMAT,
  rollout: ROLLOUT_FORMAT,
};
const unpacked = (bytes: Uint8Array) => gunzipSync(bytes).toString();

describe.each(readdirSync(FOLDER))('what was stored in %s', (file) => {
  const { store, cluster } = JSON.parse(readFileSync(join(FOLDER, file), 'utf8'));

  it.each(Object.keys(store))("the store's %s opens whole", (key) => {
    const bytes = Buffer.from(store[key], 'base64');
    const [kind = ''] = /^(bundles|plans)|\w+(?=\.json$)/.exec(key) ?? [];
    if (kind === 'bundles') expect(unpacked(packBundle(unpackBundle(bytes)))).toBe(unpacked(bytes));
    else
      expect(openRecord(FORMATS[kind], () => bytes.toString())).toMatchObject(JSON.parse(bytes.toString()));
  });

  it('the ledger has each release at its revision, and each config object', () => {
    const stored = JSON.parse(unpacked(Buffer.from(cluster['ledger-example'], 'base64')));
    const ledger = decodeLedger({
      metadata: { name: 'ledger' },
      data: { ledger: cluster['ledger-example'] },
    } as any);
    const statesOf = (releases: Record<string, any>) =>
      Object.entries(releases).map(([id, { state, revision = state.revision, hash = state.hash }]) => [
        id,
        revision,
        hash,
      ]);
    expect(statesOf(ledger.releases)).toContainEqual(['shop/shop', expect.any(Number), expect.any(String)]);
    expect([statesOf(ledger.releases), ledger.objects, ledger.commit]).toEqual([
      statesOf(stored.releases),
      stored.objects,
      stored.commit,
    ]);
  });

  it('the suspension stands', () => {
    const { suspended } = openRecord(SUSPENSIONS_FORMAT, () => cluster['suspensions-example']);
    expect(suspended['shop/shop']).toMatchObject({ reason: 'incident 412' });
  });
});
