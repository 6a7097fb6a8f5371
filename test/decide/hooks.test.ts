import { expect, it } from 'vitest';

import { decideHooks, type HookEvent } from '../../src/decide/hooks.ts';
import { describeOperation } from '../../src/decide/operations.ts';
import { keyOf } from '../../src/fleet/objects.ts';
import { objectOf } from '../kube/objects.ts';
import { NOW, recordOf, subjectWith } from './samples.ts';

const hook = (name: string, more: Record<string, string> = {}, type = 'v1 Secret') => {
  const annotations = Object.entries({ '': 'pre-upgrade,pre-delete', ...more });
  const named = annotations.map(([key, value]) => [`helm.sh/hook${key && '-'}${key}`, value]);
  return objectOf(type, { metadata: { name, annotations: Object.fromEntries(named) } });
};
const decide = (record: HookEvent['record'], more: Partial<HookEvent> = {}, policy?: object) =>
  decideHooks(subjectWith(policy), {
    event: 'pre-upgrade',
    revision: 2,
    record,
    existing: new Map(),
    since: undefined,
    byFlux: false,
    ...more,
  });
const steps = (...given: Parameters<typeof decide>) =>
  decide(...given)
    .operations.flatMap(describeOperation)
    .map((line) => line.replace(/ .*\//, ' '));
const saying = (text: string) => [expect.stringContaining(text)];
const SUCCEEDED = { 'delete-policy': 'hook-succeeded' };

it('hooks run by weight and then name, and are cleared away in reverse once all have run', () => {
  const hooks = [
    hook('a', { weight: '10' }),
    hook('c', SUCCEEDED),
    hook('b', SUCCEEDED),
    hook('z', { weight: '-1' }),
  ];
  expect(steps(recordOf([...hooks, hook('other', { '': 'post-upgrade' })]))).toEqual([
    'run z',
    'run b',
    'run c',
    'run a',
    'delete c',
    'delete b',
  ]);
});

it('a failure clears the hook away under hook-failed, and the earlier ones under hook-succeeded', () => {
  const hooks = [hook('a', SUCCEEDED), hook('b'), hook('c', { 'delete-policy': 'hook-failed' })];
  const [{ runs }]: any = decide(recordOf(hooks)).operations;
  expect(runs.map(({ replaces }: any) => replaces?.object.metadata.name)).toEqual([
    undefined,
    'b',
    undefined,
  ]);
  expect(runs[2].ifItFails.map(({ object }: any) => object.metadata.name)).toEqual(['c', 'a']);
});

it.each<[string, string[], number, string[]]>([
  ['what has run does not run again', ['Succeeded', 'Running'], NOW, ['run b', 'delete a']],
  [
    'a run at an earlier event does not count',
    ['Succeeded', 'Succeeded'],
    NOW + 1,
    ['run a', 'run b', 'delete a'],
  ],
])('in a later pass, %s', (_, phases, since, expected) => {
  const record = recordOf([hook('a', SUCCEEDED), hook('b')]);
  for (const { stored, index } of record.hooks)
    stored.last_run = { phase: phases[index], started_at: new Date(NOW).toISOString() };
  expect(steps(record, { since })).toEqual(expected);
});

it('in a later pass, a hook that has failed is only cleared away', () => {
  const record = recordOf([hook('a', SUCCEEDED), hook('b')]);
  for (const { stored, index } of record.hooks)
    stored.last_run = { phase: ['Succeeded', 'Failed'][index], started_at: new Date(NOW).toISOString() };
  const [{ runs }]: any = decide(record, { since: NOW }).operations;
  expect(runs).toMatchObject([
    { index: 1, hasFailed: true, ifItFails: [{ object: { metadata: { name: 'a' } } }] },
  ]);
});

it.each([
  ['a CRD', 'apiextensions.k8s.io/v1 CustomResourceDefinition', ['crd'], ['run x']],
  ['a claim', 'v1 PersistentVolumeClaim', [], ['run x']],
  ['a claim that allowDelete names', 'v1 PersistentVolumeClaim', ['pvc'], ['run x', 'delete x']],
])('hook-succeeded on %s', (_, type, allowDelete, expected) => {
  expect(steps(recordOf([hook('x', SUCCEEDED, type)]), {}, { allowDelete })).toEqual(expected);
});

const [claim, nobody, other] = [
  { type: 'v1 PersistentVolumeClaim' },
  { type: 'nobody' },
  { type: 'other', name: 'web/other' },
];
const [adopt, allowDelete] = [
  ['secret/x', 'pvc/x'],
  ['pvc', 'ns'],
];
const [runs, skips, blocks] = [
  (note?: string) => ({ blocks: [], notes: note ? saying(note) : [], runs: true }),
  (why: string) => ({ blocks: [], notes: [expect.stringMatching(`^skips .*, which ${why}$`)], runs: false }),
  (text: string) => ({ blocks: saying(text), notes: [], runs: false }),
];

it.each<[string, any, object]>([
  ['what its last run left is replaced', {}, runs()],
  ['a kept object is spared', claim, skips('allowDelete does not name')],
  ['whoever has it', { ...claim, owner: other }, skips('allowDelete does not name')],
  ['under Flux it blocks', { ...claim, byFlux: true }, blocks('allowDelete: [PersistentVolumeClaim/apps/x]')],
  ['allowDelete gives it up', { ...claim, allowDelete }, runs('recreates PersistentVolumeClaim')],
  ['but not one with no owner', { ...claim, allowDelete, owner: nobody }, blocks('adopt')],
  ['nor a namespace in use', { type: 'v1 Namespace', allowDelete, usedBy: 'x/db' }, skips('x/db still uses')],
  ['an object with no owner blocks', { owner: nobody }, blocks('adopt: [Secret/apps/x]')],
  ['unless adopt names it', { owner: nobody, adopt }, runs('recreates Secret')],
  ["another's blocks even then", { owner: other, adopt }, blocks('belongs to web/other')],
  ['an uninstall skips what has no owner', { event: 'pre-delete', owner: nobody }, skips('has no owner')],
  ["and another's", { event: 'pre-delete', owner: other }, skips('belongs to web/other')],
  [
    'a hook that does not run now blocks nothing',
    { event: 'post-upgrade', owner: other },
    { ...runs(), runs: false },
  ],
])('%s', (_, given, expected) => {
  const {
    type,
    owner = { type: 'self', marked: false },
    usedBy,
    adopt = [],
    allowDelete = [],
    ...more
  } = given;
  const object = hook('x', {}, type);
  const existing = new Map([[keyOf(object), { object, owner, usedBy }]]);
  const { operations, ...said } = decide(recordOf([object]), { existing, ...more }, { adopt, allowDelete });
  expect({ ...said, runs: operations.length > 0 }).toEqual(expected);
});
