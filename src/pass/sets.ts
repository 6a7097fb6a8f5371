import { isUnsettled, type Ledger } from '../decide/ledger.ts';
import type { PassResult } from '../decide/outcome.ts';
import { failSet, shifted, type SetLog } from '../decide/set-log.ts';
import type { KubeClient } from '../kube/client.ts';

/** A ledger's log of sets, by this machine's clock. `result` is that of the pass that left the ledger so. */
export function setsIn(ledger: Ledger, kube: KubeClient, result?: PassResult): SetLog {
  const sets = shifted(ledger.sets ?? unlogged(ledger), -kube.transport.clockOffset);
  return result?.status === 'error' ? failSet(sets, result.reason ?? 'its pass failed') : sets;
}

/** A ledger from before sets were logged tells where the cluster is, and nothing that it has passed. */
function unlogged({ commit, releases, configs }: Ledger): SetLog {
  const isBehind = [...Object.values(releases), ...Object.values(configs)].some(isUnsettled);
  return commit === undefined
    ? []
    : [{ contents: 'unknown', commit, state: isBehind ? 'failed' : 'converged' }];
}
