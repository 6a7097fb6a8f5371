import { sleep } from '../async.ts';
import type { PassResult } from '../decide/outcome.ts';
import { decideRollout } from '../decide/rollout/decide-rollout.ts';
import type { Rollout, Standing } from '../decide/rollout/types.ts';
import type { SetLog } from '../decide/set-log.ts';
import { FermataError } from '../errors.ts';
import type { Cluster } from '../fleet/load-fleet.ts';
import { stagesOf, type Stage } from '../fleet/stages.ts';
import { detailOfStage, stateOfStage } from '../report/stage-text.ts';
import { Branch } from '../stages/branch.ts';
import { rolloutInputs } from '../stages/inputs.ts';
import type { Order } from '../stages/ordered-pass.ts';
import { printNotice, type Host } from './console.ts';
import {
  followedBy,
  preparePasses,
  type FleetPasses,
  type Passes,
  type PassOptions,
  type Source,
} from './passes.ts';
import { isPull, needsHub, NOT_READ, readStandings, stagesUpTo } from './standings.ts';

export interface StageOptions extends PassOptions {
  readonly waitStages?: boolean;
  readonly hub?: string;
}

/** How often `--wait-stages` looks at the branch, and at clusters that others move. */
const POLL = 3000;

/** Passes on the selected clusters, a batch at a time and a stage at a time, for as long as the rollout lets them. */
export async function runStagedPasses(
  host: Host,
  source: Source,
  selected: readonly Cluster[],
  options: StageOptions,
): Promise<FleetPasses> {
  const movable = selected.filter((cluster) => !isPull(cluster) && !cluster.spec.suspend);
  const all = stagesOf(source.fleet);
  const pulling = stagesUpTo(all, movable)
    .slice(0, -1)
    .flatMap(({ clusters }) => clusters.filter((cluster) => isPull(cluster) && !cluster.spec.suspend));
  if (pulling.length > 0 && options.hub === undefined)
    throw new FermataError('usage', needsHub(pulling), {
      hint: 'Add --hub URL, and set FERMATA_STATUS_TOKEN.',
    });

  const passes = await preparePasses(host, source, options);
  const run = new StagedRun(host, passes, stagesUpTo(all, selected), new Set(movable), options);
  await run.read();
  let rollout = await run.advance();
  while (options.waitStages && (await run.wait(rollout))) rollout = await run.advance();
  // What is left is held, and gets a pass at its own commit. That may show it to be free to go on.
  await run.pass(
    selected.filter(({ name }) => !run.results.has(name)),
    rollout,
  );
  rollout = await run.advance();
  const results = selected.flatMap(({ name }) => run.results.get(name) ?? []);
  return { results, problems: passes.problems(), stages: rollout.stages };
}

class StagedRun {
  readonly results = new Map<string, PassResult>();
  readonly #host: Host;
  readonly #passes: Passes;
  readonly #stages: readonly Stage[];
  readonly #movable: ReadonlySet<Cluster>;
  readonly #options: StageOptions;
  readonly #branch: Branch;
  /** Each pass that has been run, so that none is repeated. */
  readonly #tried = new Set<string>();
  #standings = new Map<string, Standing>();
  #said = '';
  #overdue = 0;

  constructor(
    host: Host,
    passes: Passes,
    stages: readonly Stage[],
    movable: ReadonlySet<Cluster>,
    options: StageOptions,
  ) {
    this.#host = host;
    this.#passes = passes;
    this.#stages = stages;
    this.#movable = movable;
    this.#options = options;
    this.#branch = new Branch(passes.past);
  }

  async read(): Promise<void> {
    const { hub, dryRun } = this.#options;
    const getsPass = (cluster: Cluster): boolean => !dryRun && this.#movable.has(cluster);
    const { connector } = this.#passes;
    this.#standings = await readStandings(this.#stages, {
      host: this.#host,
      fleet: this.#branch.fleet,
      connector,
      hub,
      getsPass,
    });
  }

  /** Runs passes until the rollout asks for no more. */
  async advance(): Promise<Rollout> {
    const of = (cluster: Cluster): { standing: Standing; isMovable: boolean } => ({
      standing: this.#standings.get(cluster.name) ?? NOT_READ,
      isMovable: this.#movable.has(cluster),
    });
    for (;;) {
      const rollout = await decideRollout(
        ...(await rolloutInputs(this.#branch, this.#stages, { of })),
        Date.now(),
      );
      const wave = this.#host.signal.aborted ? [] : this.#nextWave(rollout);
      if (wave.length === 0) return rollout;
      await this.pass(wave, rollout);
    }
  }

  async pass(clusters: readonly Cluster[], rollout: Rollout): Promise<void> {
    if (clusters.length === 0) return;
    const orderOf = (cluster: Cluster): Order => {
      const target = rollout.targets.get(cluster.name);
      return {
        commit: target?.commit,
        isAhead: target?.isAhead,
        soak: this.#stages.find(({ name }) => name === target?.stage)?.soak,
        from: this.#setsOf(cluster)
          .slice(0, 1)
          .map(({ commit }) => commit),
        load: (commit) => this.#branch.load(cluster, commit),
      };
    };
    for (const cluster of clusters)
      this.#tried.add(keyOf(cluster, rollout)).add(keyOf(cluster, rollout, false));
    for (const { result, sets } of await this.#passes.run(clusters, orderOf)) {
      const { cluster, status, reason = '' } = result;
      this.results.set(cluster, followedBy(this.results.get(cluster), result));
      if (this.#options.dryRun) continue;
      if (sets) this.#standings.set(cluster, { type: 'known', sets });
      else if (status === 'error') this.#standings.set(cluster, { type: 'unreachable', reason });
    }
  }

  /** Waits until the rollout may be able to go on. False if only a person, or another commit, can make it. */
  async wait({ stages, wakeAt }: Rollout): Promise<boolean> {
    const isOfHub = (index: number): boolean =>
      this.#options.hub !== undefined && this.#stages[index]?.clusters.some(isPull) === true;
    const index = stages.findIndex(
      ({ state }, at) => state === 'soaking' || (state === 'rolling-out' && isOfHub(at)),
    );
    const busy = stages[index];
    // A soak may end between a look and the decision. One that is still overdue after another look will stay so.
    this.#overdue = wakeAt === undefined && !isOfHub(index) ? this.#overdue + 1 : 0;
    if (!busy || this.#overdue > 1 || stages.slice(0, index).some(({ state }) => state === 'halted'))
      return false;
    const saying = `stage ${busy.name} is ${stateOfStage(busy)} ${detailOfStage(busy)}`.trim();
    if (saying !== this.#said) printNotice(this.#host, (this.#said = saying));
    const { signal } = this.#host;
    const until = isOfHub(index) ? Date.now() + POLL : (wakeAt ?? 0);
    do {
      await sleep(Math.max(0, Math.min(POLL, until - Date.now())), signal).catch(() => undefined);
      if (signal.aborted || (await this.#passes.watch?.hasNewerCommit())) return false;
    } while (Date.now() < until);

    const commitOf = (cluster: Cluster): string | undefined => this.#setsOf(cluster)[0]?.commit;
    const [before, known] = [this.#standings, new Map([...this.#movable].map((one) => [one, commitOf(one)]))];
    await this.read();
    const moved = [...known].find(([cluster, commit]) => commit && (commitOf(cluster) ?? commit) !== commit);
    if (moved) {
      // By the old standings, each pass finds its cluster elsewhere, and leaves it there.
      this.#standings = before;
      printNotice(
        this.#host,
        `Another run has taken ${moved[0].name} to another commit, so this one stops waiting.`,
      );
      return false;
    }
    for (const key of this.#tried) if (key.endsWith(LOOK)) this.#tried.delete(key);
    return true;
  }

  #setsOf({ name }: Cluster): SetLog {
    const standing = this.#standings.get(name);
    return standing?.type === 'known' ? standing.sets : [];
  }

  /** Reverts first. Then the earliest stage with work, and in it retries before changes, which they may halt. */
  #nextWave(rollout: Rollout): Cluster[] {
    const due = (stage: Stage, test: (cluster: Cluster) => boolean): Cluster[] =>
      stage.clusters.filter(
        (one) => this.#movable.has(one) && !this.#tried.has(keyOf(one, rollout)) && test(one),
      );
    const is = (cluster: Cluster, why: string): boolean => rollout.targets.get(cluster.name)?.why === why;
    const isRetry = (cluster: Cluster): boolean =>
      !rollout.targets.get(cluster.name)?.isChange && this.#setsOf(cluster)[0]?.state === 'failed';
    const isActive = (cluster: Cluster): boolean =>
      is(cluster, 'follows') || rollout.targets.get(cluster.name)?.needsLook === true;
    const waves = [
      this.#stages.flatMap((stage) => due(stage, (one) => is(one, 'reverts'))),
      ...this.#stages.flatMap((stage) => [
        due(stage, (one) => isActive(one) && isRetry(one)),
        due(stage, isActive),
      ]),
    ];
    return waves.find((wave) => wave.length > 0) ?? [];
  }
}

const LOOK = ' look';

function keyOf({ name }: Cluster, { targets }: Rollout, isLook = targets.get(name)?.needsLook): string {
  return `${name} ${targets.get(name)?.commit ?? ''}${isLook ? LOOK : ''}`;
}
