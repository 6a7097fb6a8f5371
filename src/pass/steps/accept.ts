import type { HelmRecord } from '../../decide/helm-record.ts';
import { REVISION_LABEL, type History } from '../../decide/history.ts';
import { FLEET, withProtection } from '../../decide/marks.ts';
import type { Operation } from '../../decide/operations.ts';
import { agrees, hasSameInputs, objectsToCompare } from '../../decide/same-release.ts';
import type { KubeObject } from '../../fleet/objects.ts';
import { asHelmRenders } from '../../flux/as-flux-renders.ts';
import type { Rendering } from '../../helm/renderer.ts';
import { sameJson, textAt } from '../../json.ts';
import type { Pass } from '../context.ts';
import { renderRelease } from '../inputs/forecast.ts';

/** For a release that someone else deployed: how to take it over with no revision, if it is what git wants. */
export async function acceptance(
  pass: Pass,
  rendering: Rendering,
  history: History,
  [stored, rendered]: readonly [HelmRecord | undefined, HelmRecord],
): Promise<Extract<Operation, { type: 'accept-record' }> | undefined> {
  const latest = history.at(-1);
  if (latest?.status !== 'deployed' || !stored || !hasSameInputs(stored, rendered)) return undefined;
  const comparable = (record: HelmRecord): KubeObject[] =>
    objectsToCompare(record).map((object) => asHelmRenders(withProtection(object, false, true)));

  const revision = latest.number;
  const wasInstall = revision === 1 || /\binstall\b/i.test(textAt(stored.json, 'info', 'description') ?? '');
  // A chart can tell which revision it is rendered for.
  const asThen = { ...rendering, revision, action: wasInstall ? 'install' : 'upgrade' } as const;
  const again = async (): Promise<KubeObject[]> => comparable((await renderRelease(pass, asThen, [])).record);
  const had = comparable(stored);
  if (!sameJson(had, comparable(rendered)) && !agrees(had, await again(), await again())) return undefined;
  return {
    type: 'accept-record',
    revision,
    labels: { [FLEET]: pass.set.fleet, [REVISION_LABEL]: String(revision) },
  };
}
