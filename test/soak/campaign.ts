import type { TestCluster } from '../testbed/cluster.ts';
import { eventually } from '../testbed/eventually.ts';
import { createDice } from './dice.ts';
import { differences } from './differences.ts';
import { canBeDeployed, FIRST, isSound, nextCommit } from './model.ts';
import type { Setup } from './setups.ts';
import { createFleet } from './soak-fleet.ts';
import { Turmoil } from './turmoil.ts';
import { startWitness } from './witness.ts';

export interface Campaign {
  /** One for each stage. They share an etcd, and run Flux if a setup needs it. */
  clusters: TestCluster[];
  setups: Setup[];
  dist: string;
  /** That of the first fleet; each further one has the next number. It fixes setup, commits and faults, not timing. */
  seed: number;
  /** No round begins once so many have hit. */
  faults: number;
  /** How many run side by side. */
  fleets: number;
  onRound?: (tally: Tally) => void;
  onFailure?: (failure: Failure) => void;
}

export interface Failure {
  seed: number;
  problems: string[];
  /** The commits, the faults and the hubs' logs, in order. */
  journal: string[];
}

export interface Tally {
  faults: Record<string, number>;
  edits: Record<string, number>;
  /** The faults again, by the setup that they struck. */
  setups: Record<string, number>;
  /** Each ends with one sweep, and a comparison with git. */
  rounds: number;
  failures: Failure[];
}

const ROUNDS_PER_FLEET = 3;
export const total = (counts: Record<string, number>) => Object.values(counts).reduce((a, b) => a + b, 0);
const count = (counts: Record<string, number>, name: string) => (counts[name] = (counts[name] ?? 0) + 1);

export async function runCampaign(campaign: Campaign): Promise<Tally> {
  const tally: Tally = { faults: {}, edits: {}, setups: {}, rounds: 0, failures: [] };
  const isOver = () => total(tally.faults) >= campaign.faults || tally.failures.length >= 10;
  let { seed } = campaign;
  const work = async () => {
    while (!isOver()) {
      const outcome = await runFleet(campaign, seed++, tally, isOver);
      if (outcome.problems.length === 0) continue;
      tally.failures.push(outcome);
      campaign.onFailure?.(outcome);
    }
  };
  await Promise.all(Array.from({ length: campaign.fleets }, work));
  return tally;
}

/** One fleet's life, from an empty namespace to its last round or its first problem. */
async function runFleet(
  { clusters, setups, dist, onRound }: Campaign,
  seed: number,
  tally: Tally,
  isOver: () => boolean,
) {
  const [problems, journal]: string[][] = [[], []];
  const note = (line: string) => void journal.push(line);
  const report = (problem: string) => {
    problems.push(problem);
    note(`PROBLEM: ${problem}`);
  };
  const dice = createDice(`commits ${seed}`);
  const history = [FIRST];
  /** Where the history stood when the cluster was last seen to equal git. */
  let settled = 0;

  const setup = setups[seed % setups.length];
  note(`SETUP: ${setup.name}`);
  const fleet = await createFleet(setup, clusters, dist, note);
  const turmoil = new Turmoil(fleet, createDice(`faults ${seed}`), (fault, where = '') => {
    count(tally.faults, fault);
    count(tally.setups, setup.name);
    note(`FAULT: ${fault} ${where}`);
  });
  const open = () => history.slice(settled).filter(canBeDeployed);
  const witness = await startWitness(
    fleet.sites.map(({ cluster }) => cluster),
    fleet.name,
    open,
  );
  const compare = async () => {
    const found = fleet.sites.map(async ({ name, cluster }) =>
      (await differences(cluster, fleet.name, history[history.length - 1])).map((text) => `${name}: ${text}`),
    );
    return (await Promise.all(found)).flat();
  };
  /** A soak and an agent's polls take their time, so the sweep's effects may come after the hub is idle. */
  const sweep = async () => {
    note('SWEEP');
    await turmoil.sweep();
    if (setup.modes.join() !== 'push')
      await eventually(async () => (await compare()).length === 0, {
        timeout: 120_000,
        interval: 1000,
      }).catch(() => undefined);
    [...(await compare()), ...(await witness.offences())].forEach(report);
    settled = history.length - 1;
  };
  const commit = () => {
    const { model, edits } = nextCommit(history, dice);
    history.push(model);
    for (const edit of edits) count(tally.edits, edit);
    note(`COMMIT: ${edits.join(', ')} ${JSON.stringify(model)}`);
    return fleet.push(history);
  };

  try {
    // Calm, so that the first faults already find something to break.
    await fleet.push(history);
    await sweep();
    for (let round = 0; round < ROUNDS_PER_FLEET && problems.length === 0; round++) {
      for (let left = 3 + dice.below(4); left > 0 || !isSound(history[history.length - 1]); left--)
        await turmoil.meet(await commit());
      await sweep();
      tally.rounds++;
      onRound?.(tally);
      if (isOver()) break;
    }
  } catch (error) {
    report(`the campaign could not go on: ${String(error)}`);
  } finally {
    witness.stop();
    await fleet.close();
  }
  return { seed, problems, journal };
}
