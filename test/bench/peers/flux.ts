import type { TestCluster } from '../../testbed/cluster.ts';
import type { Contender } from './contender.ts';

/**
 * Running controllers, from `kubectl apply`. They have read the repository's index. Each release names its chart, or
 * in `flux-shared` refers to one HelmChart that they have already fetched.
 */
export async function flux(
  cluster: TestCluster,
  chartRepository: string,
  namespace: 'flux' | 'flux-shared',
): Promise<Contender> {
  const kubectl = (args: string[], objects: object[] = []) =>
    cluster.kubectl([...args, `--namespace=${namespace}`], {
      input: objects.map((object) => JSON.stringify(object)).join('\n'),
    });
  const apply = (objects: object[]) => kubectl(['apply', '--server-side', '--filename=-'], objects);
  const ready = (kind: string) => kubectl(['wait', '--for=condition=Ready', kind, '--all', '--timeout=2m']);
  const source = (kind: string, spec: object) => ({
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind,
    metadata: { name: 'app' },
    spec: { interval: '1h', ...spec },
  });
  const spec = { chart: 'app', sourceRef: { kind: 'HelmRepository', name: 'app' } };
  await apply([source('HelmRepository', { url: chartRepository }), source('HelmChart', spec)]);
  await ready('helmchart');
  const chart = namespace === 'flux' ? { chart: { spec } } : { chartRef: { kind: 'HelmChart', name: 'app' } };

  return {
    namespace,
    async prepare(releases) {
      const objects = releases.map(({ name, values }) => ({
        apiVersion: 'helm.toolkit.fluxcd.io/v2',
        kind: 'HelmRelease',
        metadata: { name },
        spec: {
          interval: '1h',
          ...chart,
          install: { disableWait: true },
          upgrade: { disableWait: true },
          uninstall: { disableWait: true },
          values,
        },
      }));
      return () => apply(objects);
    },
    clear: () => kubectl(['delete', 'helmrelease', '--all']),
  };
}
