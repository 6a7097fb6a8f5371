import { isUnsettled, type Ledger } from '../decide/ledger.ts';
import type { PassResult } from '../decide/outcome.ts';
import { failSet, shifted, type SetLog } from '../decide/set-log.ts';
import type { KubeClient } from '../kube/client.ts';

/** A ledger's log of sets, by this machine's clock. */
export function setsIn(ledger: Ledger, kube: KubeClient): SetLog {
  return shifted(ledger.sets ?? unlogged(ledger), -kube.transport.clockOffset);
}

/** The same, as a pass leaves it. Nothing if that failed before it took in its commit, since no set is to blame then. */
export function setsAfter(
  result: PassResult,
  ledger: Ledger | undefined,
  kube: KubeClient,
): SetLog | undefined {
  if (!ledger || result.status !== 'error') return ledger && setsIn(ledger, kube);
  return ledger.commit === result.commit
    ? failSet(setsIn(ledger, kube), result.reason ?? 'its pass failed')
    : undefined;
}

/** A ledger from before sets were logged tells where the cluster is, and nothing that it has passed. */
function unlogged({ commit, releases, configs }: Ledger): SetLog {
  const isBehind = [...Object.values(releases), ...Object.values(configs)].some(isUnsettled);
  return commit === undefined
    ? []
    : [{ contents: 'unknown', commit, state: isBehind ? 'failed' : 'converged' }];
}
