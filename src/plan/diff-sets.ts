import { sortedSet } from '../collections.ts';
import type { Removal } from '../decide/guards.ts';
import { chartLabel, type DesiredItem, type DesiredRelease, type DesiredSet } from '../fleet/desired-set.ts';
import type { FleetDocument } from '../fleet/documents.ts';
import { declaredStages, haveSameRules } from '../fleet/stages.ts';
import { sameJson, valueAt } from '../json.ts';
import type { ItemChange, Warning } from './plan.ts';

/** One release or config entry in the two desired sets. At least one side is there. */
export interface Pair<T extends DesiredItem> {
  readonly id: string;
  readonly before: T | undefined;
  readonly after: T | undefined;
}

export type Headline = Pick<ItemChange, 'action' | 'summary' | 'warnings'>;

/** Items are matched by identity, never by profile. */
export function pairUp<T extends DesiredItem>(before: readonly T[], after: readonly T[]): Pair<T>[] {
  const [old, current] = [
    new Map(before.map((item) => [item.id, item])),
    new Map(after.map((item) => [item.id, item])),
  ];
  return sortedSet([...old.keys(), ...current.keys()]).map((id) => ({
    id,
    before: old.get(id),
    after: current.get(id),
  }));
}

/** What the guards will say, if the cluster is at the base commit: by a release's id, or a config object's key. */
export type Removals = ReadonlyMap<string, Removal>;

export function holdsAmong(ids: readonly string[], removals: Removals): Warning[] {
  const reasons = ids.flatMap((id) => {
    const removal = removals.get(id);
    return removal?.type === 'hold' ? [removal.reason] : [];
  });
  return sortedSet(reasons).map((reason) => ({ level: 'stop', text: `not removed: ${reason}` }));
}

/** A plan's table must not promise a removal that the guards will hold. */
export function sayingIfHeld(summary: string, holds: readonly Warning[]): string {
  return holds.length > 0 ? `${summary} (removal held)` : summary;
}

/** What happens to a release, or nothing. `inputsDiffer` is whether its chart, values or patches do. */
export function headlineOf(
  { id, before, after }: Pair<DesiredRelease>,
  inputsDiffer: boolean,
  all: readonly Pair<DesiredRelease>[],
  removals: Removals,
): Headline | undefined {
  if (!after) return before && removalOf(before, all, holdsAmong([id], removals));
  const held: Warning[] =
    after.policy.suspend && inputsDiffer
      ? [{ level: 'caution', text: 'it has suspend: true, so this change waits' }]
      : [];
  if (!before) return { action: 'install', summary: `install ${chartLabel(after.chart)}`, warnings: held };

  const handover = before.profile === after.profile ? [] : [`profile ${before.profile} → ${after.profile}`];
  const suspension =
    before.policy.suspend === after.policy.suspend ? undefined : after.policy.suspend ? 'suspend' : 'resume';
  const settings = changedSettings(before, after);
  const upgrade = inputsDiffer ? [upgradeSummary(before, after)] : [];
  const summary = [...upgrade, ...(suspension ? [suspension] : []), ...handover, ...settings].join('; ');
  if (summary === '') return undefined;
  const action = inputsDiffer ? 'upgrade' : (suspension ?? (handover.length > 0 ? 'handover' : 'settings'));
  return { action, summary: action === 'handover' ? `${summary}, no upgrade` : summary, warnings: held };
}

export function changedSettings(before: DesiredItem, after: DesiredItem): string[] {
  const names = Object.keys({ ...before.policy, ...after.policy }).filter(
    (name) => name !== 'suspend' && !sameJson(valueAt(before.policy, name), valueAt(after.policy, name)),
  );
  return names.length > 0 ? [`settings: ${names.sort().join(', ')}`] : [];
}

function upgradeSummary({ chart: before }: DesiredRelease, { chart: after }: DesiredRelease): string {
  if (before.name !== after.name) return `${chartLabel(before)} → ${chartLabel(after)}`;
  if (before.version !== after.version) return `${before.version} → ${after.version}`;
  if (before.type === 'local' && after.type === 'local')
    return before.digest === after.digest ? 'upgrade: values' : 'upgrade: chart files';
  return sameJson(before, after) ? 'upgrade: values' : "upgrade: the chart's source";
}

function removalOf(
  release: DesiredRelease,
  all: readonly Pair<DesiredRelease>[],
  stops: readonly Warning[],
): Headline {
  if (release.policy.onRemove === 'keep')
    return { action: 'keep', summary: 'leaves git, stays installed', warnings: [] };
  const added = all.flatMap(({ before, after }) => (before ? [] : (after ?? [])));
  const successor = added.find(({ policy }) => policy.replaces.includes(release.id));
  const twin = successor ? undefined : added.find(({ chart }) => chart.name === release.chart.name);
  const rename =
    twin &&
    `${twin.id} is added with the same chart. If this is a rename, it uninstalls and installs anew, and volumes do not follow`;
  const warnings: Warning[] = [
    ...(stops.length > 0
      ? stops
      : [
          {
            level: 'danger',
            text: successor ? `uninstall, to make way for ${successor.id}` : 'uninstall',
          } as const,
        ]),
    ...(rename ? [{ level: 'caution', text: rename } as const] : []),
  ];
  return {
    action: 'uninstall',
    summary: sayingIfHeld(`uninstall ${chartLabel(release.chart)}`, stops),
    warnings,
  };
}

/** Settings that change no cluster's desired set, and yet decide where logins go and what may be uninstalled. */
export function fleetNotices(before: FleetDocument['spec'], after: FleetDocument['spec']): string[] {
  const approved = after.approvedUninstalls.filter((id) => !before.approvedUninstalls.includes(id));
  const entries = ({ registries }: FleetDocument['spec'], url: string): unknown =>
    registries.filter((registry) => registry.url === url);
  const urls = sortedSet([...before.registries, ...after.registries].map(({ url }) => url)).filter(
    (url) => !sameJson(entries(before, url), entries(after, url)),
  );
  return [
    urls.length > 0 ? `The registries change, and with them where logins are sent: ${urls.join(', ')}` : '',
    ...(['maxUninstalls', 'maxPrunes', 'maxFleetUninstalls'] as const).map((limit) =>
      before[limit] === after[limit] ? '' : `${limit} changes from ${before[limit]} to ${after[limit]}`,
    ),
    approved.length > 0 ? `These uninstalls now pass every guard: ${approved.join(', ')}` : '',
    ...stageNotices(before, after),
  ].filter(Boolean);
}

function stageNotices(before: FleetDocument['spec'], after: FleetDocument['spec']): string[] {
  const stages = declaredStages(after);
  const order = stages.map(({ name }) => name).join(', ') || 'none, so every cluster gets the head';
  return [
    haveSameRules(before, after) ? '' : `The stages change, at once. They are now: ${order}`,
    ...stages.map(({ name, promoted }) => {
      const old = declaredStages(before).find((stage) => stage.name === name)?.promoted;
      if (promoted === undefined || promoted === old) return '';
      const [from, to] = [old?.slice(0, 7), promoted.slice(0, 7)];
      if (from === undefined) return `Stage ${name} is promoted to ${to}`;
      return `Stage ${name} is promoted from ${from} to ${to}. To see what that changes: fermata plan --base ${from} --ref ${to}`;
    }),
  ];
}

/** What changes about a cluster itself. */
export function clusterNotices(before: DesiredSet | undefined, after: DesiredSet): string[] {
  if (!before) return ['new to the fleet; releases that it has under these names are upgraded in place'];
  const notices: [boolean, string][] = [
    [before.cluster !== after.cluster, `renamed from ${before.cluster}`],
    [
      before.fleet !== after.fleet,
      `the fleet is renamed, so its releases stay with ${before.fleet} until that ledger is deleted`,
    ],
    [
      !sameJson(before.connection, after.connection) && before.cluster === after.cluster,
      'its connection changes',
    ],
    [
      before.engine !== after.engine,
      `its engine changes from ${before.engine} to ${after.engine}; nothing is uninstalled`,
    ],
    [
      after.decommission === true && !before.decommission,
      'decommissioned, so all that the fleet has there is removed, past the limits on removals',
    ],
    [after.suspend && before.digest !== after.digest, 'frozen by suspend: true, so nothing is written'],
    [before.suspend && !after.suspend, 'no longer frozen, so all that changed meanwhile is applied too'],
    [
      before.scope !== undefined &&
        before.scope !== after.scope &&
        [...after.releases, ...after.configs].some(({ encrypted }) => encrypted),
      'variables change, and encrypted files may use them',
    ],
  ];
  return notices.flatMap(([holds, text]) => (holds ? [text] : []));
}
