import { groupBy, remember, someOf } from '../../collections.ts';
import { denotes, idOfKey, keyOf, kindOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { objectsAt, textAt, valueAt } from '../../json.ts';
import { annotationOf, FLEET } from '../marks.ts';
import type { Decision, Operation } from '../operations.ts';
import { exemptFromSet, isSyncing, stopApplication, SYNCING } from './argocd.ts';
import { editing, type Holder } from './holder.ts';
import { dependentsOf, leaveCluster, obstaclesTo, releasesOfSummary } from './sveltos.ts';
import { APPLICATION, APPLICATION_SET, HELM_RELEASE, inventoryOf, KUSTOMIZATION } from './tool-marks.ts';

const OPERATOR_SWITCH = 'fluxcd.controlplane.io/reconcile';

/** What git lists on the cluster: the ids of releases, and the keys of their objects and of config's. */
export type Listed = ReadonlySet<string>;

export interface Stop extends Decision {
  readonly holder: Holder;
}

/** How each holder lets go, in rounds. Whatever would undo a step is stopped in an earlier round. */
export function decideTakeover(holders: readonly Holder[], listed: Listed): Stop[][] {
  const depths = new Map<Holder, number>();
  // Flux's first Kustomization applies itself.
  const depthOf = (holder: Holder, trail: readonly Holder[] = []): number =>
    remember(depths, holder, () => {
      const dependents = holder.sveltos ? dependentsOf(holder.object, holder.sveltos) : [];
      const before = [
        ...holder.appliers,
        ...holders.filter(({ object, sveltos }) => sveltos && dependents.includes(object.metadata.name)),
      ];
      const above = before.filter((one) => one !== holder && !trail.includes(one));
      return Math.max(-1, ...above.map((one) => depthOf(one, [...trail, holder]))) + 1;
    });
  const stops = holders.map((holder): Stop => {
    const blocks = [...holder.obstacles, ...blocksOf(holder, holders)];
    const operations = blocks.length > 0 ? [] : operationsFor(holder, holders);
    return {
      holder,
      operations,
      blocks,
      notes: operations.length > 0 ? sideEffects(holder, holders, listed) : [],
    };
  });
  const rounds = groupBy(stops, ({ holder }) => depthOf(holder));
  return [...rounds].sort(([left], [right]) => left - right).map(([, round]) => round);
}

function operationsFor(holder: Holder, all: readonly Holder[]): Operation[] {
  const { object: live, sveltos } = holder;
  if (sveltos) return leaveCluster(live, sveltos);
  switch (kindOf(live)) {
    case HELM_RELEASE:
    case KUSTOMIZATION:
      if (holder.hasListedRelease) return [{ type: 'detach-helm-release', live }];
      return isSuspended(live) ? [] : [{ type: 'suspend-tool', live }];
    case APPLICATION:
      return stopApplication(live);
    case APPLICATION_SET: {
      const generated = all.filter(({ appliers }) => appliers.includes(holder));
      return exemptFromSet(
        live,
        generated.map(({ object }) => object.metadata.name),
      );
    }
    default:
      return editing(live, `annotate ${nameOf(live)} with ${OPERATOR_SWITCH}: disabled`, (current) =>
        annotationOf(current, OPERATOR_SWITCH) === 'disabled'
          ? undefined
          : { metadata: { annotations: { [OPERATOR_SWITCH]: 'disabled' } } },
      );
  }
}

/** A run that began before the suspension may still be going. */
function isSuspended(object: KubeObject): boolean {
  const isObserved = valueAt(object, 'status', 'observedGeneration') === object.metadata.generation;
  const isAtWork = objectsAt(object, 'status', 'conditions').some(({ type }) => type === 'Reconciling');
  return valueAt(object, 'spec', 'suspend') === true && (isObserved || !isAtWork);
}

function blocksOf({ object, sveltos, hasListedRelease }: Holder, all: readonly Holder[]): string[] {
  const leaving = all.flatMap((one) => (one.sveltos ? [one.object.metadata.name] : []));
  return [
    object.metadata.deletionTimestamp !== undefined &&
      !hasListedRelease &&
      'it is being deleted, and may take its objects with it. Remove its finalizers, or let it finish',
    object.metadata.deletionTimestamp !== undefined &&
      hasListedRelease &&
      valueAt(object, 'spec', 'suspend') !== true &&
      'it is being deleted, so Flux is uninstalling the release. Let it finish',
    hasListedRelease &&
      annotationOf(object, FLEET) !== undefined &&
      `the config of fleet ${annotationOf(object, FLEET) ?? ''} would make it again. Remove it there first, with onRemove: keep`,
    kindOf(object) === APPLICATION && isSyncing(object) && SYNCING,
    ...(sveltos ? obstaclesTo(object, sveltos, leaving) : []),
  ].filter((block) => typeof block === 'string');
}

/** What else changes for the old tool. */
function sideEffects(holder: Holder, all: readonly Holder[], listed: Listed): string[] {
  const { object, sveltos } = holder;
  const taken = new Set(all.map((one) => keyOf(one.object)));
  const wanted = [...listed];
  const isUnlisted = (key: string): boolean =>
    !listed.has(key) &&
    !taken.has(key) &&
    !/^source\..*fluxcd\.io$/.test(idOfKey(key).group) &&
    !wanted.some((one) => denotes(key, one));
  const unlisted = [
    ...(kindOf(object) === APPLICATION_SET || holder.hasListedRelease ? [] : inventoryOf(object))
      .filter(isUnlisted)
      .map(nameOf),
    ...new Set(sveltos?.summary ? releasesOfSummary(sveltos.summary).filter((id) => !listed.has(id)) : []),
  ];
  const changesOthers = sveltos && textAt(object, 'spec', 'stopMatchingBehavior') !== 'LeavePolicies';
  return [
    ...(unlisted.length > 0 ? [`it also stops applying ${someOf(unlisted)}, which git does not list`] : []),
    ...(changesOthers
      ? ['on its other clusters too, it now leaves what it deployed when it stops matching']
      : []),
  ];
}
