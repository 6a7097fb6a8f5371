import { userInfo } from 'node:os';

import { variable, type Environment } from '../../environment.ts';
import { FermataError } from '../../errors.ts';
import { tellFlux } from '../../execute/flux.ts';
import { releaseId } from '../../fleet/fields.ts';
import { suggest } from '../../fleet/suggest.ts';
import { LedgerStore } from '../../pass/state/ledger-store.ts';
import { Suspensions } from '../../pass/state/suspensions.ts';
import { EXIT, printResult, type ExitCode, type Host } from '../console.ts';
import type { FleetOptions } from '../fleet-options.ts';
import { reachClusters } from '../reach.ts';

export interface SuspendOptions extends FleetOptions {
  readonly reason?: string;
}

const LONGEST_REASON = 500;

/** Suspends or resumes a release on each selected cluster that has it. It needs no lock. */
export async function setSuspension(
  verb: 'suspend' | 'resume',
  id: string,
  options: SuspendOptions,
  host: Host,
): Promise<ExitCode> {
  if (!releaseId.safeParse(id).success)
    throw new FermataError('usage', `${id} does not name a release`, { hint: 'Write NAMESPACE/NAME.' });
  if ((options.reason?.length ?? 0) > LONGEST_REASON) {
    throw new FermataError('usage', `the reason is longer than ${LONGEST_REASON} characters`, {
      hint: 'Shorten it.',
    });
  }
  const known = new Set<string>();
  const { reached } = await reachClusters(options, host, async (kube, identity) => {
    const { ledger } = await LedgerStore.open(kube, identity);
    for (const other of Object.keys(ledger.releases)) known.add(other);
    const entry = ledger.releases[id];
    if (!entry) return undefined;
    const suspensions = new Suspensions(kube, identity.fleet);
    await (verb === 'suspend'
      ? suspensions.suspend(id, whoIs(host.env), options.reason)
      : suspensions.resume(id));
    if (entry.engine === 'flux') await tellFlux(kube, identity.fleet, id, verb);
    const stays = verb === 'resume' && entry.suspension?.by === 'git';
    return {
      result: verb === 'suspend' ? 'suspended' : 'resumed',
      note: stays ? 'it stays suspended while git says suspend: true' : undefined,
    };
  });

  const clusters = reached.flatMap((one) => {
    const { cluster } = one;
    if ('value' in one) return one.value ? [{ cluster, ...one.value }] : [];
    if ('error' in one) return [{ cluster, result: 'failed', note: one.error }];
    return [{ cluster, result: options.cluster ? 'failed' : 'skipped', note: one.note }];
  });
  if (clusters.length === 0) {
    throw new FermataError('usage', `no selected cluster has the release ${id}`, {
      hint: suggest(id, [...known]) ?? 'Run fermata status.',
    });
  }
  printResult(host, options.output, { release: id, clusters }, (paint) => [
    ...clusters.map(
      ({ cluster, result, note }) =>
        `${cluster}: ${id} ${paint(result === 'failed' ? 'bad' : 'good', result)}${note ? paint('plain', `: ${note}`) : ''}`,
    ),
    ...(clusters.some(({ result, note }) => result === 'resumed' && !note)
      ? [paint('dim', 'The next pass or sweep brings it up to date. To do that now, run fermata apply.')]
      : []),
  ]);
  return clusters.some(({ result }) => result === 'failed') ? EXIT.trouble : EXIT.done;
}

function whoIs(env: Environment): string {
  const named = ['FERMATA_USER', 'GITHUB_ACTOR', 'USER', 'LOGNAME']
    .map((name) => variable(env, name))
    .find(Boolean);
  try {
    return named ?? userInfo().username;
  } catch {
    // A container's user may have no name.
    return 'someone';
  }
}
