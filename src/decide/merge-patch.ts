import { isBuiltIn } from '../fleet/kinds.ts';
import { idOf, type KubeObject } from '../fleet/objects.ts';
import { isObject, objectsAt, textAt, valueAt, type Json, type JsonObject } from '../json.ts';

/** Kubernetes' own lists that others add to, such as a sidecar to `containers`, by the field that names an item. */
const SHARED_LISTS = new Map<string, string>([
  ...['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets', 'secrets', 'webhooks'].map(
    (list) => [list, 'name'] as const,
  ),
  ['volumeMounts', 'mountPath'],
]);

/**
 * The JSON merge patch of a client-side apply: what `wanted` states, and null for what only an earlier
 * manifest did. A list is sent whole. A strategic patch would merge it by name or port, and lose repeated ones.
 */
export function mergePatch(previous: readonly KubeObject[], wanted: KubeObject, live: KubeObject): Json {
  const sharesLists = isBuiltIn(idOf(wanted));

  /** Inside a list, `isWhole`, the result has to hold what it keeps of the live value too. */
  const mergeMaps = (
    before: readonly unknown[],
    next: JsonObject,
    now: unknown,
    isWhole: boolean,
  ): JsonObject => {
    const stated = new Set([next, ...before].flatMap((map) => (isObject(map) ? Object.keys(map) : [])));
    const others = isWhole && isObject(now) ? Object.entries(now).filter(([key]) => !stated.has(key)) : [];
    const own = [...stated].map((key): [string, Json | undefined] => {
      const [earlier, value, current] = [
        before.map((map) => valueAt(map, key)),
        valueAt(next, key),
        valueAt(now, key),
      ];
      const itemKey = sharesLists ? SHARED_LISTS.get(key) : undefined;
      // Others keep their labels and annotations, even if the manifest no longer has any.
      const isShared = (key === 'labels' || key === 'annotations') && isObject(current);
      if (isObject(value) || (isShared && !value))
        return [key, mergeMaps(earlier, isObject(value) ? value : {}, current, isWhole)];
      if (Array.isArray(value) && itemKey) return [key, mergeList(earlier, value, current, itemKey)];
      return [key, value ?? (isWhole ? undefined : null)];
    });
    return Object.fromEntries([...others, ...own]);
  };

  const mergeList = (before: readonly unknown[], next: Json[], now: unknown, itemKey: string): Json[] => {
    const like = (item: Json, list: unknown): JsonObject[] =>
      objectsAt(list).filter((other) => textAt(other, itemKey) === textAt(item, itemKey));
    const own = next.map((item) => {
      const [twin, ...more] = like(item, now);
      const isUnique = more.length === 0 && like(item, next).length === 1;
      return isObject(item) && isUnique
        ? mergeMaps(
            before.flatMap((list) => like(item, list)),
            item,
            twin,
            true,
          )
        : item;
    });
    return [
      ...own,
      ...objectsAt(now).filter((item) => [next, ...before].every((list) => like(item, list).length === 0)),
    ];
  };

  return mergeMaps(previous, wanted, live, false);
}
