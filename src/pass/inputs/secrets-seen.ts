import { idOfKey, type KubeObject } from '../../fleet/objects.ts';
import { unless } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { secretValuesOf } from '../../plan/manifest.ts';
import type { Redactor } from '../../redactor.ts';

/** For objects that an error may quote: their secret values are to be hidden, and their names are not. */
export function noteObjects(redactor: Redactor, objects: readonly KubeObject[]): void {
  redactor.learn(objects.map(secretValuesOf));
  redactor.spare(objects.map(({ metadata }) => metadata.name));
}

/** Reads the Secrets that a chart has looked up, to hide their values. */
export async function learnLookups(
  kube: KubeClient,
  redactor: Redactor,
  keys: readonly string[],
): Promise<void> {
  const read = async (key: string): Promise<KubeObject[]> => {
    const { namespace, name } = idOfKey(key);
    if (name === '') return kube.list('Secret', { namespace });
    const secret = await kube.get(key);
    return secret ? [secret] : [];
  };
  // What this identity may not read, Helm could not read either.
  for (const secrets of await Promise.all(keys.map((key) => unless([403], read(key)))))
    noteObjects(redactor, secrets ?? []);
}
