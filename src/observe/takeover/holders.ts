import { lazy, someOf, sortedSet } from '../../collections.ts';
import { FLEET } from '../../decide/marks.ts';
import type { Holder, SveltosView } from '../../decide/takeover/holder.ts';
import { profileOf, releasesOfSummary } from '../../decide/takeover/sveltos.ts';
import * as marks from '../../decide/takeover/tool-marks.ts';
import { groupOf, keyOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { releasesManagedBy } from '../../flux/state.ts';
import { objectsAt, textAt, valueAt } from '../../json.ts';
import { NAME_THE_CONTEXT, type Places } from './places.ts';
import { clusterOfSummary, summariesOf, SUMMARY, type Summaries } from './sveltos.ts';

/** A release that git lists, as the cluster has it. */
export interface ListedRelease {
  readonly id: string;
  readonly objects: readonly KubeObject[];
  /** When its newest revision was deployed, in milliseconds. */
  readonly deployedAt: number | undefined;
}

/** Finds what applies the things that git lists, in their cluster or in the one that manages it. */
export class Holders {
  /** What stops the takeover as a whole. */
  readonly obstacles = new Set<string>();
  readonly #found = new Map<KubeObject, Holder>();
  readonly #places: Places;
  readonly #cluster: string;
  readonly #summaries: () => Promise<Summaries>;

  constructor(places: Places, cluster: string) {
    this.#places = places;
    this.#cluster = cluster;
    this.#summaries = lazy(() => summariesOf(places, cluster));
  }

  get all(): Holder[] {
    return [...this.#found.values()];
  }

  async addRelease({ id, objects, deployedAt }: ListedRelease): Promise<void> {
    const places = this.#places;
    // One with a kubeconfig may be about a release of the same name on any other cluster.
    const madeIt = (object: KubeObject): boolean =>
      Math.abs(
        Date.parse(textAt(object, 'status', 'history', '0', 'lastDeployed') ?? '') - (deployedAt ?? NaN),
      ) < 1000;
    for (const isElsewhere of places.hasElsewhere ? [false, true] : [false]) {
      for (const object of await places.list(marks.HELM_RELEASE, isElsewhere)) {
        if (object.metadata.labels?.[FLEET] !== undefined || releasesManagedBy(object).at(-1) !== id)
          continue;
        const isHere = valueAt(object, 'spec', 'kubeConfig') ? madeIt(object) : !isElsewhere;
        if (isHere) (await this.#add(object, isElsewhere)).hasListedRelease = true;
      }
    }
    const byFlux = objects.flatMap(marks.toolMarksOn).find(({ kind }) => kind === marks.HELM_RELEASE);
    if (byFlux) await this.#requireInSight(byFlux);

    const { all, own = all } = await this.#summaries();
    for (const summary of own.filter((one) => releasesOfSummary(one).includes(id)))
      await this.#addProfile(profileOf(summary), summary);
    // Sveltos leaves no mark on a release.
    if (objects.length > 0 && (await this.#mayHaveSveltos()))
      this.obstacles.add(
        `Sveltos may manage this cluster, which has a Namespace/projectsveltos. ${NAME_THE_CONTEXT}`,
      );
  }

  async addObject(live: KubeObject): Promise<void> {
    // A HelmRelease gives up a whole release or nothing.
    for (const mark of marks.toolMarksOn(live).filter(({ kind }) => kind !== marks.HELM_RELEASE))
      await this.#follow(mark, live, false);
  }

  async #follow(mark: marks.ToolMark, marked: KubeObject, isElsewhere: boolean): Promise<Holder | undefined> {
    const places = this.#places;
    if (mark.tool === 'Sveltos' && !isElsewhere && (await places.serves(SUMMARY)))
      return this.#addProfile(mark);
    for (const place of isElsewhere ? [true] : places.hasElsewhere ? [false, true] : [false]) {
      const named = (await places.list(mark.kind, place)).filter((one) =>
        marks.mayApply(one, mark, marked, place === isElsewhere),
      );
      const [found, other] =
        named.length > 1 ? named.filter((one) => marks.inventoryOf(one).includes(keyOf(marked))) : named;
      if (named.length > 1 && (other ?? !found)) {
        this.obstacles.add(
          `${someOf(named.map(nameOf))} may each be what applies ${nameOf(marked)}. Stop the right one by hand, and remove its mark from the objects`,
        );
      } else if (found && mark.tool === 'Sveltos') {
        this.obstacles.add(
          `${nameOf(found)} would put ${nameOf(marked)} back. Remove it there, with LeavePolicies`,
        );
      } else if (found)
        return found.metadata.labels?.[FLEET] === undefined ? this.#add(found, place) : undefined;
    }
    await this.#requireInSight(mark);
    return undefined;
  }

  /** A mark that names nothing is a stale one only if the place was looked at in which its tool runs. */
  async #requireInSight({ tool, kind, name, isGuess }: marks.ToolMark): Promise<void> {
    if (isGuess ?? this.#places.isContextNamed) return;
    if (!(await this.#places.serves(kind)))
      this.obstacles.add(
        `${tool} applies objects here, for ${name}, and does not run in this cluster. ${NAME_THE_CONTEXT}`,
      );
  }

  async #add(object: KubeObject, isElsewhere: boolean, sveltos?: SveltosView): Promise<Holder> {
    const known = this.#found.get(object);
    if (known) return known;
    const holder: Holder = { object, isElsewhere, sveltos, appliers: [], obstacles: [] };
    this.#found.set(object, holder);
    for (const mark of marks.toolMarksOn(object)) {
      const applier = await this.#follow(mark, object, isElsewhere);
      if (applier) holder.appliers.push(applier);
    }
    for (const owner of objectsAt(object, 'metadata', 'ownerReferences')) {
      if (owner.controller !== true || marks.isSveltosOwner(owner)) continue;
      const [kind = '', name = '', apiVersion = ''] = ['kind', 'name', 'apiVersion'].map((field) =>
        textAt(owner, field),
      );
      if (`${kind}.${groupOf(apiVersion)}` !== marks.APPLICATION_SET) {
        holder.obstacles.push(
          `${kind}/${name} controls it, and would put it back. Have that let go of it first, without deleting it`,
        );
        continue;
      }
      const set = (await this.#places.list(marks.APPLICATION_SET, isElsewhere)).find(
        ({ metadata }) => metadata.uid === owner.uid,
      );
      if (set) holder.appliers.push(await this.#add(set, isElsewhere));
    }
    return holder;
  }

  async #addProfile(
    mark: Pick<marks.ToolMark, 'kind' | 'name'>,
    through?: KubeObject,
  ): Promise<Holder | undefined> {
    const { all, own, clusters } = await this.#summaries();
    const { hasElsewhere } = this.#places;
    const isOf = (summary: KubeObject): boolean =>
      profileOf(summary).kind === mark.kind && profileOf(summary).name === mark.name;
    const [summary, [cluster]] = [own?.find(isOf), clusters];
    const home = (through ?? summary ?? cluster)?.metadata.namespace;
    const profile = (await this.#places.list(mark.kind, hasElsewhere)).find(
      ({ metadata }) =>
        metadata.name === mark.name && [undefined, home ?? metadata.namespace].includes(metadata.namespace),
    );
    if (!profile) return undefined;
    if (!own && all.some(isOf)) {
      const names = someOf(sortedSet(all.filter(isOf).map(clusterOfSummary)));
      this.obstacles.add(
        `Sveltos has no cluster named ${this.#cluster}, and ${nameOf(profile)} is on ${names}. Give the Cluster in git the name that it has in Sveltos`,
      );
    }
    if (clusters.length > 1 && summary)
      this.obstacles.add(
        `Sveltos has several clusters named ${this.#cluster}. Have its profiles leave this one by hand, with LeavePolicies`,
      );
    return this.#add(profile, hasElsewhere, {
      summary,
      cluster,
      others: own?.filter((one) => one !== summary) ?? [],
    });
  }

  readonly #mayHaveSveltos = lazy(async () => {
    const { isContextNamed, own } = this.#places;
    return (
      !isContextNamed &&
      !(await this.#places.serves(SUMMARY)) &&
      (await own.get('Namespace//projectsveltos')) !== undefined
    );
  });
}
