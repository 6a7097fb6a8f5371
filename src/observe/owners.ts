import { isUnfinished } from '../decide/history.ts';
import { isOwned } from '../decide/ledger.ts';
import { FLEET, markedRelease } from '../decide/marks.ts';
import { fleetWith, ownerOf, RUN_TAKEOVER, type Asker, type Owner } from '../decide/ownership.ts';
import { isStopped } from '../decide/takeover/argocd.ts';
import { mayApply, toolMarksOn } from '../decide/takeover/tool-marks.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { belongsTo, releasesManagedBy } from '../flux/state.ts';
import { keysOfRelease, type Observer } from './observer.ts';

/** Looks up the owners that an object's marks name, for `ownerOf` to judge. */
export async function observeOwner(observer: Observer, live: KubeObject, asker?: Asker): Promise<Owner> {
  const release = markedRelease(live);
  const isListedByRelease =
    release !== undefined && release !== asker?.id && (await lists(observer, release, keyOf(live)));
  const owner = ownerOf({ live, isListedByRelease, toolOwner: undefined }, observer, asker);
  if (owner.type !== 'nobody') return owner;
  return ownerOf({ live, isListedByRelease, toolOwner: await toolOwnerOf(observer, live) }, observer, asker);
}

/** Who else manages the Helm release of this name. `fleetLabel` is from its newest record. */
export async function rivalFor(
  observer: Observer,
  id: string,
  fleetLabel: string | undefined,
): Promise<{ name: string; fix: string } | undefined> {
  const { ledger, flux } = observer;
  const fleet = fleetWith(observer, (other) => isOwned(other.releases[id]), fleetLabel);
  if (fleet !== undefined)
    return { name: `fleet ${fleet}`, fix: 'Remove it there first, without uninstalling it' };
  const isNoRival = (object: KubeObject): boolean =>
    observer.freed.has(keyOf(object)) ||
    (ledger.releases[id]?.engine === 'flux' && belongsTo(object, ledger.fleet));
  const rival = (await flux.all()).find(
    (object) => releasesManagedBy(object).includes(id) && !isNoRival(object),
  );
  return (
    rival && {
      name: `the Flux HelmRelease ${rival.metadata.namespace ?? ''}/${rival.metadata.name}`,
      fix: RUN_TAKEOVER,
    }
  );
}

async function lists(observer: Observer, release: string, key: string): Promise<boolean> {
  const own = await observer.records.history(release);
  const history = own.length > 0 ? own : ((await observer.records.findElsewhere(release)) ?? own);
  const latest = history.at(-1);
  // One of our own releases that is at work has told the ledger what it takes and gives.
  if (latest && isUnfinished(latest) && !isOwned(observer.ledger.releases[release])) return true;
  return (await keysOfRelease(observer, release, history)).includes(key);
}

/** Argo CD and Sveltos often run in another cluster, so their own annotations are believed. A label is checked. */
async function toolOwnerOf(observer: Observer, live: KubeObject): Promise<string | undefined> {
  for (const mark of toolMarksOn(live)) {
    const { tool, kind, namespace = '', name, annotation } = mark;
    if (tool === 'Flux') {
      const found = await observer.kube.get(`${kind}/${namespace}/${name}`);
      // For a HelmRelease that a fleet wrote, Helm's records have answered already.
      const isOwner = found && !found.metadata.labels?.[FLEET] && !isFreed(observer, found, live);
      if (isOwner) return `the Flux ${found.kind} ${namespace}/${name}`;
    } else if (!observer.freed.has(keyOf(live))) {
      const applies = (one: KubeObject): boolean => !isStopped(one) && mayApply(one, mark, live, true);
      if (mark.isCommonLabel && !(await observer.applications()).some(applies)) continue;
      const by = annotation === undefined ? '' : ` (by its annotation ${annotation})`;
      return `the ${tool} ${tool === 'Sveltos' ? 'profile' : 'application'} ${name}${by}`;
    }
  }
  return undefined;
}

function isFreed({ freed }: Observer, applier: KubeObject, live: KubeObject): boolean {
  return freed.has(keyOf(applier)) && freed.has(keyOf(live));
}
