import { lazy } from '../../collections.ts';
import { decideCrds } from '../../decide/chart-crds.ts';
import type { Drift } from '../../decide/drift-report.ts';
import type { ReleaseEntry } from '../../decide/ledger.ts';
import type { DesiredRelease } from '../../fleet/desired-set.ts';
import { CRD } from '../../fleet/kinds.ts';
import { keyOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { observeCrds } from '../../observe/objects.ts';
import type { Pass } from '../context.ts';
import type { ReleaseInputs } from '../inputs/inputs.ts';
import { outcomeOfError } from './outcomes.ts';

export interface Sweeping {
  readonly load: () => Promise<ReleaseInputs>;
  readonly mayRepair: () => Promise<boolean>;
  readonly isIgnored: (key: string) => boolean;
}

/** Finds what is missing of a chart's `crds/`, and makes it again. Only that needs the chart, and helm. */
export async function sweepCrds(
  pass: Pass,
  release: DesiredRelease,
  entry: ReleaseEntry,
  { load, mayRepair, isIgnored }: Sweeping,
): Promise<Drift[]> {
  const { observer, effects } = pass;
  const { id, policy } = release;
  if (policy.crds === 'skip') return [];
  const ofChart = lazy(async (): Promise<KubeObject[]> =>
    pass.renderer.crds(await pass.inputs.rendering(await load(), 'upgrade', 1)),
  );
  // An earlier Fermata did not note them. If the chart is not to be had now, the next sweep asks again.
  entry.crds ??= await ofChart().then(
    (crds) => crds.map(keyOf),
    (error: unknown) => void outcomeOfError(error),
  );

  const keys = (entry.crds ?? []).filter((key) => !isIgnored(key));
  const exist = await Promise.all(
    keys.map(async (key) =>
      key.startsWith(`${CRD}/`)
        ? (await observer.crdKeys()).has(key)
        : (await observer.kube.get(key)) !== undefined,
    ),
  );
  const missing = keys.filter((_, index) => !exist[index]);
  const found = (more: Partial<Drift>): Drift[] =>
    missing.map((key) => ({ object: nameOf(key), type: 'missing', fields: [], repaired: false, ...more }));
  if (missing.length === 0 || !(await mayRepair())) return found({});

  try {
    const crds = (await ofChart()).filter((crd) => missing.includes(keyOf(crd)));
    const { blocks, operations } = decideCrds(await observeCrds(observer, release, crds));
    if (blocks.length > 0) return found({ detail: blocks.join('; ') });
    await effects.perform({ id, timeout: policy.timeout }, operations);
    return found({ repaired: effects.areReal });
  } catch (error) {
    return found({ detail: outcomeOfError(error).reason });
  }
}
