import { packBundle, type Bundle } from '../../agent/bundles.ts';
import { packScope, type Index } from '../../agent/protocol.ts';
import { lazy, remember } from '../../collections.ts';
import type { Staging } from '../../decide/set-log.ts';
import type { Mark } from '../../decide/trace.ts';
import { explain, hasCode } from '../../errors.ts';
import type { Desired } from '../../fleet/desired-set.ts';
import type { Cluster } from '../../fleet/load-fleet.ts';
import type { Resolved } from '../../fleet/resolve/resolve-cluster.ts';
import { sameJson, sha256, valueAt } from '../../json.ts';
import { GitLineage } from '../../lineage/git-lineage.ts';
import type { Past } from '../../lineage/past.ts';
import type { Logger } from '../../log.ts';
import { clusterRecord } from '../cluster-record.ts';
import type { FleetRecord, ListedCluster } from '../fleet-record.ts';
import type { Store } from '../ports.ts';
import { newSettingIn } from './new-settings.ts';
import { BUNDLES, publication } from './publication.ts';
import { verdictsOn } from './verdicts.ts';

export interface Publishing {
  readonly origin: Index['origin'];
  /** The last round, if the hub remembers one. */
  readonly last: Pick<FleetRecord, 'handled' | 'clusters'> | undefined;
  /** Whether to write again any bundle that the store has lost. */
  readonly verify: boolean;
  readonly log: Logger;
}

/** A cluster's desired set, and the history behind the commit that it is from. */
export interface Offer extends Resolved {
  readonly past: Past;
  readonly staging?: Staging;
}

const PROBE = 'probe';
const WOULD_DELETE = 'it would delete what the guards hold or keep';

/**
 * Publishes one round to the pull clusters. Content that has a bundle already is not even read. Both methods give why
 * an agent of the first release cannot take the cluster's index, if so.
 */
export class Publisher {
  readonly #store: Store;
  readonly #round: Publishing;
  readonly #last: ReadonlyMap<string, ListedCluster>;
  readonly #written = new Map<string, Promise<string>>();
  readonly #stored = lazy(async () => new Set((await this.#store.list(BUNDLES)).map(({ key }) => key)));

  constructor(store: Store, round: Publishing) {
    this.#store = store;
    this.#round = round;
    this.#last = new Map(round.last?.clusters.map((cluster) => [cluster.name, cluster]));
  }

  publish(cluster: Cluster, offer: Offer): Promise<string | undefined> {
    // The bundles are stored before the index that names them.
    return this.#put(cluster, (old) => this.#next(cluster, offer, old));
  }

  /** The last index stays, and only the token is brought up to date. With none, `head` makes a probe. */
  hold(cluster: Cluster, head?: Offer): Promise<string | undefined> {
    return this.#put(cluster, () => Promise.resolve(undefined), head && probeOf(head));
  }

  async #put(
    cluster: Cluster,
    next: (old: Index | undefined) => Promise<Index | undefined>,
    asking?: Index,
  ): Promise<string | undefined> {
    const record = publication(this.#store, cluster.name);
    const old = await record.read();
    const tokenSha256 = cluster.connection.agent?.tokenSha256.toLowerCase() ?? '';
    const fresh = await next(old?.index);
    const index = fresh ?? old?.index;
    const probe = index ? undefined : asking;
    if (fresh ?? (old?.tokenSha256 !== tokenSha256 || !sameJson(probe, old.probe))) {
      const retired = fresh ? Object.values(old?.index?.bundles ?? {}) : (old?.retired ?? []);
      const fallback =
        index?.version === 2 ? (old?.index?.version === 1 ? old.index : old?.fallback) : undefined;
      await record.update(() => ({ version: 1, tokenSha256, index, fallback, probe, retired }));
    }
    if (index?.version !== 2) return undefined;
    return newSettingIn(index.set) ?? WOULD_DELETE;
  }

  /** The cluster's commit in the last round, if the new one descends from it. Otherwise no index may go on naming an earlier commit. */
  async #continued(past: Past, name: string): Promise<Mark | undefined> {
    const handled = this.#last.get(name)?.commit ?? this.#round.last?.handled;
    const mark = handled === undefined ? undefined : await past.markOf(handled);
    return mark && (await past.since(mark)).descent === 'yes' ? mark : undefined;
  }

  /** Nothing if the old index can stay. */
  async #next(
    cluster: Cluster,
    { desired, listing, past, staging }: Offer,
    old: Index | undefined,
  ): Promise<Index | undefined> {
    const { log } = this.#round;
    const content = { ...(await this.#content(desired, old)), staging };
    const continued = old?.time === undefined ? undefined : await this.#continued(past, cluster.name);
    const isSame =
      continued !== undefined &&
      // A revert counts from its own commit.
      (staging?.isAhead !== true || old?.commit === past.head.commit) &&
      Object.entries(content).every(([field, value]) => sameJson(value, valueAt(old, field)));

    // An agent of the first release reports no marks. All that it has is from its last index.
    const { agent, result } = (await clusterRecord(this.#store, cluster.name).read()) ?? {};
    const reported =
      agent?.marks ??
      (result?.commit === undefined || result.digest === PROBE ? [] : [await past.markOf(result.commit)]);
    const marks = new Map(reported.map((mark) => [mark.commit, mark]));
    if (old && isSame) marks.delete(old.commit);
    if (isSame && marks.size === 0) return undefined;
    // The agent may have taken the last index, and not have reported yet.
    if (old) marks.set(old.commit, { commit: old.commit, time: old.time ?? 0 });
    marks.delete(past.head.commit);

    const lineage = new GitLineage(past, cluster, listing);
    const unchangedUpTo = this.#last.get(cluster.name)?.digest === old?.set.digest ? continued : undefined;
    const verdicts: NonNullable<Index['verdicts']> = {};
    let needsNewAgent = newSettingIn(desired.set) !== undefined;
    for (const mark of marks.values()) {
      try {
        const judged = await verdictsOn(mark, { lineage, listing, set: desired.set, old, unchangedUpTo });
        verdicts[mark.commit] = judged.verdicts;
        needsNewAgent ||= judged.needsGuards;
      } catch (error) {
        if (!hasCode(error, 'git')) throw error;
        log.warn({ cluster: cluster.name }, `its removals get no verdict yet: ${explain(error)}`);
        needsNewAgent = true;
      }
    }
    const version = needsNewAgent ? 2 : 1;
    const isKnown = ({ commit }: Mark): boolean =>
      commit === old?.commit || sameJson(verdicts[commit], old?.verdicts?.[commit]);
    if (isSame && version === old?.version && reported.every(isKnown)) return undefined;
    return { version, ...past.head, ...content, verdicts };
  }

  async #content(
    { set, content }: Desired,
    old: Index | undefined,
  ): Promise<Pick<Index, 'origin' | 'set' | 'scope' | 'bundles'>> {
    const wanted = new Map<string, () => Promise<Bundle>>();
    for (const config of set.configs)
      wanted.set(config.content, async () =>
        config.built
          ? { type: 'recipe', content: await content.recipe(config) }
          : { type: 'config', content: await content.config(config) },
      );
    for (const release of set.releases) {
      const { chart } = release;
      wanted.set(release.content, async () => ({ type: 'release', content: await content.release(release) }));
      if (chart.type === 'local')
        wanted.set(chart.digest, async () => ({ type: 'chart', content: await content.chart(chart) }));
    }
    const bundles: Index['bundles'] = {};
    for (const [digest, load] of wanted) {
      const known = old?.bundles[digest];
      const isThere =
        known !== undefined && (!this.#round.verify || (await this.#stored()).has(BUNDLES + known));
      bundles[digest] = isThere
        ? known
        : await remember(this.#written, digest, async () => this.#write(await load()));
    }
    return {
      origin: this.#round.origin,
      set,
      scope:
        (set.scope ?? set.configs.some(({ built }) => built)) ? packScope(await content.scope()) : undefined,
      bundles,
    };
  }

  async #write(bundle: Bundle): Promise<string> {
    const packed = packBundle(bundle);
    const address = sha256(packed);
    await this.#store.put(BUNDLES + address, packed, null);
    return address;
  }
}

/** No agent of any release writes for a frozen set. */
function probeOf({ desired: { set }, past }: Offer): Index {
  const frozen = { ...set, suspend: true, releases: [], configs: [], registries: [], digest: PROBE };
  return { version: 1, commit: past.head.commit, set: frozen, bundles: {}, isProbe: true };
}
