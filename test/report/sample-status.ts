import type { ItemResult } from '../../src/decide/outcome.ts';
import type { StageStatus } from '../../src/decide/rollout/types.ts';
import type { ClusterStatus } from '../../src/pass/status.ts';

const RELEASES: Record<string, string> = {
  'cert-manager/cert-manager': '1.16.2',
  'dns/external-dns': '1.15.0',
  'ingress/ingress': '4.11.0',
  'kube-system/metrics-server': '3.12.2',
  'logging/vector': '0.38.1',
  'monitoring/grafana': '8.8.2',
  'monitoring/prometheus': '26.1.0',
  'policy/kyverno': '3.3.4',
  'secrets/external-secrets': '0.12.1',
  'shop/cache': '2.4.0',
  'shop/shop': '1.27.0',
};

const EXCEPTIONS: Record<string, Partial<ItemResult>> = {
  'prod-eu-04 shop/cache': {
    state: 'blocked',
    reason:
      'StatefulSet/shop/cache: spec.volumeClaimTemplates cannot be changed. To delete it and make it again, add recreate: [StatefulSet/cache]',
  },
  'prod-us-11 ingress/ingress': {
    state: 'suspended',
    chart: 'ingress 4.10.1',
    suspension: { by: 'person', who: 'on-call', since: '2026-03-02T09:14:00Z', reason: 'incident 412' },
  },
  'prod-us-02 monitoring/grafana': { state: 'drifted', reason: 'ConfigMap/monitoring/grafana has changed' },
  'edge-07 dns/external-dns': {
    state: 'overridden',
    chart: 'external-dns 1.14.5',
    reason: 'revision 8 was made by hand',
  },
  'dev-01 shop/shop': { chart: 'shop 1.27.1' },
  'dev-02 shop/shop': { chart: 'shop 1.27.1' },
};

export const [HEAD, OLDER] = ['3f9c2ab', '8d41e07'].map((commit) => commit.padEnd(40, '0'));

export const SAMPLE_STAGES: StageStatus[] = [
  { name: 'canary', commit: HEAD, clusters: 40, passed: 40, frozen: [], state: 'up-to-date' },
  {
    name: 'prod',
    commit: HEAD,
    clusters: 120,
    passed: 119,
    frozen: [],
    state: 'halted',
    reason: 'prod-eu-04: shop/cache is blocked',
  },
  {
    name: 'edge',
    commit: OLDER,
    clusters: 40,
    passed: 39,
    frozen: [],
    state: 'waiting',
    reason: 'stage prod is halted',
  },
];

/** An invented fleet of 200 clusters, of which a few are in trouble. */
export function sampleStatus(): ClusterStatus[] {
  const names = ['dev', 'edge', 'prod-ap', 'prod-eu', 'prod-us'].flatMap((group) =>
    Array.from({ length: 40 }, (_, n) => `${group}-${String(n + 1).padStart(2, '0')}`),
  );
  return names.map((cluster) => ({
    cluster,
    commit: cluster.startsWith('edge') ? OLDER : HEAD,
    stage: cluster.replace(/-.*/, '').replace('dev', 'canary'),
    pull: cluster.startsWith('edge'),
    stale: cluster === 'edge-23',
    error: cluster === 'edge-23' ? 'stale: its agent has been silent for 2h10m' : undefined,
    items: Object.entries(RELEASES)
      .filter(([id]) => !cluster.startsWith('edge') || !/^(shop|policy)/.test(id))
      .map(([id, version]) => ({
        id,
        state: 'ready',
        profile: 'platform',
        revision: 7,
        chart: `${id.split('/')[1]} ${version}`,
        ...EXCEPTIONS[`${cluster} ${id}`],
      })),
  }));
}
