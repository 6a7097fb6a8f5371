import * as z from 'zod';

import { configObject, ledgerSchema, type Ledger } from '../../decide/ledger.ts';
import type { ReleaseState } from '../../decide/states.ts';
import { nameOf } from '../../fleet/objects.ts';
import type { Format } from '../../versioned.ts';

// Format 1 kept a release's state in separate flags. It is migrated on reading. The fields that are not named
// here kept their name and meaning, and are checked as format 2.

const entry = z.looseObject({
  since: z.int(),
  overtook: z.int().optional(),
  wants: z.array(z.string()).optional(),
  applied: z.string().optional(),
  plain: z.boolean().optional(),
  state: z.string(),
  reason: z.string().optional(),
});

const release = entry.extend({
  owned: z.boolean(),
  inherited: z.boolean().optional(),
  hash: z.string().optional(),
  source: z.string().optional(),
  revision: z.int().optional(),
  good: z.int().optional(),
  pins: z.record(z.string(), z.array(z.string())).optional(),
  attempt: z
    .object({
      hash: z.string().default(''),
      running: z
        .object({ action: z.enum(['install', 'upgrade', 'rollback', 'uninstall']), revision: z.int() })
        .optional(),
      policy: z.string().optional(),
      tries: z.int(),
      recreated: z.boolean(),
      failure: z.string().optional(),
      rollbackDue: z.boolean().default(false),
    })
    .optional(),
});

const leftover = z.looseObject({ since: z.int(), deletable: z.boolean(), spared: z.boolean() });

const formatOne = z.looseObject({
  version: z.literal(1),
  releases: z.record(z.string(), release),
  configs: z.record(z.string(), entry.extend({ written: z.string().optional() })),
  objects: z.record(z.string(), configObject),
  leftovers: z.record(z.string(), leftover),
});

function stateOf(old: z.output<typeof release>, now: number): ReleaseState {
  const { hash, source, revision, good, pins } = old;
  if (!old.owned) return { type: 'new' };
  if (hash !== undefined && revision !== undefined) return { type: 'deployed', hash, source, revision, pins };
  if (!old.attempt) return { type: 'outdated', revision, good };

  const { running, rollbackDue, ...tried } = old.attempt;
  const attempt = { ...tried, generation: 0 };
  if (!running) {
    return attempt.tries === 0
      ? { type: 'outdated', revision, good, hash: attempt.hash || undefined }
      : { type: 'failed', revision, good, attempt, rollbackDue };
  }
  // An install or upgrade has a record of its own, so each hook that it shows as run belongs to it.
  const { action } = running;
  const isOwnRecord = action === 'install' || action === 'upgrade';
  const progress = { phase: 'apply', since: isOwnRecord ? 0 : now } as const;
  const underway = { revision: running.revision, good, progress };
  if (isOwnRecord) return { type: 'deploying', ...underway, action, attempt, pins };
  return action === 'rollback'
    ? { type: 'rolling-back', ...underway, attempt }
    : { type: 'uninstalling', ...underway };
}

function migrate(old: z.output<typeof formatOne>, now: number): unknown {
  const each = <T>(records: Record<string, T>, change: (value: T, key: string) => object): object =>
    Object.fromEntries(
      Object.entries(records).map(([key, value]) => [key, { ...value, ...change(value, key) }]),
    );
  const renamed = ({ since, overtook, wants, plain, state, reason }: z.output<typeof entry>): object => ({
    changedIn: since,
    behindSince: overtook,
    blockedOn: wants,
    hasNoSecrets: plain,
    result: { state, reason },
  });
  return {
    ...old,
    version: 2,
    releases: each(old.releases, (one) => ({
      ...renamed(one),
      state: stateOf(one, now),
      isTakeoverPending: (one.inherited && one.applied === undefined) || undefined,
    })),
    configs: each(old.configs, ({ applied, written, ...one }) => {
      const unready =
        written === undefined ? { type: 'unapplied' } : { type: 'applying', since: Date.parse(written) };
      return {
        ...renamed(one),
        state: applied === undefined ? unready : { type: 'applied', definition: applied },
      };
    }),
    leftovers: each(old.leftovers, ({ since, deletable, spared }, key) => ({
      droppedIn: since,
      unlisted: spared,
      isKept: !deletable,
      allowDelete: deletable ? [nameOf(key)] : [],
    })),
  };
}

export const LEDGER_FORMAT: Format<Ledger> = {
  name: 'the ledger',
  version: 2,
  schema: z.union([ledgerSchema, formatOne.transform((old) => migrate(old, Date.now())).pipe(ledgerSchema)]),
  recovery:
    'Restore its Secret in fermata-system from a backup, or delete that Secret: the next pass then takes ' +
    'over what git lists, and anything that has left git since must be removed by hand.',
};
