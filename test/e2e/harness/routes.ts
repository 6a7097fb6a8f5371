import { expect } from 'vitest';
import { WEBHOOK_SECRET } from './hub.ts';
import { createWorld, type FleetState } from './world.ts';

/** How a commit reaches the cluster: by `fermata apply`, by the hub's own pass, or by an agent. */
export const ROUTES = ['the command', 'the hub', 'an agent'] as const;

/** A world whose `deliver` force-pushes the branch as it is, and gives the cluster's state after one pass. */
export async function worldBy(route: (typeof ROUTES)[number]) {
  const w = await createWorld(route === 'an agent' ? 'pull' : 'push');
  async function hubStatus(...flags: string[]) {
    const args = ['status', '--hub', (await w.serve()).url, '--cluster', 'one', ...flags];
    return w.start(args, { FERMATA_WEBHOOK_SECRET: WEBHOOK_SECRET }).done;
  }
  async function deliver(state?: FleetState) {
    if (state) await w.commit(state);
    if (route !== 'the command') await (await w.serve()).push({ force: true });
    return route === 'the hub' ? w.resultOf(await hubStatus('--output', 'json')) : w.apply();
  }
  return {
    ...w,
    deliver,
    hubStatus,
    async settle(state?: FleetState) {
      const result = await deliver(state);
      expect(result.code, result.output).toBe(0);
      return result;
    },
    deletes: () => w.writes().filter((write) => write.startsWith('DELETE')),
  };
}
