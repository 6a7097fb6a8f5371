import { refuse } from './problem.ts';
import { childOf, eachText, textOf, type YamlNode } from './yaml/nodes.ts';

export function isCiphertext(text: string): boolean {
  return /^ENC\[AES256_GCM,data:[^\]]*\]$/.test(text);
}

/** How each value begins that SOPS encrypted. */
export const CIPHERTEXT_START = 'ENC[AES256_GCM,';
export const NAMING_FIELDS = [['apiVersion'], ['kind'], ['metadata', 'name'], ['metadata', 'namespace']];

export function hasEncryptedName(object: YamlNode): boolean {
  return NAMING_FIELDS.some((path) => isCiphertext(textOf(object, ...path) ?? ''));
}

/** Whether SOPS encrypted a file. Ciphertext without its metadata is refused, or it would be deployed as is. */
export function isEncrypted(documents: readonly YamlNode[], file: string): boolean {
  if (documents.some((document) => childOf(document, 'sops', 'mac'))) return true;
  for (const document of documents) {
    eachText(document, (text, line) => {
      if (!isCiphertext(text)) return;
      refuse(
        { file, line },
        'holds a SOPS value but no sops block',
        'Encrypt the whole file with sops again.',
      );
    });
  }
  return false;
}

/** An encrypted document without its `sops` block, and without the items as which SOPS stores a list's comments. */
export function withoutSopsMarks(document: YamlNode): YamlNode {
  const visit = (node: YamlNode): YamlNode => {
    if (node.kind === 'map')
      return { ...node, entries: node.entries.map((entry) => ({ ...entry, value: visit(entry.value) })) };
    return node.kind === 'list'
      ? { ...node, items: node.items.filter((item) => !isComment(item)).map(visit) }
      : node;
  };
  return visit(
    document.kind === 'map'
      ? { ...document, entries: document.entries.filter(({ key }) => key !== 'sops') }
      : document,
  );
}

function isComment(node: YamlNode): boolean {
  return node.kind === 'scalar' && isCiphertext(node.text) && node.text.endsWith(',type:comment]');
}
