import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../testbed/eventually.ts';
import { armApiFault, isWrite } from './api-faults.ts';
import type { Dice } from './dice.ts';
import type { HubProcess } from './hub-process.ts';
import type { SoakFleet } from './soak-fleet.ts';

const PATIENCE = { timeout: 180_000, interval: 300 };

/** Runs a fleet's hub, and does it harm. `onHit` hears only of the faults that really struck. */
export class Turmoil {
  readonly #fleet: SoakFleet;
  readonly #dice: Dice;
  readonly #onHit: (fault: string, where?: string) => void;
  /** Webhooks that a later one will overtake. */
  readonly #late: object[] = [];
  #hub: HubProcess | undefined;
  #state: 'running' | 'dead' | 'frozen' = 'dead';

  constructor(fleet: SoakFleet, dice: Dice, onHit: (fault: string, where?: string) => void) {
    this.#fleet = fleet;
    this.#dice = dice;
    this.#onHit = onHit;
  }

  /** Lets the hub act on a push, under faults. It may be left dead or frozen, for the next call to find. */
  async meet(payload: object): Promise<void> {
    const [dice, { proxy }] = [this.#dice, this.#fleet];
    const disarms = Array.from({ length: dice.below(11) }, () => armApiFault(proxy, dice, this.#onHit));
    const [fate, signal] = [dice.below(10), dice.below(20)];
    const [skip, lands] = [2 + dice.below(16), dice.chance(50)];

    const hub = await this.#revive();
    if (signal < 8) disarms.push(this.#armSignal(hub, signal < 2 ? 'SIGSTOP' : 'SIGKILL', skip, lands));
    await this.#deliver(hub, payload, fate).catch((error: unknown) => {
      if (this.#state === 'running') throw error;
    });
    await eventually(async () => this.#state !== 'running' || hub.isIdle(), PATIENCE);
    for (const disarm of disarms) disarm();
    proxy.clear();
  }

  /** Exactly one sweep, with no faults: that with which a new hub starts. */
  async sweep(): Promise<void> {
    // A frozen hub's rival would sweep too, so that one is only woken.
    if (this.#hub && this.#state === 'frozen') {
      this.#hub.signal('SIGCONT');
      await eventually(this.#hub.isIdle, PATIENCE);
    }
    this.#state = 'dead';
    const hub = await this.#revive();
    await eventually(hub.isIdle, PATIENCE);
  }

  async #deliver(hub: HubProcess, payload: object, fate: number): Promise<void> {
    const send = async (sent: object) => {
      const { status, body } = await this.#fleet.deliver(hub, sent);
      if (status !== 202) throw new Error(`the hub answered a webhook with ${status}: ${body}`);
    };
    if (fate === 0) return this.#onHit('webhook lost');
    if (fate === 1) return void this.#late.push(payload);
    await send(payload);
    if (fate === 2) await send(payload).then(() => this.#onHit('webhook repeated'));
    for (const late of this.#late.splice(0)) await send(late).then(() => this.#onHit('webhook reordered'));
  }

  /** Strikes at a write, so under the Lease. If a killed hub's write `lands`, it never learns of that. */
  #armSignal(hub: HubProcess, signal: 'SIGKILL' | 'SIGSTOP', skip: number, lands: boolean) {
    return this.#fleet.proxy.intercept((request) => {
      if (!isWrite(request) || request.path.includes('/leases') || skip-- !== 0) return undefined;
      hub.signal(signal);
      this.#state = signal === 'SIGKILL' ? 'dead' : 'frozen';
      if (signal === 'SIGSTOP') return undefined;
      this.#onHit('hub killed', `${request.method} ${request.path}, which ${lands ? 'lands' : 'is lost'}`);
      return lands ? 'drop-response' : 'drop';
    });
  }

  async #revive(): Promise<HubProcess> {
    const [fleet, old] = [this.#fleet, this.#hub];
    if (old && this.#state === 'running') return old;
    if (old && this.#state === 'frozen') {
      const rival = (this.#hub = await fleet.startHub());
      const first = await eventually(
        async () => ((await fleet.holds(rival)) && 'took') || ((await rival.isIdle()) && 'idle'),
        PATIENCE,
      );
      if (first === 'took') this.#onHit('hub frozen past its Lease');
      old.signal('SIGCONT');
      for (const hub of [old, rival]) await eventually(hub.isIdle, PATIENCE);
      await old.kill();
    } else {
      await old?.kill();
      if (old && (await fleet.holds(old))) {
        // Time for the API server to finish what it was sent.
        await sleep(500);
        await fleet.expireLease();
      }
      this.#hub = await fleet.startHub(old?.dataDir);
    }
    this.#state = 'running';
    return this.#hub;
  }
}
