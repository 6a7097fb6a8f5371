import { expect, test } from 'vitest';
import { agrees } from '../../src/decide/same-release.ts';

test.each([
  ['all three are equal', { a: 1 }, { a: 1 }, { a: 1 }, true],
  ['a fixed value differs', { a: 2, key: 'x' }, { a: 1, key: 'y' }, { a: 1, key: 'z' }, false],
  ['only a made-up text differs', { a: 1, key: 'x' }, { a: 1, key: 'y' }, { a: 1, key: 'z' }, true],
  ['the stored one lacks the made-up text', {}, { key: 'y' }, { key: 'z' }, false],
  ['the stored one has more', { key: 'x', more: 1 }, { key: 'y' }, { key: 'z' }, false],
  ['the stored list is longer', ['x', 'x'], ['y'], ['z'], false],
  ['the renders differ in their shape', { a: 'x' }, { a: 'x' }, {}, false],
])('%s', (_, stored, first, second, expected) => {
  expect(agrees(stored, first, second)).toBe(expected);
});
