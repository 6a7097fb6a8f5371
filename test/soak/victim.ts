import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../testbed/eventually.ts';
import { isWrite } from './api-faults.ts';
import type { Process } from './processes.ts';
import type { Site } from './soak-fleet.ts';

export const PATIENCE = { timeout: 180_000, interval: 300 };
export type OnHit = (fault: string, where?: string) => void;

/** A hub or an agent that gets killed and frozen, and is started again. */
export class Victim<T extends Process> {
  /** The clusters that it writes to. */
  readonly sites: Site[];
  readonly #role: string;
  /** A `rival` runs beside the one before it, and so needs folders of its own. */
  readonly #start: (isRival: boolean) => Promise<T>;
  readonly #onHit: OnHit;
  current: T | undefined;
  state: 'running' | 'dead' | 'frozen' = 'dead';

  constructor(role: string, sites: Site[], start: (isRival: boolean) => Promise<T>, onHit: OnHit) {
    this.#role = role;
    this.sites = sites;
    this.#start = start;
    this.#onHit = onHit;
  }

  /** Strikes at a write, so under the Lease. If a killed one's write `lands`, it never learns of that. */
  arm({ proxy }: Site, signal: 'SIGKILL' | 'SIGSTOP', skip: number, lands: boolean) {
    return proxy.intercept((request) => {
      if (!isWrite(request) || request.path.includes('/leases') || skip-- !== 0) return undefined;
      this.current?.signal(signal);
      this.state = signal === 'SIGKILL' ? 'dead' : 'frozen';
      if (signal === 'SIGSTOP') return undefined;
      this.#onHit(
        `${this.#role} killed`,
        `${request.method} ${request.path}, which ${lands ? 'lands' : 'is lost'}`,
      );
      return lands ? 'drop-response' : 'drop';
    });
  }

  async isAtRest(since: number) {
    return this.state !== 'running' || (await this.current?.isIdle(since)) === true;
  }

  async revive(): Promise<void> {
    const old = this.current;
    if (old && this.state === 'running') return;
    if (old && this.state === 'frozen') {
      const rival = (this.current = await this.#start(true));
      const first = await eventually(
        async () => ((await this.#heldBy(rival)).length > 0 && 'took') || ((await rival.isIdle(0)) && 'idle'),
        PATIENCE,
      );
      if (first === 'took') this.#onHit(`${this.#role} frozen past its Lease`);
      await this.#wake(old);
      await this.#bury(old);
    } else {
      if (old) await this.#bury(old);
      this.current = await this.#start(false);
    }
    this.state = 'running';
  }

  /** A frozen one's rival would sweep too, so that one is only woken before it goes. */
  async restart(): Promise<void> {
    if (this.current && this.state === 'frozen') await this.#wake(this.current);
    this.state = 'dead';
    await this.revive();
  }

  async #wake(frozen: T) {
    const since = Date.now();
    frozen.signal('SIGCONT');
    await eventually(() => frozen.isIdle(since), PATIENCE);
  }

  async #bury(process: T) {
    await process.kill();
    // Time for the API server to finish what it was sent.
    await sleep(500);
    for (const site of await this.#heldBy(process)) await site.expireLease();
  }

  async #heldBy({ pid }: T) {
    const holders = await Promise.all(this.sites.map((site) => site.holder()));
    return this.sites.filter((_, at) => holders[at] === pid);
  }
}
