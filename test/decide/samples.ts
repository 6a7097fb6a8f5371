import type { History } from '../../src/decide/history.ts';
import type { DesiredConfig, DesiredRelease, DesiredSet } from '../../src/fleet/desired-set.ts';
import { configEntry, releaseSpec } from '../../src/fleet/entries.ts';
import { hooksAmong, type HelmRecord } from '../../src/decide/helm-record.ts';
import type { Subject } from '../../src/decide/observations.ts';
import { usualAliases } from '../../src/fleet/object-ref.ts';
import type { KubeObject } from '../../src/fleet/objects.ts';
import { emitYaml } from '../../src/fleet/yaml/emit-yaml.ts';
import { isHook, joinDocuments } from '../../src/plan/manifest.ts';
import { digestOf } from '../../src/json.ts';
import { takeIn } from '../../src/decide/take-in.ts';
import { emptyLedger, type Ledger } from '../../src/decide/ledger.ts';
import { departuresOf, rememberHolds, unlistedIn } from '../../src/decide/departures.ts';
import { judgeRemovals } from '../../src/decide/guards.ts';

export const NOW = Date.parse('2026-03-02T09:00:00Z');

export const DEPLOYED = { type: 'deployed', hash: 'running', revision: 1 } as const;

/** The release `apps/web`, as a decision is told of it. */
export const subjectWith = (policy: object = {}): Subject => ({
  id: 'apps/web',
  fleet: 'acme',
  writer: { manager: 'helm', serverSide: true },
  aliasesOf: usualAliases,
  ownNamespaces: new Set(['apps']),
  policy: { ...release('apps/web').policy, ...policy },
});

/** A record of `apps/web`. Objects with Helm's annotation are its hooks. */
export function recordOf(objects: KubeObject[]): HelmRecord {
  const documents = objects
    .filter((one) => !isHook(one))
    .map((one) => ({ text: emitYaml(one), objects: [one] }));
  const hooks = hooksAmong(objects);
  const json = { name: 'web', manifest: joinDocuments(documents), hooks: hooks.map(({ stored }) => stored) };
  return { json, documents, hooks };
}

/** Revisions from 1 on, by status. They are Fermata's, unless `by hand` follows. */
export const historyOf = (...revisions: string[]): History =>
  revisions.map((text, index) => ({
    number: index + 1,
    status: text.replace(' by hand', ''),
    modified: NOW,
    fleet: 'acme',
    started: text.endsWith(' by hand') ? undefined : NOW,
    stamped: !text.endsWith(' by hand'),
  }));

type Fields<Item extends { policy: object }> = Partial<Omit<Item, 'policy'> & Item['policy']>;

export function release(id: string, fields: Fields<DesiredRelease> = {}): DesiredRelease {
  const { profile = 'base', content = 'first', config = [], needs = config, ...given } = fields;
  const [namespace, name] = id.split('/');
  const defaults = releaseSpec.parse({ name, namespace, chart: { path: 'charts/app' } });
  const chart = { type: 'remote', repo: 'https://charts.example.com', name, version: '1.0.0' } as const;
  const item = { id, profile, content, encrypted: false, needs };
  return { ...item, namespace, name, chart, valuesFrom: [], config, policy: { ...defaults, ...given } };
}

/** Its id is `config:` and the path. */
export function config(path: string, fields: Fields<DesiredConfig> = {}): DesiredConfig {
  const { profile = 'base', content = 'first', needs = [], ...given } = fields;
  const policy = { ...configEntry.parse({ path }), ...given };
  return { id: `config:${path}`, profile, content, encrypted: false, needs, path, policy };
}

export type Items = (DesiredRelease | DesiredConfig)[];

export const setOf = (items: Items, settings: Partial<DesiredSet> = {}): DesiredSet => ({
  fleet: 'acme',
  cluster: 'one',
  engine: 'helm',
  connection: { context: 'one' },
  suspend: false,
  releases: items.filter((item) => 'chart' in item),
  configs: items.filter((item) => 'path' in item),
  digest: digestOf(items),
  registries: [],
  maxUninstalls: 3,
  approvedUninstalls: [],
  ...settings,
});

/** The ledger as a pass saves it before its first write. */
export const begun = (ledger: Ledger, items: Items, now = 'now', lister = listerAt('c1')) =>
  takeIn(ledger, { set: setOf(items), commit: undefined, lister, now });

/** A pass at `commit`, which may be an ancestor of those in `newer`. */
export const listerAt = (commit: string, ...newer: string[]) => ({
  head: { commit, time: 1 },
  newer: new Set(newer),
  originOf: () => undefined,
});

/** What a pass leaves in the ledger when all of it succeeds. */
export function converge(ledger: Ledger) {
  const result = { state: 'ready' };
  for (const entry of Object.values(ledger.configs))
    Object.assign(entry, { result, state: { type: 'applied', definition: entry.definition } });
  for (const entry of Object.values(ledger.releases))
    Object.assign(entry, { result, state: DEPLOYED, applied: entry.definition, suspension: undefined });
}

/** The ledger of a cluster that has all of `items`. */
export function converged(items: Items): Ledger {
  const ledger = begun(emptyLedger('acme', 'one'), items);
  converge(ledger);
  return ledger;
}

export const STATED = { descent: 'yes', mayBeOlder: false, cause: { type: 'stated' } };

/** What the guards say of all that has left the ledger. `traces` are by id, and by default show a stated removal. */
export function judged(
  ledger: Ledger,
  set: DesiredSet,
  histories: Map<string, History>,
  { allowAll = false, traces = {} as Record<string, object>, trace = {} },
) {
  const droppedKeys = Object.keys(ledger.objects);
  const unlisted = unlistedIn({ ledger, histories, droppedKeys, now: NOW });
  const dropped: any[] = unlisted.map((thing) => ({
    ...thing,
    mark: thing.listed.mark,
    heldFor: thing.listed.heldFor,
    trace: { ...STATED, ...trace, ...traces[thing.id] },
  }));
  const removals = judgeRemovals(departuresOf(dropped, set), set, allowAll);
  rememberHolds(unlisted, removals);
  return removals;
}
