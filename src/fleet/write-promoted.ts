import { isMap, isScalar, parseAllDocuments, type Pair, type Scalar } from 'yaml';

import { sameJson } from '../json.ts';
import { decode } from './decode.ts';
import { fleetDocument, type StageSpec } from './documents.ts';
import { ROOT_FILE } from './load-fleet.ts';
import { refuse } from './problem.ts';
import { decodeText, encodingOf } from './yaml/decode-text.ts';
import { textOf } from './yaml/nodes.ts';
import { parseYaml } from './yaml/parse-yaml.ts';

/** `fermata.yaml` with `promoted` set in one stage. Every other byte stays as it is. */
export function withPromoted(file: Uint8Array, index: number, commit: string): Buffer {
  const encoding = encodingOf(file);
  const text = edit(new TextDecoder(encoding, { ignoreBOM: true }).decode(file), index, commit);
  const encoded = Buffer.from(text, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  const edited = encoding === 'utf-16be' ? encoded.swap16() : encoded;

  // With anchors, the text of one stage may be that of others too.
  const wanted = stagesIn(file).map((stage, at) => (at === index ? { ...stage, promoted: commit } : stage));
  if (sameJson(stagesIn(edited), wanted)) return edited;
  const place = { file: ROOT_FILE, field: `spec.rollout.stages[${index}]` };
  return refuse(place, 'shares its text through an anchor', `Add promoted: ${commit} to it by hand.`);
}

function edit(text: string, index: number, commit: string): string {
  // Its offsets are those of the text.
  const plain = text.replace(/\r(?!\n)/g, '\n');
  const stage = parseAllDocuments(plain)
    .map((document) => document.getIn(['spec', 'rollout', 'stages', index]))
    .find((node) => isMap(node));
  const field = (name: string): Pair<Scalar, Scalar> | undefined =>
    stage?.items.find(
      (pair): pair is Pair<Scalar, Scalar> =>
        isScalar(pair.key) && pair.key.value === name && isScalar(pair.value),
    );
  const [existing, neighbour] = [field('promoted'), field('manual') ?? field('name')];
  const { key, value } = existing ?? neighbour ?? {};
  if (!key?.range || !value?.range) return text;

  // The file may be JSON. And to any other reader, a hash such as 1234e56 would be a number.
  const quote = (word: string): string =>
    key.type === 'QUOTE_DOUBLE' || /^[\de]+$/.test(word) ? `"${word}"` : word;
  const splice = (from: number, to: number, put: string): string =>
    text.slice(0, from) + put + text.slice(to);
  const [start, end] = value.range;
  if (existing && start < end) return splice(start, end, quote(commit));
  if (existing) return splice(key.range[1], text.indexOf(':', key.range[1]) + 1, `: ${quote(commit)}`);

  const entry = `${quote('promoted')}: ${quote(commit)}`;
  if (stage?.flow) return splice(end, end, `, ${entry}`);
  const lineEnd = end + plain.slice(end).search(/\r?\n|$/);
  const indent = ' '.repeat(key.range[0] - plain.lastIndexOf('\n', key.range[0]) - 1);
  return splice(lineEnd, lineEnd, `${/\r\n?|\n/.exec(text)?.[0] ?? '\n'}${indent}${entry}`);
}

function stagesIn(file: Uint8Array): StageSpec[] {
  const node = parseYaml(decodeText(file, ROOT_FILE), ROOT_FILE).find(
    (one) => textOf(one, 'kind') === 'Fleet',
  );
  return (node && decode(fleetDocument, { file: ROOT_FILE, node, path: [] }).spec.rollout?.stages) ?? [];
}
