import { remember } from '../collections.ts';
import { loadFleet, type FleetReading } from '../fleet/load-fleet.ts';
import type { Repository } from '../git/repository.ts';

export interface Commit {
  readonly commit: string;
  readonly reading: FleetReading;
}

const COMMITS_KEPT = 4;
/** A fleet reads its charts lazily, so it must not outlive the mirror that it came from. */
const KEPT_FOR = 60_000;

/** The fleet at a commit, read once for all the passes that need it. */
export class Commits {
  readonly #repository: Repository;
  readonly #readings = new Map<string, { commit: Promise<Commit>; expires: number }>();

  constructor(repository: Repository) {
    this.#repository = repository;
  }

  /** For a branch it always asks the server, so the answer is never older than the call. */
  async at(ref: string): Promise<Commit> {
    for (const [kept, { expires }] of this.#readings) if (expires < Date.now()) this.#readings.delete(kept);
    const known = this.#readings.get(ref);
    if (known) return known.commit;

    const { commit, tree } = await this.#repository.at(ref);
    const reading = remember(this.#readings, commit, () => ({
      commit: loadFleet(tree).then((fleet) => ({ commit, reading: fleet })),
      expires: Date.now() + KEPT_FOR,
    }));
    for (const kept of [...this.#readings.keys()].slice(0, -COMMITS_KEPT)) this.#readings.delete(kept);
    reading.commit.catch(() => this.#readings.delete(commit));
    return reading.commit;
  }
}
