import { parseAllDocuments } from 'yaml';
import type { Dice } from '../soak/dice.ts';

// Damages sound input a little, so that it still reaches deep into its reader.

const ODD_VALUES = [null, true, 0, -1, 1.5, 1e21, '', ' ', [], {}, [null], [[]], [{}], { '': null }];
const ODD_TEXTS = [
  ...[
    '.',
    '..',
    '../..',
    '/',
    './',
    '*',
    '**',
    '[',
    '{',
    '(',
    '\\',
    '%',
    '%zz',
    '\n',
    '\0',
    '\ud800',
    'é',
    '\ue0f0',
  ],
  ...['__proto__', 'constructor', 'toString', 'null', '~', '-', '=', ':', ',', '@', '#', '||', '[999999999]'],
  ...[
    '${',
    '${A}',
    '${A:-',
    '${cluster.name}',
    '{{',
    '{{ .x }}',
    '{{name}}',
    '$values/',
    'a: b',
    '- a',
    '*a',
    '---',
  ],
];
const LONG = 200_000;

export function mutateText(text: string, dice: Dice): string {
  const [at, odd] = [dice.below(text.length + 1), dice.pick(ODD_TEXTS)];
  const edits = [
    () => odd,
    () => text + odd,
    () => text.slice(0, at),
    () => text.slice(0, at) + odd + text.slice(at + dice.below(3)),
    () => text.slice(0, at) + text.slice(at + 1 + dice.below(8)),
    () =>
      text.slice(0, at) +
      (dice.chance(50) ? odd : text.slice(at, at + 2)).repeat(dice.chance(30) ? LONG : 70) +
      text.slice(at),
  ];
  return dice.pick(edits)();
}

/** A copy, with one value somewhere inside it changed, removed, doubled, renamed or replaced by another. */
export function mutateValue(value: unknown, dice: Dice): unknown {
  const root = { value: structuredClone(value) };
  const places: [holder: any, key: string][] = [];
  const visit = (holder: any) => {
    for (const key of Object.keys(holder)) {
      places.push([holder, key]);
      if (typeof holder[key] === 'object' && holder[key] !== null) visit(holder[key]);
    }
  };
  visit(root);
  const [[holder, key], [otherHolder, otherKey]] = [dice.pick(places), dice.pick(places)];
  const old = holder[key];
  const set = (name: string, to: unknown) =>
    Object.defineProperty(holder, name, { value: to, enumerable: true, writable: true, configurable: true });
  const reword = () => set(key, mutateText(typeof old === 'string' ? old : '', dice));
  const edits = [
    reword,
    reword,
    () => set(key, structuredClone(dice.pick(ODD_VALUES))),
    () => set(key, structuredClone(otherHolder[otherKey])),
    () => set(key, [old, structuredClone(old)]),
    () => (Array.isArray(holder) ? holder.splice(Number(key), 1) : Reflect.deleteProperty(holder, key)),
    () => (Array.isArray(holder) ? holder.push(structuredClone(old)) : set(mutateText(key, dice), old)),
  ];
  dice.pick(edits)();
  return root.value;
}

/** Mostly by its values, since little else gets past the parser. */
export function mutateYaml(text: string, dice: Dice): string {
  if (dice.chance(10)) return mutateText(text, dice);
  let documents: unknown = parseAllDocuments(text).map((document) => document.toJS());
  for (let left = 1 + dice.below(3); left > 0; left--) documents = mutateValue(documents, dice);
  return [documents]
    .flat()
    .map((document) => JSON.stringify(document ?? null, null, 1))
    .join('\n---\n');
}
