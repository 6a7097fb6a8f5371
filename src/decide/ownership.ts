import { isConfigId } from '../fleet/desired-set.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { objectsAt, textAt } from '../json.ts';
import { isOwned, type Ledger } from './ledger.ts';
import { annotationOf, FLEET, markedRelease } from './marks.ts';

/** Whose an object is, as the release or config entry that asks sees it. */
export type Owner =
  /** Not `marked` if all that speaks for it is that the asker once had an object of this name. */
  | { readonly type: 'self'; readonly marked: boolean }
  | { readonly type: 'nobody' }
  /** `id` is set for a release or config entry of this fleet. */
  | { readonly type: 'other'; readonly name: string; readonly id?: string };

/** A live object, and whether the owners that its marks name bear them out. */
export interface Sighting {
  readonly live: KubeObject;
  /** The Helm release that it is marked for exists, and still lists it. */
  readonly isListedByRelease: boolean;
  /** The Flux object that its labels name, if that exists and no fleet wrote it. */
  readonly fluxOwner: string | undefined;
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

/** These often run in another cluster, so their marks cannot be verified from this one. */
const TOOL_MARKS = {
  'argocd.argoproj.io/tracking-id': 'the Argo CD application',
  'projectsveltos.io/owner-name': 'the Sveltos profile',
};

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
    objects[key] !== undefined && (objects[key].uid === live.metadata.uid || fleet === fleetMark);
  const fleet = fleetWith(fleets, lists, fleetMark);
  if (fleet !== undefined) return { type: 'other', name: `the config of fleet ${fleet}` };
  if (config) return ofThisFleet(config.entry, lists(ledger));
  if (asker && isMarkedConfig && isConfigId(asker.id)) return { type: 'self', marked: true };
  if (asker?.hadIt) return { type: 'self', marked: false };

  const name = otherTool(sighting);
  return name === undefined ? { type: 'nobody' } : { type: 'other', name };
}

/** A fleet whose ledger cannot be read is believed if a mark names it. */
export function fleetWith(
  { otherFleets }: Fleets,
  has: (ledger: Ledger) => boolean,
  mark?: string,
): string | undefined {
  return [...otherFleets].find(([name, ledger]) => (ledger ? has(ledger) : name === mark))?.[0];
}

/** The operator or GitOps tool that manages an object, and would fight whoever took it. */
function otherTool({ live, fluxOwner }: Sighting): string | undefined {
  const owner = objectsAt(live, 'metadata', 'ownerReferences').find(
    (one) => one.controller === true || textAt(one, 'apiVersion')?.includes('projectsveltos.io'),
  );
  if (owner) return `${textAt(owner, 'kind') ?? ''}/${textAt(owner, 'name') ?? ''}`;
  const byMark = Object.entries(TOOL_MARKS).flatMap(([annotation, tool]) => {
    const [name] = annotationOf(live, annotation)?.split(':') ?? [];
    return name ? [`${tool} ${name} (by its annotation ${annotation})`] : [];
  });
  return fluxOwner ?? byMark[0];
}
