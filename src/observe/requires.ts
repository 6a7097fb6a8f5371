import type { DesiredRelease } from '../fleet/desired-set.ts';
import { covers, parseObjectRef } from '../fleet/object-ref.ts';
import { idOfKey, keyOfId } from '../fleet/objects.ts';
import type { Observer } from './observer.ts';

/** Why a release's `requires` is not met. A reference without a namespace means the release's own. */
export async function missingRequirement(
  { kube, unexecuted }: Observer,
  release: DesiredRelease,
): Promise<string | undefined> {
  if (release.policy.requires.length === 0) return undefined;
  const catalog = await kube.discovery.refresh();
  const exists = async (text: string): Promise<boolean> => {
    if ([...unexecuted.objects.keys()].some((key) => covers([text], idOfKey(key), catalog.aliasesOf)))
      return true;
    const ref = parseObjectRef(text);
    const found = await Promise.all(
      (ref ? catalog.named(ref) : []).map(({ group, kind, namespaced }) =>
        kube.get(
          keyOfId({
            group,
            kind,
            namespace: namespaced ? (ref?.namespace ?? release.namespace) : '',
            name: ref?.name ?? '',
          }),
        ),
      ),
    );
    return found.some((object) => object && !object.metadata.deletionTimestamp);
  };
  const present = await Promise.all(release.policy.requires.map(exists));
  const missing = release.policy.requires.filter((_, index) => !present[index]);
  if (missing.length === 0) return undefined;
  return `it requires ${missing.join(' and ')}, which ${missing.length === 1 ? 'does' : 'do'} not exist`;
}
