import { setImmediate } from 'node:timers/promises';

import { remember } from '../collections.ts';
import type { CommitFacts, SetFacts } from '../decide/rollout/types.ts';
import { FermataError, hasCode } from '../errors.ts';
import { contentsOf, definitionOf, type DesiredSet } from '../fleet/desired-set.ts';
import type { Cluster, Fleet } from '../fleet/load-fleet.ts';
import { describeProblem, type Problem } from '../fleet/problem.ts';
import { resolveCluster, type Resolution, type Resolved } from '../fleet/resolve/resolve-cluster.ts';
import { counterpartOf, resolveEarlier } from '../fleet/resolve/resolve-earlier.ts';
import { haveSameRules } from '../fleet/stages.ts';
import { digestOf } from '../json.ts';
import { GitLineage } from '../lineage/git-lineage.ts';
import type { Past } from '../lineage/past.ts';
import type { Loaded } from '../pass/run-pass.ts';

/** What the head wants of a cluster, in brief. */
export type HeadSummary =
  | { readonly problems: readonly Problem[] }
  /** `settings` is a digest of what waits for no stage. */
  | (SetFacts & { readonly digest: string; readonly settings: string });

const FULL_HASH = 40;

/** The head of a branch, and the earlier commits that its clusters are at or may go to. */
export class Branch {
  readonly head: string;
  readonly fleet: Fleet;
  readonly #past: Past;
  readonly #clusters: ReadonlyMap<string, Cluster>;
  readonly #summaries = new Map<string, Promise<HeadSummary>>();
  readonly #sets = new Map<string, Promise<SetFacts | undefined>>();

  constructor(past: Past) {
    this.head = past.head.commit;
    this.fleet = past.fleet;
    this.#past = past;
    this.#clusters = new Map(past.fleet.clusters.map((cluster) => [cluster.name, cluster]));
  }

  /** It throws if the head or the commit is invalid for the cluster, or if the commit is not to be had. */
  async resolve(cluster: Cluster, commit: string): Promise<Resolved & { readonly past: Past }> {
    const atHead = orRefuse(await resolveCluster(this.fleet, cluster), this.head);
    if (commit === this.head) return { ...atHead, past: this.#past };
    const past = await this.#past.behind(commit);
    if (!past) {
      throw new FermataError(
        'unknown-commit',
        `it is at commit ${commit.slice(0, 7)}, which cannot be read here`,
        {
          hint: 'Pull, and fetch all history: git fetch --unshallow, or in CI fetch-depth: 0.',
        },
      );
    }
    const head = { fleet: this.fleet, cluster, set: atHead.desired.set };
    return { ...orRefuse(await resolveEarlier(past.fleet, head), commit), past };
  }

  async load(cluster: Cluster, commit: string): Promise<Loaded> {
    const { desired, listing, past } = await this.resolve(cluster, commit);
    return { desired, commit, lineage: new GitLineage(past, cluster, listing) };
  }

  atHead(cluster: Cluster): Promise<HeadSummary> {
    return remember(this.#summaries, cluster.name, async () => {
      // Resolving a large fleet takes seconds, in which Leases must be renewed and webhooks answered.
      await setImmediate();
      const resolution = await resolveCluster(this.fleet, cluster);
      if (!resolution.valid) return { problems: resolution.problems };
      const { set } = resolution.desired;
      const suspended = set.releases.flatMap(({ id, policy }) => (policy.suspend ? id : []));
      const settings = digestOf([set.fleet, cluster.labels, cluster.spec, suspended]);
      return { ...factsOf(set), lacksCluster: false, digest: set.digest, settings };
    });
  }

  setOf(name: string, commit: string): Promise<SetFacts | undefined> {
    return remember(this.#sets, `${name} ${commit}`, () => this.#factsOf(name, commit));
  }

  /** `named` are the commits that clusters and rules name. */
  async facts(named: Iterable<string>): Promise<CommitFacts> {
    const distances = new Map([[this.head, 0]]);
    for (const commit of new Set(named)) {
      const span = await this.#past.sinceCommit(commit);
      if (span?.descent === 'yes') distances.set(commit, span.commits.size);
    }
    return {
      head: this.head,
      newestFirst: [...distances].sort(([, a], [, b]) => a - b).map(([commit]) => commit),
      setOf: (name, commit) => this.setOf(name, commit),
      definitionOf: async (name, commit, id) => {
        const set = await this.#setAt(name, commit);
        const release = set?.releases.find((one) => one.id === id);
        return set && release && definitionOf(release, set);
      },
      descends: async (commit, ancestor) =>
        (await (await this.#past.behind(commit))?.sinceCommit(ancestor))?.descent === 'yes',
      timeOf: async (commit) => (await this.#past.markOf(commit)).time * 1000,
      hasRulesOfHead: async (commit) => {
        const past = await this.#past.behind(commit);
        return past !== undefined && haveSameRules(past.fleet.spec, this.fleet.spec);
      },
    };
  }

  /** The whole of a hash that a person has shortened, if it names one commit of the history. */
  async inFull(hash: string): Promise<string> {
    if (hash.length >= FULL_HASH) return hash;
    const { commits } = await this.#past.since({ commit: 'none', time: 0 });
    const [only, other] = [...commits.keys()].filter((commit) => commit.startsWith(hash));
    return (other === undefined ? only : undefined) ?? hash;
  }

  async #factsOf(name: string, commit: string): Promise<SetFacts | undefined> {
    const cluster = this.#clusters.get(name);
    if (!cluster) return undefined;
    if (commit === this.head) {
      const summary = await this.atHead(cluster);
      return 'problems' in summary ? undefined : summary;
    }
    const [set, past] = [await this.#setAt(name, commit), await this.#past.behind(commit)];
    return set && past && { ...factsOf(set), lacksCluster: !counterpartOf(past.fleet, cluster) };
  }

  async #setAt(name: string, commit: string): Promise<DesiredSet | undefined> {
    await setImmediate();
    const [cluster, past] = [this.#clusters.get(name), await this.#past.behind(commit)];
    const resolution = cluster && past && (await resolveEarlier(past.fleet, { fleet: this.fleet, cluster }));
    return resolution?.valid ? resolution.desired.set : undefined;
  }
}

function factsOf(set: DesiredSet): Omit<SetFacts, 'lacksCluster'> {
  return { contents: contentsOf(set), ids: [...set.releases, ...set.configs].map(({ id }) => id) };
}

function orRefuse(resolution: Resolution, commit: string): Resolved {
  if (resolution.valid) return resolution;
  throw notApplied(commit, resolution.problems);
}

export function notApplied(commit: string, problems: readonly Problem[]): FermataError {
  const why = problems.slice(0, 3).map(describeProblem).join(' ');
  return new FermataError('invalid-repository', `commit ${commit.slice(0, 7)} is not applied: ${why}`);
}

/** Whether `resolve` threw for what git has or lacks, which no retry would change. */
export function isUnresolvable(error: unknown): boolean {
  return hasCode(error, 'unknown-commit', 'invalid-repository');
}
