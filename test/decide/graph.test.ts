import { setImmediate as tick } from 'node:timers/promises';

import { describe, expect, it } from 'vitest';

import { buildGraph, type GraphNode } from '../../src/decide/graph.ts';
import { walkGraph, type Obstacle } from '../../src/pass/walk-graph.ts';
import { begun, config, converged, release, setOf, type Items } from './samples.ts';

describe('the order of a pass', () => {
  const [db, settings] = [release('apps/db'), config('web')];
  const web = release('apps/web', { config: ['config:web'] });
  const on = (id: string, ...needs: string[]) => release(id, { needs });

  it.each<[string, Items, Items, string[]]>([
    ['config comes before its release', [web, settings], [web, settings], ['config:web', 'apps/web']],
    [
      'changed config is pruned after its release',
      [web, settings],
      [web, config('web', { content: 'second' })],
      ['config:web', 'apps/web', 'remove config:web'],
    ],
    ['removals come last', [db], [release('apps/new')], ['apps/new', 'remove apps/db']],
    [
      'dependents go first, though git no longer says so',
      [db, on('apps/web', 'apps/db')],
      [],
      ['remove apps/web', 'remove apps/db'],
    ],
    [
      'config goes after the release that used it',
      [settings, web],
      [],
      ['remove apps/web', 'remove config:web'],
    ],
    [
      'config goes before the operator that it needed',
      [db, config('tables', { needs: ['apps/db'] })],
      [],
      ['remove config:tables', 'remove apps/db'],
    ],
    [
      'a replaced release goes when its successor lacks nothing else',
      [release('apps/old'), db],
      [release('apps/new', { replaces: ['apps/old'], needs: ['apps/db'] }), db],
      ['apps/db', 'remove apps/old', 'apps/new'],
    ],
    [
      'replaces names a release that is long gone',
      [],
      [release('apps/new', { replaces: ['apps/old'] })],
      ['apps/new'],
    ],
  ])('%s', async (_, before, after, expected) => {
    const visited: string[] = [];
    await walkGraph(buildGraph(setOf(after), begun(converged(before), after)), async ({ key }) => {
      await tick();
      return void visited.push(key);
    });
    expect(visited).toEqual([...expected, 'cleanup']);
  });

  it('a removal waits for an earlier wait only if the two have to do with each other', () => {
    const ledger = converged([db, web, settings, release('apps/old')]);
    for (const id of ['apps/db', 'apps/web'])
      Object.assign(ledger.releases[id], { state: { type: 'deploying' } });
    const after = [db, web, config('web', { content: 'second' })];
    const graph = buildGraph(setOf(after), begun(ledger, after));
    const before = (key: string) => graph.find((node) => node.key === key)?.after;
    expect([before('remove apps/old'), before('remove config:web')]).toEqual([
      ['config:web'],
      ['config:web', 'apps/web'],
    ]);
  });

  it('old and new dependencies that form a cycle do not stop the removal', () => {
    const turned = begun(converged([db, on('apps/web', 'apps/db')]), [
      on('apps/db', 'apps/web'),
      on('apps/web'),
    ]);
    const removals = buildGraph(setOf([]), begun(turned, [])).filter(({ step }) => step.type === 'uninstall');
    expect(removals.map(({ needs }) => needs.length).sort()).toEqual([0, 1]);
  });
});

describe('running a graph', () => {
  const node = (key: string, needs: string[] = [], after: string[] = []): GraphNode => ({
    key,
    id: key,
    step: { type: 'cleanup' },
    needs,
    after,
  });
  const failure = { reason: 'failed', deferred: false };
  const late = { reason: 'out of time', deferred: true };

  it.each<[string, Record<string, Obstacle>, GraphNode, Obstacle | undefined]>([
    ['what it needs has failed', { a: failure }, node('last', ['a']), failure],
    ['something unrelated has failed', { a: failure }, node('last', ['b']), undefined],
    ['what only comes earlier has failed', { a: failure }, node('last', [], ['a']), undefined],
    ['what only comes earlier ran out of time', { a: late }, node('last', [], ['a']), late],
    [
      'one need ran out of time and another failed',
      { a: late, b: failure },
      node('last', ['a', 'b']),
      failure,
    ],
  ])('%s', async (_, results, last, expected) => {
    const seen: [string, Obstacle | undefined][] = [];
    await walkGraph([last, node('a'), node('b')], async ({ key }, obstacle) => {
      seen.push([key, obstacle]);
      return results[key];
    });
    expect(seen.filter(([key]) => key === 'last')).toEqual([['last', expected]]);
    expect(seen).toHaveLength(3);
  });

  it('independent nodes run side by side', async () => {
    const events: string[] = [];
    await walkGraph([node('a'), node('b')], async () => {
      events.push('start');
      await tick();
      return void events.push('end');
    });
    expect(events).toEqual(['start', 'start', 'end', 'end']);
  });

  it('a node that throws ends the run, once the others have ended', async () => {
    const ended: string[] = [];
    const run = walkGraph([node('broken'), node('slow'), node('dependent', ['broken'])], async ({ key }) => {
      if (key === 'broken') throw new Error('lock lost');
      await tick();
      return void ended.push(key);
    });
    await expect(run).rejects.toThrow('lock lost');
    expect(ended).toEqual(['slow']);
  });
});
