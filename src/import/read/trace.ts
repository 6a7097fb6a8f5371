import type { Gathered } from '../../fleet/kustomize/workspace.ts';
import type { KubeObject } from '../../fleet/objects.ts';
import type { Place } from '../../fleet/problem.ts';
import { tokenOf } from '../../fleet/sealed-values.ts';
import { CIPHERTEXT_START } from '../../fleet/sops-marks.ts';
import { isObject, toJson, valueAt } from '../../json.ts';
import type { Document, Files, SealedSource } from './files.ts';

/** Finds where each built object was written. A build may have given it a namespace, a prefix or a suffix. */
export async function traced(
  objects: readonly KubeObject[],
  workspace: Gathered,
  files: Files,
  fallback: Place,
): Promise<Document[]> {
  const originals = (await Promise.all(workspace.manifests.map(({ path }) => files.documents(path)))).flat();
  const generated = workspace.sealed.filter(({ use }) => use !== 'manifests');
  const trace = async (object: KubeObject): Promise<Document> => {
    const { name, namespace } = object.metadata;
    const ofKind = originals.filter((one) => one.object.kind === object.kind);
    const namesakes = ofKind.filter((one) => one.object.metadata.name === name);
    const ciphertext = /ENC\[AES256_GCM,data:[^\]]+/.exec(toJson(object))?.[0];
    const original =
      (ciphertext === undefined
        ? undefined
        : ofKind.find((one) => toJson(one.object).includes(ciphertext))) ??
      namesakes.find((one) => one.object.metadata.namespace === namespace) ??
      namesakes[0] ??
      ofKind.find(
        (one) => !/^(ConfigMap|Secret)$/.test(object.kind) && name.includes(one.object.metadata.name),
      );
    if (original) return { ...original, object };

    const data = valueAt(object, 'data');
    const values = Object.entries(object.kind === 'Secret' && isObject(data) ? data : {})
      .map(([key, value]) => [key, atob(typeof value === 'string' ? value : '')] as const)
      .filter(([, value]) => value.startsWith(CIPHERTEXT_START));
    const sealedIn: SealedSource[] = [];
    for (const file of generated) {
      const [key] =
        values.find(([, value]) =>
          file.use === 'whole' ? value === tokenOf(file) : file.text.includes(value),
        ) ?? [];
      if (key === undefined) continue;
      const path = files.prefix + files.originOf(file.path);
      sealedIn.push({
        path,
        bytes: await files.bytes(file.path),
        key: file.use === 'whole' ? key : undefined,
      });
    }
    return { object, place: fallback, sealedIn: sealedIn.length > 0 ? sealedIn : undefined };
  };
  return Promise.all(objects.map(trace));
}
