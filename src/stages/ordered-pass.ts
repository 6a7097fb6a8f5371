import type { Ledger } from '../decide/ledger.ts';
import type { PassResult } from '../decide/outcome.ts';
import type { SetLog, Staging } from '../decide/set-log.ts';
import { explain, FermataError } from '../errors.ts';
import { runPass, type Loaded, type PassRequest } from '../pass/run-pass.ts';
import { setsAfter, setsIn } from '../pass/sets.ts';
import { LedgerStore } from '../pass/state/ledger-store.ts';
import { isUnresolvable } from './branch.ts';

/** Where a cluster is sent. */
export interface Order extends Staging {
  /** Without one, the cluster stays where its ledger says that it is. */
  readonly commit: string | undefined;
  /** The commits that a rollout took the cluster to be at. At any other, someone else has moved it, and it stays. */
  readonly from: readonly string[] | 'anywhere';
  readonly load: (commit: string) => Promise<Loaded>;
}

export interface OrderedPass {
  readonly result: PassResult;
  /** Absent if the pass did not get to read the ledger. */
  readonly sets?: SetLog | undefined;
}

const NO_COMMIT_YET = 'it has had no commit yet, and waits for its stage to get one';

/** A pass at the commit that an order gives. `reorder` is asked once the lock is held. */
export async function runOrderedPass(
  request: Omit<PassRequest, 'commit' | 'load' | 'onLedger'>,
  order: Order,
  reorder = (): Promise<Order> => Promise.resolve(order),
): Promise<OrderedPass> {
  const { kube, target } = request;
  let found: Ledger | undefined;
  const follow = async ({ commit, from, load, soak, isAhead }: Order): Promise<Loaded | undefined> => {
    if (from !== 'anywhere') found = (await LedgerStore.open(kube, target)).ledger;
    const own = found?.commit;
    const chosen = from === 'anywhere' || own === undefined || from.includes(own) ? (commit ?? own) : own;
    if (chosen === undefined) return undefined;
    return { ...(await load(chosen)), staging: { soak, isAhead: chosen === commit ? isAhead : undefined } };
  };
  const without = (status: PassResult['status'], reason: string): OrderedPass => ({
    result: { cluster: target.cluster, commit: found?.commit, status, reason, items: [] },
    sets: found && setsIn(found, kube),
  });

  let first: Loaded | undefined;
  try {
    first = await follow(order);
  } catch (error) {
    if (!isUnresolvable(error)) throw error;
    // It still has to tell where it is, or it could never be sent on.
    return without(request.sweep ? 'error' : 'skipped', explain(error));
  }
  if (!first) return without('skipped', NO_COMMIT_YET);

  const load = async (): Promise<Loaded> => {
    const loaded = await follow(await reorder());
    if (!loaded) throw new FermataError('lock-lost', NO_COMMIT_YET);
    return loaded;
  };
  let left: Ledger | undefined;
  const onLedger = (ledger: Ledger): void => void (left = ledger);
  const result = await runPass({
    ...request,
    target: first.desired.set,
    commit: first.commit,
    load,
    onLedger,
  });
  return { result, sets: setsAfter(result, left, kube) };
}
