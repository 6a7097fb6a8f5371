import { expect, it } from 'vitest';
import { LIMITS } from '../../src/fleet/limits.ts';
import { chartYaml, cluster, readValues, refusalsOf, withRelease, type Files } from './harness.ts';

// Without its limit, each of these overflows the stack, exhausts memory or outlasts the test.

const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));
const values = (text: string, files: Files = {}) =>
  withRelease('valuesFiles: [v.yaml]', { 'v.yaml': text, ...files });
const nested = (depth: number, inside = '') => `${'['.repeat(depth)}${inside}${']'.repeat(depth)}`;
const anchors = (links: number, use: (alias: string) => string) =>
  ['a0: &a0 x', ...times(links, (index) => `a${index + 1}: &a${index + 1} ${use(`*a${index}`)}`)].join('\n');
const tenOf = (item: string) => `[${times(10, () => item).join(', ')}]`;
const MEGABYTE = 'x'.repeat(1_000_000);

it.each<[string, () => Files]>([
  ['is 17 MiB, over the limit of 16 MiB', () => values('#'.repeat(LIMITS.yamlBytes + 1))],
  ['has over 2000000 YAML tokens', () => values(`a: [${'1,'.repeat(5_000_000)}]`)],
  ['is nested more than 200 levels deep', () => values(`a: ${nested(1_000_000)}`)],
  ['is nested more than 200 levels deep', () => values(`a:\n${'- '.repeat(300)}x`)],
  ['is nested more than 200 levels deep', () => values(`a:\n${'- '.repeat(100_000)}x\nb: 1`)],
  ['is nested more than 200 levels deep', () => values('- '.repeat(50_000))],
  ['aliases that expand to over 1000000 nodes', () => values(anchors(12, tenOf))],
  [
    'aliases that expand to over 1000000 nodes',
    () => values(times(1000, () => anchors(5, tenOf)).join('\n---\n')),
  ],
  ['aliases that expand to over 200 levels', () => values(anchors(90, (alias) => nested(190, alias)))],
  ['aliases that expand to over 16 MiB', () => values(anchors(5, tenOf).replace('x', MEGABYTE))],
  [
    'variables that expand to over 16 MiB',
    () =>
      values(`a: ${'${cluster.vars.big}'.repeat(10_000)}`, {
        'clusters/one.yaml': cluster('one', '', `vars: {big: ${MEGABYTE}}`),
      }),
  ],
  [
    'a default that is nested more than 20 levels',
    () => values(`a: ${'${cluster.vars.a:-'.repeat(50_000)}${'}'.repeat(50_000)}`),
  ],
  [
    'charts/app holds over 20000 files',
    () =>
      withRelease('', {
        'charts/app/files': { link: '../../d0' },
        ...Object.fromEntries(
          times(90, (index) => [
            `d${Math.floor(index / 10)}/${index}`,
            { link: `../d${Math.floor(index / 10) + 1}` },
          ]),
        ),
        'd9/file': 'x',
      }),
  ],
  [
    'charts/app has over 200 file:// dependencies',
    () => {
      const twice = (next: number) => times(2, () => `{name: c, repository: "file://../c${next}"}`);
      return withRelease('', {
        'charts/app/Chart.yaml': chartYaml('app', ...twice(0)),
        ...Object.fromEntries(
          times(40, (index) => [`charts/c${index}/Chart.yaml`, chartYaml('c', ...twice(index + 1))]),
        ),
        'charts/c40/Chart.yaml': chartYaml('c'),
      });
    },
  ],
])('refuses what %s (%#)', async (message, files) => {
  const problems = Object.values(await refusalsOf(files())).flat();
  expect(problems[0]).toContain(message);
});

it('reads an anchor that is used thousands of times', () => {
  const { all } = readValues(`one: &one {a: 1}\nall: [${'*one, '.repeat(5000)}]`);
  expect(all).toEqual(times(5000, () => ({ a: 1 })));
});

it('reads thousands of values that are indented as only Helm allows', () => {
  const read = readValues(times(5000, (index) => `k${index}: [\n"a\nb"]`).join('\n'));
  expect(Object.values(read)).toEqual(times(5000, () => ['a b']));
});
