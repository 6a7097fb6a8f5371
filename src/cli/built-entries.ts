import { lazy } from '../collections.ts';
import type { Desired } from '../fleet/desired-set.ts';
import { allOrProblems } from '../fleet/problem.ts';
import type { Side } from '../preview/side.ts';
import type { Host } from './console.ts';

/**
 * Gives a function that builds a cluster's built entries, and throws all their problems. With `offline`, those that
 * would fetch are left out. A fleet with no built entry loads none of the code for it.
 */
export function builderFor(
  { env, signal }: Host,
  { offline = false } = {},
): (desired: Desired) => Promise<Side | undefined> {
  const load = lazy(async () => {
    const [{ Side }, { toolsFor }, { Redactor }] = await Promise.all([
      import('../preview/side.ts'),
      import('./tools.ts'),
      import('../redactor.ts'),
    ]);
    return { Side, tools: toolsFor(env), redactor: new Redactor() };
  });
  return async (desired) => {
    const { configs, registries } = desired.set;
    if (!configs.some(({ built }) => built)) return undefined;
    const { Side, tools, redactor } = await load();
    const mayReach = offline ? () => Promise.resolve(false) : undefined;
    const side = new Side(desired, { tools, request: { registries, signal, redactor, mayReach } });
    const wanted = configs.filter(({ built }) => built && !(offline && built.remotes.length > 0));
    await allOrProblems(wanted.map((config) => side.objectsOf(config)));
    return side;
  };
}
