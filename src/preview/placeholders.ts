import type { EncryptedFile } from '../fleet/desired-set.ts';
import { isCiphertext, withoutSopsMarks } from '../fleet/sops-marks.ts';
import type { ScalarValue, YamlNode } from '../fleet/yaml/nodes.ts';
import { parseYaml } from '../fleet/yaml/parse-yaml.ts';
import { sha256 } from '../json.ts';

/**
 * An encrypted file as a plan may see it: its shape, with a stand-in of the right type for each value.
 * A string's stand-in changes with its ciphertext, so a diff shows which values were edited.
 */
export function withPlaceholders({ path, text }: EncryptedFile): YamlNode[] {
  return parseYaml(text, path).map(withoutSopsMarks).map(standIn);
}

const TYPED: Readonly<Record<string, ScalarValue>> = { int: 1, float: 1, bool: true };

export function placeholderFor(ciphertext: string): ScalarValue {
  return TYPED[/,type:(\w+)\]$/.exec(ciphertext)?.[1] ?? ''] ?? `encrypted-${sha256(ciphertext).slice(0, 6)}`;
}

function standIn(node: YamlNode): YamlNode {
  if (node.kind === 'map')
    return { ...node, entries: node.entries.map((entry) => ({ ...entry, value: standIn(entry.value) })) };
  if (node.kind === 'list') return { ...node, items: node.items.map(standIn) };
  if (!isCiphertext(node.text)) return node;
  const value = placeholderFor(node.text);
  return { ...node, value, text: String(value) };
}
