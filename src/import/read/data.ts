import type { KubeObject } from '../../fleet/objects.ts';
import { CIPHERTEXT_START } from '../../fleet/sops-marks.ts';
import { isObject, type Json } from '../../json.ts';

/** The texts of a ConfigMap or Secret, by key. */
export function dataOf({ kind, data, stringData }: KubeObject): Map<string, string> {
  const texts = (map: Json | undefined): [string, string][] =>
    Object.entries(isObject(map) ? map : {}).map(([key, value]) => [
      key,
      typeof value === 'object' ? '' : String(value),
    ]);
  const decoded = (text: string): string =>
    kind === 'Secret' && !text.startsWith(CIPHERTEXT_START) ? Buffer.from(text, 'base64').toString() : text;
  return new Map([...texts(data).map(([key, text]) => [key, decoded(text)] as const), ...texts(stringData)]);
}
