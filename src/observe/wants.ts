import pLimit from 'p-limit';

import { remember } from '../collections.ts';
import type { Taker } from '../decide/deletion.ts';
import type { Removal } from '../decide/guards.ts';
import { entryOf, isUnsettled, type Ledger } from '../decide/ledger.ts';
import type { WantedObject } from '../decide/observations.ts';
import { heldSlips, slipAfter, type HeldSlip } from '../decide/slips.ts';
import type { DesiredItem, DesiredSet } from '../fleet/desired-set.ts';
import { finderOf, nameOf } from '../fleet/objects.ts';
import { Interruption } from '../helm/interruption.ts';
import { isOutage } from '../kube/api-error.ts';

/**
 * The keys of the objects that an item will have, or `unchanged` if it keeps what it has. It gives `atLeast`
 * if it had to render without some of its values, and it may throw.
 */
export type Foresee = (
  item: DesiredItem,
) => Promise<readonly string[] | { atLeast: readonly string[] } | 'unchanged'>;

/** `unknown` if the item cannot be rendered, and `unanswered` if the API server failed meanwhile. */
type Forecast = Awaited<ReturnType<Foresee>> | 'unknown' | 'unanswered';

const finders = new WeakMap<object, (key: string) => true | undefined>();

function includes(wants: Forecast | undefined, key: string): boolean {
  if (typeof wants !== 'object') return false;
  const keys = 'atLeast' in wants ? wants.atLeast : wants;
  return remember(finders, keys, () => finderOf(keys.map((one) => [one, true] as const)))(key) === true;
}

/**
 * What each release and config entry of a pass wants, so that an object can pass from one to another in
 * either order. Nothing is rendered for this until something is about to be deleted or taken.
 */
export class Wants {
  readonly #ledger: Ledger;
  readonly #removals: ReadonlyMap<string, Removal>;
  readonly #slips: readonly HeldSlip[];
  readonly #suspended: ReadonlySet<string>;
  readonly #foresee: Foresee;
  /** Those that may change in this pass. They stay listed once they have. */
  readonly #changing: Map<string, DesiredItem>;
  readonly #foreseen = new Map<string, Promise<Forecast>>();
  readonly #rendering = pLimit(4);
  readonly #stated = new Map<string, readonly string[]>();
  readonly #reserved = new Map<string, string>();

  constructor(
    set: DesiredSet,
    ledger: Ledger,
    removals: ReadonlyMap<string, Removal>,
    suspended: readonly string[],
    foresee: Foresee,
  ) {
    this.#ledger = ledger;
    this.#removals = removals;
    this.#slips = heldSlips(ledger, removals);
    this.#suspended = new Set([
      ...suspended,
      ...set.releases.flatMap(({ id, policy }) => (policy.suspend ? [id] : [])),
    ]);
    this.#foresee = foresee;
    const isChanging = (item: DesiredItem): boolean => {
      const entry = entryOf(ledger, item.id);
      return !entry || isUnsettled(entry);
    };
    this.#changing = new Map(
      [...set.configs, ...set.releases].filter(isChanging).map((item) => [item.id, item]),
    );
  }

  /** Records an item's true objects, which replace any forecast. */
  state(item: DesiredItem, keys: readonly string[]): void {
    this.#stated.set(item.id, keys);
    this.#changing.set(item.id, item);
  }

  /** Adds to an item's blocks. Two items may each find an object absent, and the first to pass its checks has it. */
  reserve(id: string, wanted: readonly WantedObject[], blocks: readonly string[]): readonly string[] {
    const entry = entryOf(this.#ledger, id);
    const owned = wanted.flatMap(({ key, owner }) => (owner.type === 'other' ? [key] : []));
    if (entry) entry.blockedOn = owned.length > 0 ? owned : undefined;
    if (blocks.length > 0) return blocks;
    for (const { key } of wanted) {
      const by = this.#reserved.get(key) ?? id;
      if (by !== id) return [`${nameOf(key)} is wanted by ${by} too. Remove it there, or here`];
    }
    for (const { key } of wanted) this.#reserved.set(key, id);
    return [];
  }

  /** Who else wants an object that `giver` dropped in generation `since`. */
  async takerOf(key: string, giver: string, since: number): Promise<Taker | undefined> {
    const others = [...this.#changing.values()].filter((item) => item.id !== giver);
    const wants = await Promise.all(others.map((item) => this.#wants(item)));
    const taker = others.find((_, index) => includes(wants[index], key));
    if (taker) return { id: taker.id, certain: true };
    const removal = this.#removals.get(key) ?? this.#removals.get(giver);
    // Of what cannot be rendered, an approved removal waits only for one that was blocked on this object, or got no answer.
    const isApproved = removal?.type === 'remove' && removal.approved;
    const suspect = others.find(({ id }, index) => {
      const [found, entry] = [wants[index], entryOf(this.#ledger, id)];
      // Values that are only late must not hold a removal, so for that a partial render has to do.
      const isPartial =
        typeof found === 'object' && 'atLeast' in found && !entryOf(this.#ledger, giver)?.removal;
      const isConnected =
        (!isApproved && (entry?.changedIn ?? 0) >= since) || entry?.blockedOn?.includes(key);
      return found === 'unanswered' || ((found === 'unknown' || isPartial) && isConnected);
    });
    if (suspect) return { id: suspect.id, certain: false };

    // Its own hold gives a better message.
    if (removal?.type === 'hold') return undefined;
    // An approval does not lift this, since it may have been written before the slip.
    const { listed } = this.#ledger.objects[key] ?? entryOf(this.#ledger, giver) ?? {};
    const slip = slipAfter(this.#slips, since, listed?.trace?.droppedIn);
    return slip && { id: slip.id, certain: false, isHeldSlip: true };
  }

  /** Whether one of the fleet's own items drops an object in this change. */
  async isDroppedBy(owner: string, key: string): Promise<boolean> {
    const entry = entryOf(this.#ledger, owner);
    if (!entry || this.#ledger.objects[key]?.dropped) return true;
    if (entry.removal) return !('engine' in entry) || this.#removals.get(owner)?.type === 'remove';
    const item = this.#changing.get(owner);
    const wants = item && !this.#suspended.has(owner) ? await this.#wants(item) : 'unchanged';
    return Array.isArray(wants) && !includes(wants, key);
  }

  async #wants(item: DesiredItem): Promise<Forecast> {
    const foreseen =
      this.#stated.get(item.id) ??
      (await remember(this.#foreseen, item.id, () =>
        this.#rendering(async () => this.#stated.get(item.id) ?? this.#foresee(item)).catch(
          (error: unknown) => (error instanceof Interruption || isOutage(error) ? 'unanswered' : 'unknown'),
        ),
      ));
    return this.#stated.get(item.id) ?? foreseen;
  }
}
