import type { ItemResult } from '../../src/decide/outcome.ts';
import { decideRollout } from '../../src/decide/rollout/decide-rollout.ts';
import type { CommitFacts, Course, Rollout } from '../../src/decide/rollout/types.ts';
import { beginSet, endSet, isSoaking, noteHealth, type SetLog } from '../../src/decide/set-log.ts';
import type { StageRules } from '../../src/fleet/stages.ts';
import type { ClusterRecord } from '../../src/hub/cluster-record.ts';
import { isAwaited, pushStanding } from '../../src/hub/stages/known-standing.ts';
import type { Assignment } from '../../src/hub/stages/rollout-record.ts';
import { createDice } from '../soak/dice.ts';

// A hub and its clusters, a minute at a time. The decision, the log of sets and what the hub makes of its records are
// the real ones. What has really passed is kept apart, in `truth`, which no decision reads.

const MINUTE = 60_000;
const SWEEP_EVERY = 10;

interface Version {
  id: number;
  /** It fails on clusters of this stage and the later ones: at once, or some minutes after it has converged. */
  fault?: { from: number; after: number };
}
/** One version that all clusters share, and one for each stage. */
type Commit = Version[];

interface Cluster {
  name: string;
  stage: number;
  isDown: boolean;
  ledger: SetLog;
  isPassQueued: boolean;
  running?: { ends: number; began: number; isInTurn: boolean };
  truth: { passed: Set<string>; converged: string[]; has?: string; since?: number };
}

/** `mishaps` is the percentage of passes that fail for no fault of their commit. Any commit may then be reverted. */
export function simulate(seed: string, rules: (StageRules & { size: number })[], mishaps = 0) {
  const [dice, luck] = [createDice(seed), createDice(`luck ${seed}`)];
  const clusters = rules.flatMap(({ name, size }, stage) =>
    Array.from({ length: size }, (_, n): Cluster => ({
      name: `${name}-${n}`,
      stage,
      isDown: false,
      ledger: [],
      isPassQueued: false,
      truth: { passed: new Set(), converged: [] },
    })),
  );
  const byName = new Map(clusters.map((cluster) => [cluster.name, cluster]));
  const members = rules.map((_, stage) => clusters.filter((cluster) => cluster.stage === stage));
  let versions = 0;
  const commits: Commit[] = [[0, ...rules].map(() => ({ id: versions++ }))];
  let [now, promoted] = [MINUTE, undefined as number | undefined];
  let store = emptyStore();
  let last: Rollout | undefined;
  const violations: string[] = [];
  const seen = { changes: 0, reverts: 0, halts: 0, wipes: 0, fullBatches: 0 };

  function emptyStore() {
    const [records, assignments] = [new Map<string, ClusterRecord>(), new Map<string, Assignment>()];
    return { records, assignments, courses: new Map() as ReadonlyMap<string, Course> };
  }
  const partsOf = ({ stage }: Cluster, commit: string) =>
    [0, stage + 1].map((part) => commits[Number(commit)][part]);
  const contentsOf = (cluster: Cluster, commit: string) =>
    partsOf(cluster, commit)
      .map(({ id }) => id)
      .join('/');
  const failsAfter = (cluster: Cluster, commit: string) =>
    Math.min(
      ...partsOf(cluster, commit).map(({ fault }) =>
        fault && cluster.stage >= fault.from ? fault.after : Infinity,
      ),
    );
  const head = () => String(commits.length - 1);

  async function round() {
    const facts: CommitFacts = {
      head: head(),
      newestFirst: commits.map((_, index) => String(index)).reverse(),
      setOf: async (name, commit) => ({
        contents: contentsOf(byName.get(name), commit),
        ids: [],
        lacksCluster: false,
      }),
      definitionOf: async () => undefined,
      descends: async (commit, ancestor) => Number(commit) > Number(ancestor),
      timeOf: async () => 0,
      hasRulesOfHead: async () => true,
    };
    const recordsOf = (name: string) => ({
      record: store.records.get(name),
      assignment: store.assignments.get(name),
      now,
    });
    const stages = rules.map((stage, index) => ({
      ...stage,
      promoted: stage.manual ? promoted?.toString() : undefined,
      before: store.courses.get(stage.name),
      members: members[index].map(({ name }) => ({
        name,
        isFrozen: false,
        isMovable: true,
        standing: pushStanding(recordsOf(name), false),
      })),
    }));
    last = await decideRollout(stages, facts, now);
    store.courses = last.courses;
    seen.halts += Number(last.stages.some(({ state }) => state === 'halted'));
    for (const [name, { commit, why, isChange, needsLook, isAhead }] of last.targets) {
      const { record, assignment: before } = recordsOf(name);
      const awaited = isAwaited({ record, assignment: before });
      const isAsked = isChange || (needsLook && !awaited);
      store.assignments.set(name, {
        commit,
        isAhead,
        from: [record?.sets?.[0]?.commit, before?.commit],
        contents:
          isChange || why === 'reverts'
            ? contentsOf(byName.get(name), commit)
            : awaited
              ? before.contents
              : undefined,
        same: commit && !isChange ? contentsOf(byName.get(name), commit) : undefined,
        asked: isAsked ? now : awaited ? before.asked : undefined,
      });
      if (isAsked) byName.get(name).isPassQueued = true;
    }
  }

  function check(cluster: Cluster, commit: string) {
    const contents = contentsOf(cluster, commit);
    const { converged, has } = cluster.truth;
    if (commit === head() || store.assignments.get(cluster.name)?.isAhead) {
      if (
        converged
          .filter((one) => one !== has)
          .slice(-3)
          .includes(contents)
      )
        return (seen.reverts++, false);
    }
    seen.changes++;
    for (const [stage, { name, maxFailures }] of rules.slice(0, cluster.stage).entries()) {
      const unproven = members[stage].filter((one) => !one.truth.passed.has(contentsOf(one, commit))).length;
      if (unproven > maxFailures)
        violations.push(`${cluster.name} got ${commit}, which ${unproven} of ${name} have not passed`);
    }
    return true;
  }

  function report(cluster: Cluster, passed: number, isUnreached = false) {
    const sets = isUnreached ? store.records.get(cluster.name)?.sets : cluster.ledger;
    store.records.set(cluster.name, { version: 1, running: false, drift: {}, passed, sets, isUnreached });
  }

  function beginPass(cluster: Cluster) {
    cluster.isPassQueued = false;
    const { commit: sent, from = [], isAhead } = store.assignments.get(cluster.name) ?? {};
    const own = cluster.ledger[0]?.commit;
    const commit = own === undefined || from.includes(own) ? (sent ?? own) : own;
    if (cluster.isDown || commit === undefined) return report(cluster, now, cluster.isDown);
    const contents = contentsOf(cluster, commit);
    const isChange = contents !== cluster.truth.has;
    const isInTurn = isChange && check(cluster, commit);
    if (isChange) Object.assign(cluster.truth, { has: contents, since: undefined });
    cluster.ledger = beginSet(cluster.ledger, { contents, commit, isAhead }, now);
    cluster.running = { began: now, ends: now + (isChange ? dice.below(3) * MINUTE : 0), isInTurn };
  }

  function endPass(cluster: Cluster) {
    const { truth, running, stage } = cluster;
    const after = luck.chance(mishaps) ? 0 : failsAfter(cluster, cluster.ledger[0].commit) * MINUTE;
    const item: ItemResult = { id: 'shop/api', state: after === 0 ? 'failed' : 'ready' };
    cluster.ledger = endSet(cluster.ledger, [item], now);
    if (after > 0) {
      truth.since ??= now;
      truth.converged = [...truth.converged.filter((one) => one !== truth.has), truth.has];
      const isHealthy = now - truth.since < after;
      if (isHealthy && now - truth.since >= rules[stage].soak) truth.passed.add(truth.has);
      if (isSoaking(cluster.ledger, rules[stage].soak))
        cluster.ledger = noteHealth(cluster.ledger, isHealthy ? undefined : 'unhealthy', now);
    }
    report(cluster, running.began);
    cluster.running = undefined;
  }

  function commit(isFaulty: boolean) {
    const next = [...commits.at(-1)];
    const fault = { from: dice.below(rules.length), after: dice.pick([0, 0, 2]) };
    next[dice.chance(60) ? 0 : dice.below(next.length)] = {
      id: versions++,
      fault: isFaulty ? fault : undefined,
    };
    commits.push(next);
  }

  function disturb() {
    const isBad = commits.at(-1).some(({ fault }) => fault);
    if (isBad && dice.chance(10))
      commits.push(dice.chance(50) ? commits.findLast((one) => one.every(({ fault }) => !fault)) : mended());
    else if (dice.chance(12)) commit(dice.chance(25));
    if (commits.length > 1 && luck.chance(mishaps)) commits.push(commits.at(-2));
    if (dice.chance(8))
      promoted = dice.chance(70) ? Number(last?.stages.at(-2).commit ?? 0) : dice.below(commits.length);
    if (dice.chance(10)) dice.pick(dice.pick(members)).isDown = true;
    for (const cluster of clusters) if (cluster.isDown && dice.chance(15)) cluster.isDown = false;
    // A restart loses the queue.
    if (dice.chance(3)) for (const cluster of clusters) cluster.isPassQueued = false;
    if (dice.chance(1)) [store] = [emptyStore(), seen.wipes++];
  }
  const mended = () => commits.at(-1).map((version) => (version.fault ? { id: versions++ } : version));

  async function minute(isRoundLost: boolean) {
    now += MINUTE;
    const isSweep = (now / MINUTE) % SWEEP_EVERY === 0;
    if (isSweep || !isRoundLost) await round();
    for (const cluster of clusters)
      if (!cluster.running && (cluster.isPassQueued ||= isSweep)) beginPass(cluster);
    for (const [stage, { name, batch }] of rules.entries()) {
      // A revert takes no place, also while it cuts short the change that it undoes.
      const changing = members[stage].filter(
        (one) => one.running?.isInTurn && !store.assignments.get(one.name)?.isAhead,
      ).length;
      if (changing > batch) violations.push(`${changing} of ${name} are changing at once`);
      seen.fullBatches += Number(changing === batch);
    }
    for (const cluster of clusters) if (cluster.running && cluster.running.ends <= now) endPass(cluster);
  }

  return {
    violations,
    seen,
    async turmoil(minutes: number) {
      for (let n = 0; n < minutes; n++) await (disturb(), minute(dice.chance(20)));
    },
    /** A good commit each minute. It gives how many commits the first cluster of the last stage has had. */
    async stream(minutes: number) {
      for (let n = 0; n < minutes; n++) await (commit(false), minute(false));
      return members.at(-1)[0].truth.converged.length;
    },
    /** Ends the faults, and gives the clusters that are not at the head once the rollout rests. */
    async calm(longest: number) {
      mishaps = 0;
      commits.push(mended());
      promoted = commits.length - 1;
      for (const cluster of clusters) cluster.isDown = false;
      const behind = () =>
        clusters.filter(
          (one) => one.truth.has !== contentsOf(one, head()) || one.ledger[0].state !== 'converged',
        );
      for (let n = 0; n < longest && behind().length > 0; n++) await minute(false);
      return behind().map(({ name }) => name);
    },
  };
}
