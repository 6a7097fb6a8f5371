import { expect, it } from 'vitest';

import { mergePatch } from '../../src/decide/merge-patch.ts';
import { objectOf } from '../kube/objects.ts';

const env = (...pairs: string[]) => ({ env: pairs.map((pair) => ({ name: pair[0], value: pair.slice(2) })) });
const [main, sidecar] = [{ name: 'main', image: 'new' }, { name: 'proxy' }];
const ports = { ports: ['TCP', 'UDP'].map((protocol) => ({ port: 514, protocol })) };

it.each<[string, object[], object, object, object, string?]>([
  [
    'what the last manifest stated is removed',
    [{ a: 1, b: 1 }],
    { a: 2 },
    { a: 1, b: 1, c: 1 },
    { a: 2, b: null },
  ],
  ['so is what any live revision stated', [{ a: 1 }, { b: 1 }], {}, { a: 1 }, { a: null, b: null }],
  [
    'a repeated name is dropped once',
    [env('A=1', 'B=2', 'A=3')],
    env('B=2', 'A=3'),
    env('A=1', 'B=2', 'A=3'),
    env('B=2', 'A=3'),
  ],
  ['a name is repeated', [env('A=1')], env('A=1', 'A=2'), env('A=1'), env('A=1', 'A=2')],
  ['one port has two protocols', [ports], ports, ports, ports],
  [
    "someone else's variable stays",
    [env('A=1', 'B=1')],
    env('A=2'),
    env('A=1', 'B=1', 'X=1'),
    env('A=2', 'X=1'),
  ],
  [
    "a sidecar stays, as do others' fields in our container",
    [{ containers: [{ ...main, args: ['x'] }] }],
    { containers: [main] },
    { containers: [sidecar, { ...main, args: ['x'], tty: true }] },
    { containers: [{ ...main, tty: true }, sidecar] },
  ],
  [
    "others' annotations outlive the last of ours",
    [{ annotations: { a: '1' } }],
    {},
    { annotations: { a: '1', x: '1' } },
    { annotations: { a: null } },
  ],
  [
    "a custom resource's lists are the manifest's",
    [env('A=1')],
    env('A=2'),
    env('A=1', 'X=1'),
    env('A=2'),
    'example.com/v1 Widget',
  ],
])('%s', (_, previous, wanted, live, patch, type = 'v1 Pod') => {
  const of = (spec: object) => objectOf(type, { spec });
  expect((mergePatch(previous.map(of), of(wanted), of(live)) as any).spec).toEqual(patch);
});
