import { objectsIn, type HelmRecord } from '../decide/helm-record.ts';
import { keyOf, nameOf } from '../fleet/objects.ts';
import { textAt } from '../json.ts';
import type { KubeClient } from '../kube/client.ts';
import { readinessInRelease } from '../kube/helm-readiness.ts';
import { explainPods } from '../kube/pod-trouble.ts';
import { describeUnready, waitReady } from '../kube/wait-ready.ts';
import { HOOK } from '../plan/manifest.ts';

/** Flux often says only that time ran out. This finds the hook or object at fault, and what its pod says. */
export async function diagnose(kube: KubeClient, record: HelmRecord, said: string): Promise<string> {
  const hook = record.hooks.find(({ stored }) =>
    /Failed|Running/.test(textAt(stored, 'last_run', 'phase') ?? ''),
  )?.object;
  if (hook) {
    const live = await kube.get(keyOf(hook), hook.apiVersion);
    const events = hook.metadata.annotations?.[HOOK] ?? '';
    return `the ${events} hook ${nameOf(hook)} failed: ${(live && (await explainPods(kube, live))) ?? said}`;
  }
  if (!/not ready|deadline exceeded|timed out/.test(said)) return said;
  const found = await Promise.all(
    [...objectsIn(record)].map(([key, { apiVersion }]) => kube.get(key, apiVersion)),
  );
  const unready = await waitReady(
    kube,
    found.filter((object) => object !== undefined),
    { until: 0 },
    readinessInRelease,
  );
  return unready.length > 0 ? describeUnready(unready) : said;
}
