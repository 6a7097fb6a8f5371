import { groupBy, remember, someOf } from '../../collections.ts';
import { soakEnd, type LoggedSet, type SetLog } from '../set-log.ts';
import { isLater } from './commit-order.ts';
import type { CommitFacts, Member, StageInput } from './types.ts';

/** How far one cluster has come with its desired set of one commit. */
export interface Verdict {
  readonly member: Member;
  /**
   * `behind`: it has yet to get the set, or left it too soon. `untried`: it cannot get it, being unreachable or invalid.
   * `set-aside`: a release that the commit changes is suspended or overridden.
   */
  readonly type:
    'passed' | 'soaking' | 'changing' | 'behind' | 'set-aside' | 'failed' | 'untried' | 'unknown';
  readonly reason?: string | undefined;
  readonly until?: number | undefined;
  /** It has that set now. */
  readonly isOnIt?: boolean;
  /** It has never had the set, and the commit does not list it. */
  readonly isNewer?: boolean;
  /** It is behind, and at a later commit. */
  readonly hasMovedOn?: boolean;
}

/** The verdicts on a stage's clusters, the frozen aside. */
export class Tally {
  readonly verdicts: readonly Verdict[];
  readonly #stage: StageInput;
  readonly #byType: ReadonlyMap<Verdict['type'], readonly Verdict[]>;

  constructor(stage: StageInput, verdicts: readonly Verdict[]) {
    this.verdicts = verdicts;
    this.#stage = stage;
    this.#byType = groupBy(verdicts, ({ type }) => type);
  }

  of(...types: Verdict['type'][]): Verdict[] {
    return types.flatMap((type) => this.#byType.get(type) ?? []);
  }

  get isHalted(): boolean {
    const failures = this.of('failed', 'untried').length;
    return failures > this.#stage.maxFailures || (failures > 0 && failures === this.verdicts.length);
  }

  get hasPassed(): boolean {
    const open = this.of('soaking', 'changing', 'behind', 'set-aside', 'unknown').filter(
      ({ isNewer }) => !isNewer,
    );
    // A cluster that will never have the commit is put up with like one that has failed it.
    const missed = this.of('failed', 'untried').length + open.length;
    return (
      this.of('passed').length > 0 &&
      open.every(({ hasMovedOn }) => hasMovedOn) &&
      missed <= this.#stage.maxFailures
    );
  }
}

export interface Situation {
  readonly commits: CommitFacts;
  readonly tallies: Tallies;
  readonly now: number;
}

export function setsOf({ standing }: Member): SetLog {
  return standing.type === 'known' ? standing.sets : [];
}

/** Answers whether stages have passed commits. Sets are compared, so a cluster passes a commit that it never saw. */
export class Tallies {
  readonly #stages: readonly StageInput[];
  readonly #commits: CommitFacts;
  readonly #known = new Map<string, Promise<Tally>>();

  constructor(stages: readonly StageInput[], commits: CommitFacts) {
    this.#stages = stages;
    this.#commits = commits;
  }

  /** `next` is the stage that waits for this one. What a commit changes is measured from where that is. */
  of(
    stage: StageInput,
    commit: string,
    next = this.#stages[this.#stages.indexOf(stage) + 1],
  ): Promise<Tally> {
    return remember(this.#known, `${stage.name} ${commit} ${next?.name ?? ''}`, async () => {
      const verdicts: Verdict[] = [];
      const bases = next && new Set(next.members.flatMap((member) => setsOf(member)[0]?.commit ?? []));
      for (const member of stage.members)
        if (!member.isFrozen) verdicts.push(await this.#verdict(member, stage.soak, commit, bases));
      return new Tally(stage, verdicts);
    });
  }

  /** The first stage before this one that has not passed the commit. */
  async obstacle(
    stage: StageInput,
    commit: string,
  ): Promise<{ stage: StageInput; tally: Tally } | undefined> {
    for (const earlier of this.#stages.slice(0, this.#stages.indexOf(stage))) {
      const tally = await this.of(earlier, commit, stage);
      if (!tally.hasPassed) return { stage: earlier, tally };
    }
    return undefined;
  }

  /** The newest commit that every stage before this one has passed. */
  async newestFor(stage: StageInput): Promise<string | undefined> {
    for (const commit of this.#commits.newestFirst) if (!(await this.obstacle(stage, commit))) return commit;
    return undefined;
  }

  /** The contents of a cluster's set at a commit. Its log saves asking git. */
  async contentsOf(member: Member, commit: string): Promise<string | undefined> {
    const logged =
      commit === this.#commits.head ? undefined : setsOf(member).find((set) => set.commit === commit);
    return logged?.contents ?? (await this.#commits.setOf(member.name, commit))?.contents;
  }

  async #verdict(
    member: Member,
    soak: number,
    commit: string,
    bases?: ReadonlySet<string>,
  ): Promise<Verdict> {
    const { standing, name } = member;
    if (standing.type !== 'known')
      return { member, type: standing.type === 'unknown' ? 'unknown' : 'untried', reason: standing.reason };
    const contents = await this.contentsOf(member, commit);
    if (contents === undefined) return { member, type: 'untried', reason: 'the commit is invalid for it' };
    const set = standing.sets.find((one) => one.contents === contents);
    const { newestFirst } = this.#commits;
    const hasMovedOn = newestFirst
      .slice(0, Math.max(0, newestFirst.indexOf(commit)))
      .includes(standing.sets[0]?.commit ?? '');
    if (!set) {
      const isNewer = (await this.#commits.setOf(name, commit))?.lacksCluster === true;
      return { member, type: 'behind', isNewer, hasMovedOn };
    }

    const isOnIt = set === standing.sets[0];
    const verdict = (type: Verdict['type'], more: Partial<Verdict> = {}): Verdict => ({
      member,
      type,
      isOnIt,
      ...more,
    });
    if (set.state === 'failed') {
      // Only a cluster that has a set retries it. So when a later commit brings one back, its old failure must not halt that.
      const isBroughtBack = !isOnIt && (await isLater(commit, standing.sets[0] ?? set, this.#commits));
      return isBroughtBack ? verdict('behind') : verdict('failed', { reason: set.reason });
    }
    if (set.state === 'changing') return isOnIt ? verdict('changing') : verdict('behind', { hasMovedOn });
    const changed = bases ? await this.#changedAmongSetAside(name, set, commit, bases) : [];
    if (changed.length > 0)
      return verdict('set-aside', { reason: `${someOf(changed)} is suspended or overridden` });
    if ((set.soaked ?? 0) >= soak) return verdict('passed');
    return isOnIt
      ? verdict('soaking', { until: soakEnd(standing.sets, soak) })
      : verdict('behind', { hasMovedOn });
  }

  async #changedAmongSetAside(
    cluster: string,
    { setAside = [] }: LoggedSet,
    commit: string,
    bases: ReadonlySet<string>,
  ): Promise<string[]> {
    const changed: string[] = [];
    for (const id of setAside) {
      const [now, ...before] = await Promise.all(
        [commit, ...bases].map((one) => this.#commits.definitionOf(cluster, one, id)),
      );
      if (before.length === 0 || before.some((definition) => definition !== now)) changed.push(id);
    }
    return changed;
  }
}
