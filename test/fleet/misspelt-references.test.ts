import { expect, it } from 'vitest';

import { likelySpellings } from '../../src/fleet/misspelt-references.ts';

it.each([
  ['${vars.zone}', '${cluster.vars.zone}'],
  ['a.${labels.env:-dev}.b', '${cluster.labels.env:-dev}'],
  ['${clusters.name}', '${cluster.name}'],
  ['${Cluster.vars.a.b}', '${cluster.vars.a.b}'],
  ['${clsuter.labels.env}', '${cluster.labels.env}'],
  ['${ cluster.name }', '${cluster.name}'],
])('%s is taken for %s', (text, meant) => {
  expect(likelySpellings(text).map((found) => found.meant)).toEqual([meant]);
});

it.each([
  '${cluster.name}',
  '$${vars.zone}',
  '${var.region}',
  '${{ vars.TOKEN }}',
  '${cluster}',
  '${HOME}',
  '${user.name}',
  '${custom.id}',
])('%s is left alone', (text) => expect(likelySpellings(text)).toEqual([]));
