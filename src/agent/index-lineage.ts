import { remember } from '../collections.ts';
import { DESCENDS, type Listed, type Mark, type Trace } from '../decide/trace.ts';
import { FermataError } from '../errors.ts';
import { finderOf } from '../fleet/objects.ts';
import { BUILT, writtenId, type Thing } from '../fleet/resolve/listing.ts';
import { SEALED } from '../fleet/resolve/resolve-config.ts';
import { writtenObject } from '../fleet/resolve/written.ts';
import type { Lineage } from '../lineage/lineage.ts';
import type { Index, Verdicts } from './protocol.ts';

/** An agent has no history, so it goes by the verdicts that the hub has put into the index. */
export class IndexLineage implements Lineage {
  readonly head: Mark;
  /** A removal was asked about, and the index did not say. */
  lacksVerdict = false;
  readonly #index: Index;
  readonly #finders = new Map<string, (id: string) => Trace | undefined>();

  constructor(index: Index) {
    this.#index = index;
    this.head = { commit: index.commit, time: index.time ?? 0 };
  }

  /** The hub reads origins from git. */
  originOf(): undefined {
    return undefined;
  }

  mayBeOlderThan(mark: Mark): Promise<boolean> {
    const { time = Infinity } = this.#index;
    return Promise.resolve(this.#verdictsFor(mark)?.mayBeOlder ?? time <= mark.time);
  }

  trace({ id, entry }: Thing, { mark }: Listed): Promise<Trace> {
    const verdicts = this.#verdictsFor(mark);
    if (!verdicts) {
      this.lacksVerdict = true;
      const hint =
        this.#index.verdicts === undefined
          ? 'Upgrade the hub.'
          : 'It gives one after this report, once it has read the head of its branch.';
      return Promise.reject(
        new FermataError('hub', "the hub's index has no verdict on this removal", { hint }),
      );
    }
    const { traces, ...relation } = verdicts;
    const find = remember(this.#finders, mark.commit, () =>
      finderOf(traces.map((one) => [one.id, one.trace])),
    );
    // The hub cannot read names that SOPS encrypted, and builds nothing, so it judges such a file or entry as a whole.
    const ofSealed = (): Trace | undefined => {
      const files = traces.filter(
        (one) =>
          entry !== undefined &&
          one.entry === entry &&
          [SEALED, BUILT].some((start) => one.id.startsWith(start)),
      );
      return (files.find(({ trace }) => trace.cause?.type === 'blank') ?? files[0])?.trace;
    };
    return Promise.resolve(
      find(id) ??
        find(writtenId(entry ?? '', writtenObject(id))) ??
        ofSealed() ?? { ...relation, upTo: this.head },
    );
  }

  #verdictsFor({ commit }: Mark): Verdicts | undefined {
    return commit === this.head.commit ? { ...DESCENDS, traces: [] } : this.#index.verdicts?.[commit];
  }
}
