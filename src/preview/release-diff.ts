import { hooksAmong } from '../decide/helm-record.ts';
import { hooksOf } from '../decide/hooks.ts';
import { explain, FermataError, hasCode } from '../errors.ts';
import { keyOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { diffObjects, type Differences } from '../plan/diff-objects.ts';
import { NO_DIFF, OLD_DOES_NOT_RENDER } from '../plan/plan.ts';
import type { Renderer, Target } from './renderer.ts';
import type { OfflineInputs } from './side.ts';

export const NO_DIFFERENCES: Differences = { objects: [], warnings: [], notes: [] };

function hookNotes(objects: readonly KubeObject[], action: string): string[] {
  const hooks = hooksAmong(objects);
  return [`pre-${action}`, `post-${action}`].flatMap((event) =>
    hooksOf({ hooks }, event).map(({ object }) => `runs the ${event} hook ${nameOf(object)}`),
  );
}

/** Renders both sides of a release and compares them. What cannot be rendered is said, never taken as empty. */
export async function diffRelease(
  renderer: Renderer,
  before: OfflineInputs | undefined,
  after: OfflineInputs | undefined,
  target: Target,
): Promise<Differences> {
  const policy = (after ?? before)?.release.policy;
  if (!policy) return NO_DIFFERENCES;
  let side = after;
  try {
    // The old render comes between the two new ones, so a timestamp that differs from it differs between them.
    const current = after ? await renderer.render(after, target) : [];
    side = before;
    const old = before ? await renderer.render(before, target) : [];
    // An object may have been adopted under the definition that it was applied with.
    const rules = { ...policy, adopt: before?.release.policy.adopt ?? [] };
    const hooks = after ? hookNotes(current, before ? 'upgrade' : 'install') : hookNotes(old, 'delete');
    const found = diffObjects({ before: old, after: current }, rules);
    const first = { ...found, notes: [...found.notes, ...hooks] };
    if (!before || !after) return first;
    const placeholders = after.incomplete
      ? ['placeholders stand in for values that only the cluster or a key can give']
      : [];
    if (first.objects.length === 0)
      return {
        ...first,
        notes: [
          ...(found.notes.length > 0 ? found.notes : ['no rendered object changes']),
          ...hooks,
          ...placeholders,
        ],
      };

    const afterAgain = await renderer.render(after, target, true);
    const hasGeneratedNames = afterAgain.map(keyOf).join() !== current.map(keyOf).join();
    const beforeAgain = hasGeneratedNames ? await renderer.render(before, target, true) : undefined;
    const differences = diffObjects({ before: old, after: current, beforeAgain, afterAgain }, rules);
    return { ...differences, notes: [...differences.notes, ...hooks, ...placeholders] };
  } catch (error) {
    if (!(error instanceof FermataError) || hasCode(error, 'interrupted', 'missing-tool')) throw error;
    const why = renderer.redactor.redact(explain(error));
    const mayBeFault = side === after && hasCode(error, 'helm', 'values') && !after?.incomplete;
    // A chart that needs its cluster, for a `lookup` say, fails here whatever the change is.
    const isFault =
      mayBeFault &&
      (!before ||
        (await renderer.render(before, target).then(
          () => true,
          () => false,
        )));
    const text = isFault
      ? `does not render: ${why}`
      : `${side === after ? NO_DIFF : OLD_DOES_NOT_RENDER}: ${why}`;
    return { objects: [], notes: [], warnings: [{ level: isFault ? 'stop' : 'caution', text }] };
  }
}
