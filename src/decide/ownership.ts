import { isConfigId } from '../fleet/desired-set.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { objectsAt, textAt } from '../json.ts';
import { isOwned, shortUid, type Ledger } from './ledger.ts';
import { annotationOf, FLEET, markedRelease } from './marks.ts';
import { isSveltosOwner } from './takeover/tool-marks.ts';

/** Whose an object is, as the release or config entry that asks sees it. */
export type Owner =
  /** Not `marked` if all that speaks for it is that the asker once had an object of this name. */
  | { readonly type: 'self'; readonly marked: boolean }
  | { readonly type: 'nobody' }
  /** `id` is set for a release or config entry of this fleet. */
  | { readonly type: 'other'; readonly name: string; readonly id?: string; readonly isTool?: boolean };

/** A live object, and whether the owners that its marks name bear them out. */
export interface Sighting {
  readonly live: KubeObject;
  /** The Helm release that it is marked for exists, and still lists it. */
  readonly isListedByRelease: boolean;
  /** What Flux, Argo CD or Sveltos applies it for. */
  readonly toolOwner: string | undefined;
}

export interface Fleets {
  readonly ledger: Ledger;
  /** The other fleets that share the cluster, by name. One whose ledger cannot be read has `undefined`. */
  readonly otherFleets: ReadonlyMap<string, Ledger | undefined>;
}

export interface Asker {
  readonly id: string;
  readonly hadIt: boolean;
}

export const RUN_TAKEOVER = 'To have that let go of it, run fermata takeover';

/** The one answer to "whose is this object". Another's mark proves nothing unless that owner still lists it. */
export function ownerOf(sighting: Sighting, fleets: Fleets, asker?: Asker): Owner {
  const { live } = sighting;
  const { ledger } = fleets;
  const key = keyOf(live);
  const [release, fleetMark] = [markedRelease(live), annotationOf(live, FLEET)];
  const ofThisFleet = (id: string, marked: boolean): Owner =>
    id === asker?.id ? { type: 'self', marked } : { type: 'other', name: id, id };

  const listed = ledger.objects[key];
  const isMarkedConfig = fleetMark === ledger.fleet;
  const config = listed && (listed.uid !== undefined || isMarkedConfig) ? listed : undefined;
  // In a move from a release to config, the inventory has the object before the marks change.
  if (release !== undefined && release === asker?.id) return ofThisFleet(config?.entry ?? release, true);
  if (release !== undefined && sighting.isListedByRelease) {
    if (isOwned(ledger.releases[release])) return ofThisFleet(release, true);
    const fleet = fleetWith(fleets, (other) => isOwned(other.releases[release]));
    return { type: 'other', name: `the Helm release ${release}${fleet ? ` of fleet ${fleet}` : ''}` };
  }
  const lists = ({ objects, fleet }: Ledger): boolean =>
    objects[key] !== undefined &&
    (shortUid(objects[key].uid) === shortUid(live.metadata.uid) || fleet === fleetMark);
  const fleet = fleetWith(fleets, lists, fleetMark);
  if (fleet !== undefined) return { type: 'other', name: `the config of fleet ${fleet}` };
  if (config) return ofThisFleet(config.entry, lists(ledger));
  if (asker && isMarkedConfig && isConfigId(asker.id)) return { type: 'self', marked: true };
  if (asker?.hadIt) return { type: 'self', marked: false };

  // An operator or a GitOps tool would fight whoever took it.
  const controller = objectsAt(live, 'metadata', 'ownerReferences').find(
    (one) => one.controller === true && !isSveltosOwner(one),
  );
  if (controller)
    return { type: 'other', name: `${textAt(controller, 'kind') ?? ''}/${textAt(controller, 'name') ?? ''}` };
  return sighting.toolOwner === undefined
    ? { type: 'nobody' }
    : { type: 'other', name: sighting.toolOwner, isTool: true };
}

/** A fleet whose ledger cannot be read is believed if a mark names it. */
export function fleetWith(
  { otherFleets }: Fleets,
  has: (ledger: Ledger) => boolean,
  mark?: string,
): string | undefined {
  return [...otherFleets].find(([name, ledger]) => (ledger ? has(ledger) : name === mark))?.[0];
}
