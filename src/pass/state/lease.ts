import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';

import { sleep } from '../../async.ts';
import { SYSTEM_NAMESPACE, annotationOf } from '../../decide/marks.ts';
import { FermataError } from '../../errors.ts';
import { withMetadata, type KubeObject } from '../../fleet/objects.ts';
import { numberAt, textAt } from '../../json.ts';
import { isStatus, unless } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { putRecord } from './system-namespace.ts';

const DURATION_SECONDS = 20;
/** The holder stops this long after a renewal began. The rest covers clock error and writes in flight. */
const TRUSTED_FOR = 15_000;
const RENEW_EVERY = 3000;
const LOOK_EVERY = 500;
/** The holder's commit; and the wish of a pass that has another, which lasts until the next renewal. */
const [COMMIT, WANTED_FOR] = ['fermata/commit', 'fermata/wanted-for'];

export interface AcquireOptions {
  /** When to stop waiting for another holder, in the terms of `Date.now()`. */
  readonly until: number;
  readonly signal: AbortSignal;
  readonly onWait: (holder: string) => void;
  readonly commit: string | undefined;
}

/** One fleet's lock on a cluster. Like the ledger that it guards, each fleet has its own. */
export class Lease {
  readonly holder = `${hostname()}/${process.pid}/${randomUUID().slice(0, 8)}`;
  /** Its last holder did not give it up, and may only be frozen. */
  takenOver = false;
  commit: string | undefined;
  #wanted = -Infinity;
  readonly #kube: KubeClient;
  readonly #name: string;
  readonly #lost = new AbortController();
  readonly #released = new AbortController();
  #object: KubeObject | undefined;
  #renewed = { monotonic: 0, wall: 0 };
  #renewing: Promise<void> = Promise.resolve();

  private constructor(kube: KubeClient, fleet: string) {
    this.#kube = kube;
    this.#name = `lock-${fleet}`;
  }

  static async acquire(kube: KubeClient, fleet: string, options: AcquireOptions): Promise<Lease> {
    const lease = new Lease(kube, fleet);
    lease.commit = options.commit;
    let seen = { renewal: '', at: 0 };
    for (let reported = ''; ;) {
      const current = await lease.#read();
      const holder = textAt(current, 'spec', 'holderIdentity') ?? '';
      const renewTime = textAt(current, 'spec', 'renewTime') ?? '';
      const duration = (numberAt(current, 'spec', 'leaseDurationSeconds') ?? 0) * 1000;
      // Whatever time it states, it has run out once it was seen to go unrenewed for its duration.
      if (seen.renewal !== `${holder} ${renewTime}`)
        seen = { renewal: `${holder} ${renewTime}`, at: performance.now() };
      const isHeld =
        Date.parse(renewTime) + duration > kube.transport.now() && performance.now() - seen.at < duration;
      if (holder === '' || holder === lease.holder || !isHeld) {
        lease.takenOver ||= holder !== '';
        lease.#object = current;
        if (await unless([409], lease.#write(lease.holder))) break;
        continue;
      }
      if (Date.now() >= options.until)
        throw new FermataError('locked', `another pass (${holder}) holds the lock`);
      if (holder !== reported) options.onWait((reported = holder));
      const isAnother =
        options.commit !== undefined && (annotationOf(current, COMMIT) ?? options.commit) !== options.commit;
      if (current && isAnother && !annotationOf(current, WANTED_FOR))
        await unless(
          [409],
          putRecord(kube, withMetadata(current, 'annotations', { [WANTED_FOR]: options.commit })),
        );
      await sleep(LOOK_EVERY * (0.4 + 0.6 * Math.random()), options.signal);
    }
    lease.#renewing = lease.#keepRenewing();
    return lease;
  }

  /** Aborted when the lock can no longer be trusted. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Milliseconds for which nobody else can hold it. Two clocks, because one stops while a machine sleeps. */
  remaining(): number {
    const elapsed = Math.max(performance.now() - this.#renewed.monotonic, Date.now() - this.#renewed.wall);
    return this.#lost.signal.aborted ? 0 : Math.max(0, TRUSTED_FOR - elapsed);
  }

  /** Whether a pass with another commit is waiting for the lock. */
  isWanted(): boolean {
    return performance.now() - this.#wanted < 2 * RENEW_EVERY;
  }

  assertHeld(): void {
    if (this.remaining() === 0) this.#lose();
    this.#lost.signal.throwIfAborted();
  }

  /** If this fails, the Lease simply runs out. */
  async release(): Promise<void> {
    this.#released.abort();
    await this.#renewing;
    if (this.remaining() > 0) await this.#renew('').catch(() => undefined);
    // The pass that asked gets its turn before any that follows this one.
    if (this.isWanted()) await sleep(2 * LOOK_EVERY);
  }

  async #keepRenewing(): Promise<void> {
    for (let pause = RENEW_EVERY; this.remaining() > 0;) {
      await sleep(pause, this.#released.signal).catch(() => undefined);
      if (this.#released.signal.aborted) return;
      if (this.remaining() === 0) break;
      pause = await this.#renew(this.holder).then(
        () => RENEW_EVERY,
        () => 500,
      );
    }
    this.#lose();
  }

  async #renew(holder: string): Promise<void> {
    try {
      await this.#write(holder);
    } catch (error) {
      if (!isStatus(error, 404, 409)) throw error;
      this.#object = await this.#read();
      if (annotationOf(this.#object, WANTED_FOR)) this.#wanted = performance.now();
      if (textAt(this.#object, 'spec', 'holderIdentity') !== this.holder) this.#lose();
      else await this.#write(holder);
    }
  }

  #read(): Promise<KubeObject | undefined> {
    return this.#kube.get(`Lease.coordination.k8s.io/${SYSTEM_NAMESPACE}/${this.#name}`);
  }

  async #write(holderIdentity: string): Promise<KubeObject> {
    const began = { monotonic: performance.now(), wall: Date.now() };
    // A Lease's times must have exactly six fractional digits.
    const renewTime = new Date(this.#kube.transport.now()).toISOString().replace('Z', '000Z');
    const metadata = {
      name: this.#name,
      namespace: SYSTEM_NAMESPACE,
      resourceVersion: this.#object?.metadata.resourceVersion,
      ...(this.commit !== undefined && { annotations: { [COMMIT]: this.commit } }),
    };
    const spec = { holderIdentity, leaseDurationSeconds: DURATION_SECONDS, renewTime };
    this.#object = await putRecord(
      this.#kube,
      { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata, spec },
      true,
    );
    this.#renewed = began;
    return this.#object;
  }

  #lose(): void {
    const hint = 'The next pass finishes the job.';
    this.#lost.abort(
      new FermataError('lock-lost', 'the pass stopped, because it could not renew its lock', { hint }),
    );
  }
}
