import { objectsIn, withObjects, type HelmRecord } from '../../decide/helm-record.ts';
import { nextRevision } from '../../decide/history.ts';
import { isUnsettled } from '../../decide/ledger.ts';
import { actionFor } from '../../decide/next-step.ts';
import { isRelease, type DesiredItem, type DesiredRelease } from '../../fleet/desired-set.ts';
import { keyOf, type KubeObject } from '../../fleet/objects.ts';
import { asFluxRenders } from '../../flux/as-flux-renders.ts';
import type { Rendering } from '../../helm/renderer.ts';
import { objectsAt, textAt } from '../../json.ts';
import type { Foresee } from '../../observe/wants.ts';
import type { Pass } from '../context.ts';
import { firstMissing, readSources, type ValuesSource } from './values-from.ts';

/** A release's `valuesFrom` as they will be once its config is applied. */
export async function projectedSources(pass: Pass, release: DesiredRelease): Promise<ValuesSource[]> {
  if (release.valuesFrom.length === 0) return [];
  const changing = pass.set.configs.filter(({ id }) => {
    const entry = pass.ledger.configs[id];
    return release.config.includes(id) && (!entry || isUnsettled(entry));
  });
  const objects = (await Promise.all(changing.map((config) => pass.inputs.objectsOf(config)))).flat();
  const projected = new Map<string, KubeObject>(objects.map((object) => [keyOf(object), object]));
  const isDropped = (key: string): boolean =>
    changing.some(({ id }) => id === pass.ledger.objects[key]?.entry);
  return readSources(
    release,
    async (key, optional) =>
      projected.get(key) ??
      (optional && isToBePruned(pass, key, isDropped(key)) ? undefined : read(pass, key)),
  );
}

/** A release's `valuesFrom` as they are, less an optional one that this pass is about to prune. */
export function liveSources(pass: Pass, release: DesiredRelease): Promise<ValuesSource[]> {
  return readSources(release, async (key, optional) =>
    optional && isToBePruned(pass, key) ? undefined : read(pass, key),
  );
}

function read({ observer }: Pass, key: string): KubeObject | Promise<KubeObject | undefined> {
  return observer.unexecuted.objects.get(key) ?? observer.kube.get(key);
}

function isToBePruned(
  { ledger, atStart }: Pass,
  key: string,
  dropped = ledger.objects[key]?.dropped,
): boolean {
  const listed = ledger.objects[key];
  if (!listed || listed.adopted || atStart.removals.get(key)?.type !== 'remove') return false;
  return dropped === true || ledger.configs[listed.entry]?.removal !== undefined;
}

/** A release's record as its engine would render it, patched. `manifests` are Helm's own text. */
export async function renderRelease(
  { renderer, set }: Pick<Pass, 'renderer' | 'set'>,
  rendering: Rendering,
  previous: readonly HelmRecord[],
): Promise<{ record: HelmRecord; manifests: string[]; lookups: string[] }> {
  const { id, chart } = rendering.release;
  const { lookups, record: asRendered } = await renderer.render(rendering);
  let record = asRendered;
  const manifests = [record.json, ...objectsAt(record.json, 'hooks')].map(
    (holder) => textAt(holder, 'manifest') ?? '',
  );
  if (set.engine === 'flux') {
    const isOci = chart.type === 'remote' && chart.repo.startsWith('oci:');
    const had = isOci ? previous.flatMap((one) => [...objectsIn(one).values()]) : [];
    const rendered = record.documents.flatMap(({ objects }) => objects);
    const labelled = asFluxRenders(id, rendered, had);
    const places = new Map(rendered.map((object, index) => [object, labelled[index]]));
    record = withObjects(record, (object) => places.get(object) ?? object);
  }
  return { record: await renderer.patch(record, rendering), manifests, lookups };
}

/** What a release will be, found before its turn. Nothing if its inputs stay. */
export async function previewRelease(
  pass: Pass,
  release: DesiredRelease,
): Promise<{ record: HelmRecord; previous: HelmRecord[] } | undefined> {
  const { records } = pass.observer;
  const state = pass.ledger.releases[release.id]?.state;
  const inputs = await pass.inputs.ofRelease(release, await projectedSources(pass, release));
  if (!state || (state.type === 'deployed' && state.hash === inputs.hash)) return undefined;
  const history = await records.history(release.id);
  const previous = await records.live(release.id, history);
  const rendering = await pass.inputs.rendering(inputs, actionFor(state, history), nextRevision(history));
  return { record: (await renderRelease(pass, rendering, previous)).record, previous };
}

export async function foresee(pass: Pass, item: DesiredItem): ReturnType<Foresee> {
  if (!isRelease(item)) return pass.inputs.keysOf(item);
  const preview = await previewRelease(pass, item);
  if (!preview) return 'unchanged';
  const keys = [...objectsIn(preview.record).keys()];
  return firstMissing(await projectedSources(pass, item)) ? { atLeast: keys } : keys;
}
