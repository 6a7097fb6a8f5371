import { remember } from '../collections.ts';
import { UNCOMMITTED, type Mark } from '../decide/trace.ts';
import { FermataError, hasCode } from '../errors.ts';
import type { Fleet } from '../fleet/load-fleet.ts';
import { mayPrecede, spanOf, type ReadLinks, type Span } from '../git/ancestry.ts';
import type { Repository } from '../git/repository.ts';
import type { Commits } from './commits.ts';
import { countImplied } from './fleet-count.ts';

/** The history behind one commit. All clusters share it, so each question goes to git once. */
export class Past {
  readonly head: Mark;
  readonly fleet: Fleet;
  readonly #repository: Repository;
  readonly #commits: Commits;
  readonly #links: ReadLinks;
  readonly #spans = new Map<string, Promise<Span>>();
  readonly #present = new Map<string, Promise<boolean>>();
  readonly #others = new Map<string, Promise<Past | undefined>>();
  readonly #orders = new Map<string, Promise<boolean>>();
  readonly #counts = new Map<string, Promise<Record<string, number> | undefined>>();

  private constructor(repository: Repository, commits: Commits, fleet: Fleet, head: Mark, links: ReadLinks) {
    this.#repository = repository;
    this.#commits = commits;
    this.#links = links;
    this.fleet = fleet;
    this.head = head;
  }

  /** With no commit, `fleet` is a working tree's, which counts as a new child of `HEAD`. */
  static async of(
    repository: Repository,
    commits: Commits,
    commit: string | undefined,
    fleet: Fleet,
  ): Promise<Past> {
    if (commit !== undefined) {
      const time = (await repository.links(commit))?.time ?? 0;
      return new Past(repository, commits, fleet, { commit, time }, repository.links);
    }
    const parent = await repository.at('HEAD').catch((error: unknown) => {
      // A folder that git does not know has no history.
      if (!(error instanceof FermataError)) throw error;
    });
    const own = { parents: parent ? [parent.commit] : [], time: Number.MAX_SAFE_INTEGER };
    const links: ReadLinks = async (one) => (one === UNCOMMITTED ? own : repository.links(one));
    return new Past(repository, commits, fleet, { commit: UNCOMMITTED, time: own.time }, links);
  }

  /** The history behind another commit of the repository. Nothing if that is invalid, or not to be had. */
  behind(commit: string): Promise<Past | undefined> {
    return once(this.#others, commit, async () => {
      if (commit === this.head.commit) return this;
      const read = (await this.#isToBeHad(commit)) ? await this.fleetAt(commit) : undefined;
      return read?.isValid ? Past.of(this.#repository, this.#commits, commit, read.fleet) : undefined;
    });
  }

  /** `since`, for a commit whose time is not known. Nothing if it is not to be had. */
  async sinceCommit(commit: string): Promise<Span | undefined> {
    return (await this.#isToBeHad(commit)) ? this.since(await this.markOf(commit)) : undefined;
  }

  /** After a force push the server may have dropped a commit. */
  #isToBeHad(commit: string): Promise<boolean> {
    return once(this.#present, commit, async () => {
      if (await this.#links(commit)) return true;
      if (!(await this.#repository.has(commit))) return false;
      return this.#repository.at(commit).then(
        () => true,
        async (error: unknown) => {
          if (!hasCode(error, 'git')) throw error;
          // This throws if the server is simply down.
          await this.#repository.at('HEAD');
          return false;
        },
      );
    });
  }

  async markOf(commit: string): Promise<Mark> {
    return { commit, time: (await this.#links(commit))?.time ?? 0 };
  }

  mayBeOlderThan(mark: Mark): Promise<boolean> {
    return once(this.#orders, mark.commit, () => mayPrecede(this.#links, this.head, mark));
  }

  /** The commits after `base`, fetched if the repository can do that. */
  since(base: Mark): Promise<Span> {
    return once(this.#spans, base.commit, async () => {
      for (let step = 0; ; step++) {
        const span = await spanOf(this.#links, base, this.head.commit);
        const lacksMore = step === 0 ? span.isCut : span.descent === 'unknown';
        if (!lacksMore || !(await this.#repository.deepen(this.head.commit, step))) return span;
      }
    });
  }

  /** Nothing for a commit that is not to be had. Of an invalid one, what could be read. */
  async fleetAt(commit: string): Promise<{ fleet: Fleet; isValid: boolean } | undefined> {
    if (commit === this.head.commit) return { fleet: this.fleet, isValid: true };
    if (!(await this.#repository.has(commit))) return undefined;
    const { reading } = await this.#commits.at(commit);
    return { fleet: reading.valid ? reading.fleet : reading.partial, isValid: reading.valid };
  }

  /** See `countImplied`. Nothing if either commit is not to be had. */
  impliedBetween(before: string, after: string): Promise<Record<string, number> | undefined> {
    return once(this.#counts, `${before} ${after}`, async () => {
      const [old, current] = [await this.fleetAt(before), await this.fleetAt(after)];
      return old && current && countImplied(old.fleet, current.fleet);
    });
  }
}

/** A failure is not remembered. */
function once<T>(answers: Map<string, Promise<T>>, key: string, ask: () => Promise<T>): Promise<T> {
  const answer = remember(answers, key, ask);
  answer.catch(() => answers.delete(key));
  return answer;
}
