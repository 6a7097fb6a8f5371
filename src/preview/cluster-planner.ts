import pLimit from 'p-limit';

import { remember } from '../collections.ts';
import type { Capabilities } from '../decide/outcome.ts';
import { definitionOf, type Desired, type DesiredRelease } from '../fleet/desired-set.ts';
import { InvalidRepository, type Refusal } from '../fleet/problem.ts';
import type { Resolution } from '../fleet/resolve/resolve-cluster.ts';
import { digestOf, sameJson } from '../json.ts';
import {
  clusterNotices,
  headlineOf,
  pairUp,
  type Headline,
  type Pair,
  type Removals,
} from '../plan/diff-sets.ts';
import type { ClusterPlan, ItemChange } from '../plan/plan.ts';
import { configChanges } from './config-changes.ts';
import { diffRelease, NO_DIFFERENCES } from './release-diff.ts';
import { predictRemovals, type FleetCount } from './removals.ts';
import type { Renderer, Target } from './renderer.ts';
import { Side, type Means, type OfflineInputs } from './side.ts';

export type CapabilitiesOf = (cluster: string) => Promise<Capabilities | undefined>;

/** A change whose rendered differences are still to come. Clusters that have the same one share it. */
type Pending = (renderer: Renderer | undefined) => Promise<ItemChange>;

interface Changes {
  readonly configs: readonly ItemChange[];
  readonly pending: readonly Pending[];
}

export interface Draft extends Changes {
  readonly cluster: string;
  readonly notices: readonly string[];
}

/** Finds what changes on each cluster, short of rendering. */
export class ClusterPlanner {
  readonly #capabilitiesOf: CapabilitiesOf | undefined;
  readonly #compared = new Map<string, Promise<Changes>>();
  readonly #pending = new Map<string, Pending>();
  /** Bounds how many renders are in memory, waiting to be compared. */
  readonly #comparing = pLimit(8);

  readonly #countFleet: FleetCount;

  readonly #means: Means | undefined;

  constructor(means: Means | undefined, capabilitiesOf: CapabilitiesOf | undefined, countFleet: FleetCount) {
    this.#means = means;
    this.#countFleet = countFleet;
    this.#capabilitiesOf = capabilitiesOf;
  }

  async draft(
    cluster: string,
    before: Resolution | undefined,
    after: Resolution,
  ): Promise<Draft | ClusterPlan | Refusal> {
    if (!after.valid) return { cluster, problems: after.problems };
    if (before && !before.valid)
      return {
        cluster,
        notPlanned: 'the base is invalid, so there is nothing to compare with; fermata plan --live can',
      };
    if (before?.desired.set.digest === after.desired.set.digest) return { cluster, changes: [], notices: [] };
    const notices = clusterNotices(before?.desired.set, after.desired.set);
    if (after.desired.set.suspend) return { cluster, changes: [], notices };

    const capabilities = await this.#capabilitiesOf?.(before?.desired.set.cluster ?? cluster);
    const target = { capabilities, digest: digestOf(capabilities) };
    const [old, current] = [
      before && new Side(before.desired, this.#means),
      new Side(after.desired, this.#means),
    ];
    const removals =
      before && old
        ? await predictRemovals({ ...before, side: old }, { ...after, side: current }, this.#countFleet)
        : new Map<string, never>();
    const key = [before?.contents, after.contents, target.digest, digestOf([...removals])].join();
    try {
      const changes = await remember(this.#compared, key, () =>
        this.#compare(old, current, target, removals),
      );
      return { cluster, notices, ...changes };
    } catch (error) {
      // A kustomization may not build, and a ConfigMap of the repository may hold values that are not YAML.
      if (error instanceof InvalidRepository) return { cluster, problems: error.problems };
      throw error;
    }
  }

  async #compare(old: Side | undefined, current: Side, target: Target, removals: Removals): Promise<Changes> {
    const [before, after] = [old?.desired, current.desired];
    const pairs = pairUp(before?.set.releases ?? [], after.set.releases);

    const pending: Pending[] = [];
    for (const pair of pairs) {
      const mayDiffer = mayInputsDiffer(pair, before, after);
      // Values that the base cannot read are no reason to refuse the commit that mends them.
      const was =
        mayDiffer && pair.before ? await old?.inputsOf(pair.before).catch(() => undefined) : undefined;
      const is = mayDiffer && pair.after ? await current.inputsOf(pair.after) : undefined;
      const headline = headlineOf(pair, was?.hash !== is?.hash, pairs, removals);
      if (headline) pending.push(this.#shared(pair.id, headline, was, is, target));
    }
    return { configs: await configChanges(old, current, removals), pending };
  }

  #shared(
    id: string,
    headline: Headline,
    was: OfflineInputs | undefined,
    is: OfflineInputs | undefined,
    target: Target,
  ): Pending {
    const key = digestOf([
      id,
      headline,
      target.digest,
      [was, is].map((side) => side && [side.hash, side.release.policy]),
    ]);
    return remember(this.#pending, key, () => {
      let change: Promise<ItemChange> | undefined;
      // An upgrade whose old values cannot be read has nothing to be compared with.
      const isRendered =
        headline.action === 'upgrade' ? was : ['install', 'uninstall'].includes(headline.action);
      return (renderer) =>
        (change ??= this.#comparing(async () => {
          const found =
            renderer && isRendered ? await diffRelease(renderer, was, is, target) : NO_DIFFERENCES;
          return { id, ...headline, ...found, warnings: [...headline.warnings, ...found.warnings] };
        }));
    });
  }
}

function mayInputsDiffer(
  { before, after }: Pair<DesiredRelease>,
  old: Desired | undefined,
  current: Desired,
): boolean {
  if (!before || !after || !old || definitionOf(before, old.set) !== definitionOf(after, current.set))
    return true;
  const feeding = (release: DesiredRelease, { set }: Desired): unknown[] =>
    set.configs.flatMap(({ id, content, built }) =>
      release.valuesFrom.length > 0 && (built ?? release.config.includes(id))
        ? [content, built && set.scope]
        : [],
    );
  return !sameJson(feeding(before, old), feeding(after, current));
}
