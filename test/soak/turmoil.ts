import { eventually } from '../testbed/eventually.ts';
import { armApiFault } from './api-faults.ts';
import type { Dice } from './dice.ts';
import type { HubLink, Process } from './processes.ts';
import type { SoakFleet } from './soak-fleet.ts';
import { PATIENCE, Victim, type OnHit } from './victim.ts';

/** Runs a fleet's hub and agents, and does them harm. `onHit` hears only of the faults that really struck. */
export class Turmoil {
  readonly #fleet: SoakFleet;
  readonly #dice: Dice;
  readonly #onHit: OnHit;
  readonly #hub: Victim<Process & { url: string }>;
  /** The hub first. */
  readonly #victims: Victim<Process>[];
  /** Webhooks that a later one will overtake. */
  readonly #late: object[] = [];
  /** What becomes of the agents' next requests to the hub. */
  #fates: ReturnType<HubLink['fateOf']>[] = [];

  constructor(fleet: SoakFleet, dice: Dice, onHit: OnHit) {
    this.#fleet = fleet;
    this.#dice = dice;
    this.#onHit = onHit;
    const link: HubLink = {
      url: () => this.#hub.current?.url ?? '',
      fateOf: (request) => {
        const fate = this.#fates.shift();
        if (fate) onHit(`${fate} lost between agent and hub`, request);
        return fate;
      },
    };
    const sitesIn = (mode: string) => fleet.sites.filter((site) => site.mode === mode);
    this.#hub = new Victim('hub', sitesIn('push'), fleet.startHub, onHit);
    const agents = sitesIn('pull').map(
      (site) => new Victim('agent', [site], () => fleet.startAgent(site, link), onHit),
    );
    this.#victims = [this.#hub, ...agents];
  }

  /** Lets the fleet act on a push, under faults. A process may be left dead, frozen or at work, for the next call to find. */
  async meet(payload: object): Promise<void> {
    const dice = this.#dice;
    const disarms = this.#fleet.sites.flatMap(({ proxy }) =>
      Array.from({ length: dice.below(20) }, () => armApiFault(proxy, dice, this.#onHit)),
    );
    for (const victim of this.#victims) await victim.revive();
    for (const victim of this.#victims.filter(({ sites }) => sites.length > 0)) {
      const [signal, skip, lands] = [dice.below(20), 1 + dice.below(16), dice.chance(50)];
      if (signal < 11)
        disarms.push(victim.arm(dice.pick(victim.sites), signal < 1 ? 'SIGSTOP' : 'SIGKILL', skip, lands));
    }
    this.#fates = Array.from({ length: 6 }, () =>
      dice.chance(12) ? dice.pick(['request', 'answer']) : undefined,
    );

    await this.#deliver(payload, dice.below(10)).catch((error: unknown) => {
      if (this.#hub.state === 'running') throw error;
    });
    // So some commits come in the middle of a wait or a hook.
    await this.#rest(dice.chance(25) ? Date.now() + 1000 + dice.below(4000) : Infinity);
    for (const disarm of disarms) disarm();
    for (const { proxy } of this.#fleet.sites) proxy.clear();
    this.#fates = [];
  }

  /** Exactly one sweep, with no faults: that with which a new hub, or a new agent, starts. */
  async sweep(): Promise<void> {
    for (const victim of this.#victims) {
      await victim.restart();
      await eventually(() => victim.isAtRest(0), PATIENCE);
    }
  }

  async #rest(atLatest: number) {
    for (const victim of this.#victims) {
      const since = Date.now();
      const isOver = () => Date.now() > atLatest || this.#hub.state !== 'running';
      await eventually(() => isOver() || victim.isAtRest(since), PATIENCE);
    }
  }

  async #deliver(payload: object, fate: number): Promise<void> {
    const send = async (sent: object) => {
      const { status, body } = await this.#fleet.deliver(this.#hub.current?.url ?? '', sent);
      if (status !== 202) throw new Error(`the hub answered a webhook with ${status}: ${body}`);
    };
    if (fate === 0) return this.#onHit('webhook lost');
    if (fate === 1) return void this.#late.push(payload);
    await send(payload);
    if (fate === 2) await send(payload).then(() => this.#onHit('webhook repeated'));
    for (const late of this.#late.splice(0)) await send(late).then(() => this.#onHit('webhook reordered'));
  }
}
