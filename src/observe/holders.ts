import { lazy, remember, someOf, sortedSet } from '../collections.ts';
import { FLEET } from '../decide/marks.ts';
import type { Holder, SveltosView } from '../decide/takeover/holder.ts';
import { releasesOfSummary } from '../decide/takeover/sveltos.ts';
import * as marks from '../decide/takeover/tool-marks.ts';
import { groupOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { releasesManagedBy } from '../flux/state.ts';
import { objectsAt, textAt, valueAt } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';

const SUMMARY = `ClusterSummary.${marks.SVELTOS}`;
const SVELTOS_CLUSTERS = ['SveltosCluster.lib.projectsveltos.io', 'Cluster.cluster.x-k8s.io'];
const NAME_THE_CONTEXT = 'Name the cluster that it runs in with --from-context, or this one if it has gone';

/** Finds what applies the things that git lists, in their cluster or in the one that manages it. */
export class Holders {
  /** What stops the takeover as a whole. */
  readonly obstacles = new Set<string>();
  readonly #found = new Map<KubeObject, Holder>();
  readonly #lists = new Map<string, Promise<KubeObject[]>>();
  readonly #kube: KubeClient;
  readonly #elsewhere: KubeClient | undefined;
  readonly #isContextNamed: boolean;
  readonly #cluster: string;

  constructor(cluster: string, kube: KubeClient, named: KubeClient | undefined, isSameCluster: boolean) {
    this.#cluster = cluster;
    this.#kube = kube;
    this.#isContextNamed = named !== undefined;
    this.#elsewhere = isSameCluster ? undefined : named;
  }

  get all(): Holder[] {
    return [...this.#found.values()];
  }

  /** `objects` are those of the release that exist. */
  async addRelease(id: string, objects: readonly KubeObject[]): Promise<void> {
    const named = objects.flatMap(marks.toolMarksOn).filter(({ kind }) => kind === marks.HELM_RELEASE);
    for (const isElsewhere of this.#places) {
      for (const object of await this.#list(marks.HELM_RELEASE, isElsewhere)) {
        if (object.metadata.labels?.[FLEET] !== undefined || releasesManagedBy(object).at(-1) !== id)
          continue;
        // One with a kubeconfig may be about a release of the same name on any other cluster.
        const isNamed = named.some((mark) => marks.isNamedBy(object, mark));
        const isHere = valueAt(object, 'spec', 'kubeConfig') ? isNamed : !isElsewhere;
        if (isHere) (await this.#add(object, isElsewhere)).hasListedRelease = true;
      }
    }
    const { own, all, isKnown } = await this.#summaries();
    for (const summary of (isKnown ? own : all).filter((one) => releasesOfSummary(one).includes(id))) {
      for (const mark of marks.toolMarksOn(summary).filter(({ tool }) => tool === 'Sveltos'))
        await this.#addProfile(mark, summary.metadata.namespace);
    }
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

  get #places(): boolean[] {
    return this.#elsewhere ? [false, true] : [false];
  }

  async #follow(mark: marks.ToolMark, marked: KubeObject, isElsewhere: boolean): Promise<Holder | undefined> {
    if (mark.tool === 'Sveltos' && !isElsewhere && (await this.#serves(SUMMARY)))
      return this.#addProfile(mark);
    for (const place of isElsewhere ? [true] : this.#places) {
      const found = (await this.#list(mark.kind, place)).find(
        (one) => marks.isNamedBy(one, mark) && marks.mayApply(one, mark, marked, place === isElsewhere),
      );
      if (found?.metadata.labels?.[FLEET] !== undefined) return undefined;
      if (found && mark.tool !== 'Sveltos') return this.#add(found, place);
      if (found)
        this.obstacles.add(
          `${nameOf(found)} would put ${nameOf(marked)} back. Remove it there, with LeavePolicies`,
        );
    }
    const runsElsewhere = mark.tool !== 'Flux' && !mark.isCommonLabel && !(await this.#serves(mark.kind));
    if (runsElsewhere && !this.#isContextNamed)
      this.obstacles.add(
        `${mark.tool} applies objects here, for ${mark.name}, and does not run in this cluster. ${NAME_THE_CONTEXT}`,
      );
    return undefined;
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
      const type = `${kind}.${groupOf(apiVersion)}`;
      const sets = type === marks.APPLICATION_SET ? await this.#list(type, isElsewhere) : undefined;
      const set = sets?.find(({ metadata }) => metadata.uid === owner.uid);
      if (set) holder.appliers.push(await this.#add(set, isElsewhere));
      if (!sets)
        holder.obstacles.push(
          `${kind}/${name} controls it, and would put it back. Have that let go of it first, without deleting it`,
        );
    }
    return holder;
  }

  async #addProfile(mark: marks.ToolMark, namespace?: string): Promise<Holder | undefined> {
    const { own, all, cluster, isKnown } = await this.#summaries();
    const isElsewhere = this.#elsewhere !== undefined;
    const isOf = (summary: KubeObject): boolean =>
      marks.toolMarksOn(summary).some(({ kind, name }) => kind === mark.kind && name === mark.name);
    const summary = own.find(isOf);
    const home = namespace ?? summary?.metadata.namespace ?? cluster?.metadata.namespace;
    const profile = (await this.#list(mark.kind, isElsewhere)).find(
      ({ metadata }) =>
        metadata.name === mark.name && [undefined, home ?? metadata.namespace].includes(metadata.namespace),
    );
    if (!profile) return undefined;
    if (!isKnown && all.some(isOf)) {
      const names = someOf(
        sortedSet(all.filter(isOf).flatMap((one) => textAt(one, 'spec', 'clusterName') ?? [])),
      );
      this.obstacles.add(
        `Sveltos has no cluster named ${this.#cluster}, and ${nameOf(profile)} is on ${names}. Give the Cluster in git the name that it has in Sveltos`,
      );
    }
    const dependents = own
      .filter((one) => [valueAt(one, 'spec', 'clusterProfileSpec', 'dependsOn')].flat().includes(mark.name))
      .flatMap((one) => marks.toolMarksOn(one).filter(({ tool }) => tool === 'Sveltos'))
      .map(({ name }) => name);
    return this.#add(profile, isElsewhere, { summary, cluster, dependents });
  }

  /** Sveltos has one summary for each profile on each cluster. It calls the cluster that it runs in `mgmt`. */
  readonly #summaries = lazy(async () => {
    const isElsewhere = this.#elsewhere !== undefined;
    const all = (await this.#list(SUMMARY, isElsewhere))
      .filter(({ metadata }) => metadata.deletionTimestamp === undefined)
      // Its annotations are a copy of its profile's, which may be the marks of what applied that.
      .map((one) => ({ ...one, metadata: { ...one.metadata, annotations: undefined } }));
    const lists =
      all.length > 0 ? await Promise.all(SVELTOS_CLUSTERS.map((kind) => this.#list(kind, isElsewhere))) : [];
    const known = [
      ...lists.flat().map(({ metadata }) => metadata.name),
      ...all.map((one) => textAt(one, 'spec', 'clusterName')),
    ];
    const name = [this.#cluster, ...(isElsewhere ? [] : ['mgmt'])].find((one) => known.includes(one));
    const own = all.filter((one) => textAt(one, 'spec', 'clusterName') === name);
    const [cluster, ...namesakes] = lists.flat().filter(({ metadata }) => metadata.name === name);
    if (namesakes.length > 0 && own.length > 0)
      this.obstacles.add(
        `Sveltos has several clusters named ${name ?? ''}. Have its profiles leave this one by hand, with LeavePolicies`,
      );
    return { all, own, cluster, isKnown: name !== undefined };
  });

  readonly #mayHaveSveltos = lazy(
    async () =>
      !this.#isContextNamed &&
      !(await this.#serves(SUMMARY)) &&
      (await this.#kube.get('Namespace//projectsveltos')) !== undefined,
  );

  async #serves(type: string): Promise<boolean> {
    const [kind = '', ...group] = type.split('.');
    return (
      (await (this.#elsewhere ?? this.#kube).discovery.catalog()).find({ kind, group: group.join('.') }) !==
      undefined
    );
  }

  #list(type: string, isElsewhere: boolean): Promise<KubeObject[]> {
    const kube = (isElsewhere && this.#elsewhere) || this.#kube;
    return remember(this.#lists, `${type} ${String(isElsewhere)}`, () => kube.list(type));
  }
}
