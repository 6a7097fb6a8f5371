import pLimit from 'p-limit';
import { secretOfRecord, withInfo, withRecord } from '../../../src/decide/helm-record.ts';
import type { KubeObject } from '../../../src/fleet/objects.ts';
import { objectsOf } from '../../../src/plan/manifest.ts';
import type { TestCluster } from '../../testbed/cluster.ts';
import { createApiClient } from '../../testbed/cluster/api-client.ts';
import { emptyNamespace, type Contender, type Release } from './contender.ts';

/**
 * The limit: what Helm rendered before the clock started goes straight to the API server, with no check. Only objects
 * that changed are applied, and a record is written once more when the next one supersedes it.
 */
export function direct(cluster: TestCluster, chart: string): Contender {
  const namespace = 'direct';
  const client = createApiClient(cluster);
  const last = new Map<string, { values: string; record: any; objects: string[] }>();
  const pathOf = ({ apiVersion, kind }: KubeObject) =>
    `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${kind.toLowerCase()}s`;
  const secretOf = (record: any, status: string) =>
    withRecord(secretOfRecord(`${namespace}/${record.name}`, record.version), withInfo(record, { status }));

  const prepareOne = async ({ name, values: given }: Release) => {
    const [before, values] = [last.get(name), JSON.stringify(given)];
    if (before?.values === values) return [];
    const args = ['install', name, chart, '-n', namespace, '--dry-run=client', '-o', 'json', '-f', '-'];
    const rendered = JSON.parse(await cluster.helm(args, { input: values }));
    const record = { ...rendered, version: (before?.record.version ?? 0) + 1 };
    const objects = objectsOf(record.manifest);
    last.set(name, { values, record, objects: objects.map((object) => JSON.stringify(object)) });
    const changed = objects.filter((object) => !before?.objects.includes(JSON.stringify(object)));
    const [old, secret] = [before && secretOf(before.record, 'superseded'), secretOf(record, 'deployed')];
    return async () => {
      for (const body of changed) {
        const path = `${pathOf(body)}/${body.metadata.name}?fieldManager=helm&force=true`;
        await client.call('PATCH', path, { body, contentType: 'application/apply-patch+yaml' });
      }
      if (old) await client.call('PUT', `${pathOf(old)}/${old.metadata.name}`, { body: old });
      await client.call('POST', pathOf(secret), { body: secret });
    };
  };

  return {
    namespace,
    async prepare(releases) {
      const writes = (await pLimit(2).map(releases, prepareOne)).flat();
      return () => pLimit(8).map(writes, (write) => write());
    },
    clear() {
      last.clear();
      return emptyNamespace(cluster, namespace);
    },
  };
}
