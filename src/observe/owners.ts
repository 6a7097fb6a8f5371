import { isUnfinished } from '../decide/history.ts';
import { isOwned } from '../decide/ledger.ts';
import { FLEET, markedRelease } from '../decide/marks.ts';
import { fleetWith, ownerOf, type Asker, type Owner } from '../decide/ownership.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { belongsTo, releasesManagedBy } from '../flux/state.ts';
import { keysOfRelease, type Observer } from './observer.ts';

const FLUX_OWNERS = { Kustomization: 'kustomize.toolkit.fluxcd.io', HelmRelease: 'helm.toolkit.fluxcd.io' };

/** Looks up the owners that an object's marks name, for `ownerOf` to judge. */
export async function observeOwner(observer: Observer, live: KubeObject, asker?: Asker): Promise<Owner> {
  const release = markedRelease(live);
  const isListedByRelease =
    release !== undefined && release !== asker?.id && (await lists(observer, release, keyOf(live)));
  const owner = ownerOf({ live, isListedByRelease, fluxOwner: undefined }, observer, asker);
  if (owner.type !== 'nobody') return owner;
  return ownerOf({ live, isListedByRelease, fluxOwner: await fluxOwnerOf(observer, live) }, observer, asker);
}

/** Who else manages the Helm release of this name. `fleetLabel` is from its newest record. */
export async function rivalFor(
  observer: Observer,
  id: string,
  fleetLabel: string | undefined,
): Promise<string | undefined> {
  const { ledger, flux } = observer;
  const fleet = fleetWith(observer, (other) => isOwned(other.releases[id]), fleetLabel);
  if (fleet !== undefined) return `fleet ${fleet}`;
  const isOwn = (object: KubeObject): boolean =>
    ledger.releases[id]?.engine === 'flux' && belongsTo(object, ledger.fleet);
  const rival = (await flux.all()).find((object) => releasesManagedBy(object).includes(id) && !isOwn(object));
  return rival && `the Flux HelmRelease ${rival.metadata.namespace ?? ''}/${rival.metadata.name}`;
}

async function lists(observer: Observer, release: string, key: string): Promise<boolean> {
  const history = await observer.records.history(release);
  const latest = history.at(-1);
  // One of our own releases that is at work has told the ledger what it takes and gives.
  if (latest && isUnfinished(latest) && !isOwned(observer.ledger.releases[release])) return true;
  return (await keysOfRelease(observer, release, history)).includes(key);
}

async function fluxOwnerOf({ kube }: Observer, live: KubeObject): Promise<string | undefined> {
  for (const [kind, group] of Object.entries(FLUX_OWNERS)) {
    const [namespace, name] = ['namespace', 'name'].map((part) => live.metadata.labels?.[`${group}/${part}`]);
    const found = namespace && name ? await kube.get(`${kind}.${group}/${namespace}/${name}`) : undefined;
    // For a HelmRelease that a fleet wrote, Helm's records have answered already.
    if (found && !found.metadata.labels?.[FLEET]) return `the Flux ${kind} ${namespace ?? ''}/${name ?? ''}`;
  }
  return undefined;
}
