import { isObject, sha256, toJson, type Json } from '../json.ts';
import { withoutLists } from './manifests.ts';
import type { KubeObject } from './objects.ts';
import { refuse } from './problem.ts';
import type { SealedFile, TextFile } from './recipe.ts';
import {
  CIPHERTEXT_START,
  hasEncryptedName,
  isCiphertext,
  isEncrypted,
  withoutSopsMarks,
} from './sops-marks.ts';
import { emitYaml } from './yaml/emit-yaml.ts';
import { valueOf } from './yaml/nodes.ts';
import { parseYaml } from './yaml/parse-yaml.ts';

// Kustomize and patches work on ciphertext, which passes through them as any string does. So no clear text reaches the
// disk, a plan needs no key, and each file is still decrypted as it was written, with its MAC checked.

const CIPHERTEXT = /ENC\[AES256_GCM,data:[^\]]*\]/g;
const IN_BASE64 = btoa(CIPHERTEXT_START);

export function hasSopsMac(text: string): boolean {
  return /^\s*"?(sops_)?mac"?\s*[:=]\s*"?ENC\[/m.test(text);
}

/** What stands in a build for a generator's whole file. */
export function tokenOf({ text }: TextFile): string {
  return `${CIPHERTEXT_START}data:${sha256(text)},type:str]`;
}

/** The text to build from in place of a file that SOPS encrypted. Nothing for any other. */
export function standInFor(file: SealedFile): string | undefined {
  const { path, text, use } = file;
  if (!text.includes(CIPHERTEXT_START)) return undefined;
  if (use === 'whole') return hasSopsMac(text) ? tokenOf(file) : undefined;
  if (use === 'variables') return hasSopsMac(text) ? text.replace(/^(sops_|#).*\n?/gm, '') : undefined;

  const documents = parseYaml(text, path);
  if (!isEncrypted(documents, path)) return undefined;
  for (const node of withoutLists(documents)) {
    if (!hasEncryptedName(node)) continue;
    const fix = 'Encrypt only its data, with encrypted_regex: ^(data|stringData)$.';
    refuse(
      { file: path, line: node.line },
      'has its kind or name encrypted, so it cannot be built or patched',
      fix,
    );
  }
  return documents.map((node) => emitYaml(valueOf(withoutSopsMarks(node)))).join('---\n');
}

/** What a ciphertext stands for: a value of a manifest, or the bytes that a generator read. */
export type Opened = { readonly value: Json } | { readonly bytes: Uint8Array };

/** The object with each ciphertext replaced. `open` gives nothing for one that is to stay. */
export function unsealed(object: KubeObject, open: (ciphertext: string) => Opened | undefined): KubeObject {
  const valueFor = (ciphertext: string): Json => {
    const opened = open(ciphertext) ?? { value: ciphertext };
    return 'value' in opened ? opened.value : Buffer.from(opened.bytes).toString();
  };
  const asText = (value: Json): string => (typeof value === 'string' ? value : toJson(value));
  const inText = (text: string): Json => {
    if (isCiphertext(text)) return valueFor(text);
    // A generator has put the ciphertext into base64.
    const decoded = text.startsWith(IN_BASE64) ? Buffer.from(text, 'base64').toString() : '';
    const opened = isCiphertext(decoded) ? open(decoded) : undefined;
    if (opened)
      return Buffer.from('bytes' in opened ? opened.bytes : asText(opened.value)).toString('base64');
    return text.replace(CIPHERTEXT, (one) => asText(valueFor(one)));
  };
  const visit = (value: Json): Json => {
    if (typeof value === 'string') return inText(value);
    if (Array.isArray(value)) return value.map(visit);
    if (!isObject(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, child && visit(child)]));
  };
  return visit(object) as KubeObject;
}
