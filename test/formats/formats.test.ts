import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';

import { describe, expect, it, onTestFinished, vi } from 'vitest';

import { BUNDLE_FORMAT, packBundle, unpackBundle } from '../../src/agent/bundles.ts';
import { INDEX_FORMAT, REPORT_FORMAT } from '../../src/agent/protocol.ts';
import { HISTORY_FORMAT } from '../../src/decide/cluster-history.ts';
import { CAPABILITIES_FORMAT, CLUSTER_FORMAT } from '../../src/hub/cluster-record.ts';
import { FLEET_FORMAT } from '../../src/hub/fleet-record.ts';
import { JOB_FORMAT } from '../../src/hub/jobs.ts';
import { PLAN_FORMAT } from '../../src/hub/plan/plan-record.ts';
import { PUBLICATION_FORMAT } from '../../src/hub/pull/publication.ts';
import { REPORT_RECORD_FORMAT } from '../../src/hub/report/report-record.ts';
import { WAKE_FORMAT } from '../../src/hub/alarm-clock.ts';
import { ROLLOUT_FORMAT } from '../../src/hub/stages/rollout-record.ts';
import { fromJson, toJson } from '../../src/json.ts';
import { NOTICES_FORMAT } from '../../src/notify/memory.ts';
import { decodeLedger } from '../../src/pass/state/ledger-store.ts';
import { LEDGER_FORMAT } from '../../src/pass/state/ledger-format.ts';
import { SUSPENSIONS_FORMAT } from '../../src/pass/state/suspensions.ts';
import { openRecord, type Format } from '../../src/versioned.ts';

// Clusters, stores and queues hold records like these fixtures, so a fixture is never edited or made again.
// A field that is added later must be optional. Any other change needs a new version, and a fixture beside the old.

const FORMATS: Record<string, [Format<unknown>, ...fixtures: string[]]> = {
  LEDGER_FORMAT: [LEDGER_FORMAT, 'ledger.v2', 'ledger-states.v2', 'ledger-marks.v2', 'ledger-sets.v2'],
  SUSPENSIONS_FORMAT: [SUSPENSIONS_FORMAT, 'suspensions'],
  HISTORY_FORMAT: [HISTORY_FORMAT, 'history'],
  NOTICES_FORMAT: [NOTICES_FORMAT, 'notifications'],
  FLEET_FORMAT: [FLEET_FORMAT, 'fleet-record', 'fleet-record-stages', 'fleet-record-notifications'],
  ROLLOUT_FORMAT: [ROLLOUT_FORMAT, 'rollout'],
  WAKE_FORMAT: [WAKE_FORMAT, 'wake'],
  CLUSTER_FORMAT: [CLUSTER_FORMAT, 'cluster-record', 'cluster-record-sets', 'cluster-record-changes'],
  CAPABILITIES_FORMAT: [CAPABILITIES_FORMAT, 'capabilities'],
  PUBLICATION_FORMAT: [PUBLICATION_FORMAT, 'publication', 'publication-probe'],
  REPORT_RECORD_FORMAT: [REPORT_RECORD_FORMAT, 'report-record'],
  PLAN_FORMAT: [PLAN_FORMAT, 'plan-record'],
  JOB_FORMAT: [
    JOB_FORMAT,
    'job-push',
    'job-sweep',
    'job-advance',
    'job-pass',
    'job-plan',
    'job-plan-merge-group',
    'job-recheck',
    'job-report',
    'job-notify',
  ],
  INDEX_FORMAT: [
    INDEX_FORMAT,
    'agent-index',
    'agent-index.v2',
    'agent-index-staged',
    'agent-index-sources.v2',
  ],
  REPORT_FORMAT: [
    REPORT_FORMAT,
    'agent-report',
    'agent-report-marks',
    'agent-report-sets',
    'agent-report-history',
  ],
  BUNDLE_FORMAT: [BUNDLE_FORMAT, 'bundle-release', 'bundle-config', 'bundle-chart', 'bundle-recipe'],
};

const textOf = (fixture: string) =>
  readFileSync(
    join(import.meta.dirname, 'fixtures', `${fixture.includes('.') ? fixture : `${fixture}.v1`}.json`),
    'utf8',
  );
const valueOf = (fixture: string): any => fromJson(textOf(fixture));
const refusal = (code: string, hint: string) => expect.objectContaining({ code, hint });
const SECRET = valueOf('ledger-secret');

/** Opens a record the way its reader does, and gives it back in its stored shape. */
function open(format: Format<unknown>, text: string): unknown {
  if (format === BUNDLE_FORMAT)
    return fromJson(gunzipSync(packBundle(unpackBundle(gzipSync(text)))).toString());
  if (format === LEDGER_FORMAT)
    return decodeLedger({ ...SECRET, data: { ledger: gzipSync(text).toString('base64') } });
  return openRecord(format, () => text);
}

const fixtures = Object.values(FORMATS).flatMap(([format, ...names]) =>
  names.map((name) => [name, format] as const),
);

describe.each(fixtures)('%s', (fixture, format) => {
  it('opens with every field', () => {
    expect(open(format, textOf(fixture))).toMatchObject(valueOf(fixture));
  });

  it('is refused if a later Fermata wrote it', () => {
    const newer = toJson({ ...valueOf(fixture), version: format.version + 1 });
    expect(() => open(format, newer)).toThrow(refusal('newer-record', 'Upgrade Fermata.'));
  });

  it.each([
    ['is empty', ''],
    ['is cut short', textOf(fixture).slice(0, -10)],
    ['has lost its version', toJson({ ...valueOf(fixture), version: undefined })],
    ['has lost all but its version', '{"version": 1}'],
  ])('is refused, with the way to recover, if it %s', (_, text) => {
    expect(() => open(format, text)).toThrow(refusal('damaged-record', format.recovery));
  });
});

describe("the ledger's Secret", () => {
  it('opens from format 1, with every field', () => {
    // A rollback that was cut short runs its hooks from the time of the migration.
    vi.setSystemTime('2026-03-02T09:00:00Z');
    onTestFinished(() => void vi.useRealTimers());
    expect(open(LEDGER_FORMAT, textOf('ledger'))).toEqual(decodeLedger(SECRET));
    expect(decodeLedger(SECRET)).toMatchObject(valueOf('ledger.v2'));
  });

  it.each([
    ['has no data', undefined],
    ['is cut short', { ledger: SECRET.data.ledger.slice(0, -40) }],
    ['is not compressed', { ledger: btoa(textOf('ledger')) }],
  ])('is never taken for an empty ledger if it %s', (_, data) => {
    expect(() => decodeLedger({ ...SECRET, data })).toThrow(
      refusal('damaged-record', LEDGER_FORMAT.recovery),
    );
  });
});

it('every format that the source exports has a fixture', () => {
  const src = join(import.meta.dirname, '../../src');
  const exported = readdirSync(src, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.ts'))
    .flatMap((path) => [...readFileSync(join(src, path), 'utf8').matchAll(/export const (\w+): Format</g)])
    .map(([, name]) => name);
  expect(exported.sort()).toEqual(Object.keys(FORMATS).sort());
});

it('every type of queue message and of bundle has a fixture', () => {
  for (const [format, ...names] of [FORMATS.JOB_FORMAT, FORMATS.BUNDLE_FORMAT]) {
    const types = (format.schema as any).options.map((option: any) => option.shape.type.value);
    expect(new Set(names.map((name) => valueOf(name).type))).toEqual(new Set(types));
  }
});
