import type { Drift } from '../../src/decide/drift-report.ts';
import type { ItemResult, PassResult } from '../../src/decide/outcome.ts';

export const drift = (more: Partial<Drift> = {}): Drift => ({
  object: 'Deployment/apps/web',
  type: 'changed',
  repaired: false,
  fields: [{ path: 'spec.replicas', managers: ['kubectl'] }],
  ...more,
});
export const item = (more: Partial<ItemResult> = {}): ItemResult => ({
  id: 'apps/web',
  state: 'ready',
  ...more,
});
export const result = (more: Partial<PassResult> = {}): PassResult => ({
  cluster: 'one',
  status: 'converged',
  items: [item()],
  ...more,
});

export const DRIFTED = {
  items: [item({ state: 'drifted', drift: [drift()] })],
} satisfies Partial<PassResult>;
export const FAILED = {
  status: 'unconverged',
  items: [item({ id: 'apps/after', state: 'held' }), item({ state: 'failed' })],
} satisfies Partial<PassResult>;
export const UNREACHABLE = {
  status: 'error',
  reason: 'no route',
  digest: undefined,
  items: [],
} satisfies Partial<PassResult>;
