import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiProxy, ProxiedRequest, Verdict } from '../testbed/api-proxy.ts';
import type { Dice } from './dice.ts';

const refusal = (code: number, reason: string, message: string) => ({
  status: code,
  body: { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message },
});

/** Each in the words of a real API server, since helm passes on nothing else. */
export const API_FAULTS = {
  '429': () => refusal(429, 'TooManyRequests', 'Too many requests, please try again later.'),
  // Not `leader changed`, which helm retries by itself.
  '500': () => refusal(500, '', 'etcdserver: request timed out'),
  timeout: () =>
    sleep(1000, refusal(504, 'Timeout', 'Timeout: request did not complete within the allotted timeout')),
  'dropped connection': () => 'drop',
  'dropped answer': () => 'drop-response',
} satisfies Record<string, () => Verdict | Promise<Verdict>>;

export const isFromHelm = ({ userAgent }: ProxiedRequest) => userAgent !== 'fermata';
export const isWrite = ({ method, query }: ProxiedRequest) => method !== 'GET' && !query.dryRun;

/** Lies in wait for a random request of helm or of Fermata. `onHit` is called once, and only if it comes. */
export function armApiFault(proxy: ApiProxy, dice: Dice, onHit: (fault: string, where: string) => void) {
  const [kind, verdict] = dice.pick(Object.entries(API_FAULTS));
  // Helm only reads, and little.
  const [atHelm, atLease] = [dice.chance(15), dice.chance(15)];
  const atWrite = !atHelm && dice.chance(70);
  let skip = dice.below(atHelm ? 6 : atWrite ? 24 : 70);
  // Fermata's own retries hide a short fault, so most last until the client has given the request up.
  let repeats = dice.pick(atHelm ? [1, 2, 4] : [1, 4, 4, 8]);
  let victim: string | undefined;

  return proxy.intercept((request) => {
    // A pass that cannot lock does nothing, and so proves little.
    if (isFromHelm(request) !== atHelm || (!atLease && request.path.includes('/leases'))) return undefined;
    const where = `${request.method} ${request.path}`;
    if (victim === undefined && (!atWrite || isWrite(request)) && skip-- === 0) {
      victim = where;
      onHit(`${kind} to ${atHelm ? 'helm' : 'Fermata'}`, `${where}, up to ${repeats} times`);
    }
    return where === victim && repeats-- > 0 ? verdict() : undefined;
  });
}
