import type { Drift } from '../../decide/drift-report.ts';
import type { ReleaseEntry } from '../../decide/ledger.ts';
import { MANAGER } from '../../decide/marks.ts';
import { transition } from '../../decide/states.ts';
import type { DesiredRelease } from '../../fleet/desired-set.ts';
import { keyOf, nameOf } from '../../fleet/objects.ts';
import { helperDrift } from '../../flux/helper-drift.ts';
import type { Pass } from '../context.ts';
import { outcomeOfError } from './outcomes.ts';
import type { Sweeping } from './sweep-crds.ts';

/** Compares what a release's HelmRelease reads. What is missing is made again, and a change calls for an upgrade. */
export async function sweepFluxHelpers(
  { observer: { kube, flux }, effects }: Pass,
  { id, policy }: DesiredRelease,
  entry: ReleaseEntry,
  { load, mayRepair, isIgnored }: Sweeping,
): Promise<Drift[]> {
  const helmRelease = entry.engine === 'flux' ? await flux.known(id) : undefined;
  if (!helmRelease) return [];
  let drift: Drift[] = [{ object: nameOf(keyOf(helmRelease)), type: 'unknown', fields: [], repaired: false }];
  try {
    const found = (await helperDrift(kube, flux, helmRelease, (await load()).values)).filter(
      ({ key }) => !isIgnored(key),
    );
    drift = found.map(({ key, type, fields }) => ({ object: nameOf(key), type, fields, repaired: false }));
    if (drift.length === 0 || !(await mayRepair())) return drift;

    const originals = found.flatMap(({ original }) => original ?? []);
    if (originals.length < found.length) {
      // Otherwise Flux would upgrade by itself as soon as its source is restored.
      await effects.suspendFlux(id);
      transition(entry, { type: 'doubted' });
      return drift;
    }
    const writer = { manager: MANAGER, serverSide: true };
    const writes = originals.map((object) => ({ object, writer, previous: [] }));
    await effects.perform({ id, timeout: policy.timeout }, [{ type: 'apply', writes }]);
    return drift.map((one) => ({ ...one, repaired: effects.areReal }));
  } catch (error) {
    return drift.map((one) => ({ ...one, detail: outcomeOfError(error).reason }));
  }
}
