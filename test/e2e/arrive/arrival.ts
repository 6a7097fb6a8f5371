import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startApiProxy } from '../../testbed/api-proxy.ts';
import type { TestCluster } from '../../testbed/cluster.ts';
import { createRepo } from '../../testbed/git-repo.ts';
import { kubeconfigOf } from '../../testbed/kubeconfig.ts';
import { THRIFTY_GO } from '../../testbed/sandbox.ts';
import { ensureTools } from '../../testbed/tools.ts';
import { startFermata } from '../harness/command.ts';
import * as k from '../harness/objects.ts';
import { documents } from '../harness/documents.ts';

/** A chart with a workload, a hook that is made anew each time that it runs, and a label with its version. */
export const CHART = {
  'charts/app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
  'charts/app/values.yaml': 'greeting: hello\n',
  'charts/app/templates/all.yaml': documents(
    k.deployment(
      '{{ .Release.Name }}',
      {},
      { metadata: { labels: { 'helm.sh/chart': 'app-{{ .Chart.Version | replace `+` `_` }}' } } },
    ),
    k.configMap('{{ .Release.Name }}', { greeting: '{{ .Values.greeting }}' }),
    k.hook(k.secret('{{ .Release.Name }}-hook', {}), 'pre-install,pre-upgrade'),
  ),
};

/** An old repository, and the fleet that is imported from it. Each context is reached through a recording proxy. */
export async function createArrival(contexts: Record<string, TestCluster>) {
  const ns = `t${randomBytes(4).toString('hex')}`;
  const directory = await mkdtemp(join(tmpdir(), 'fermata-arrive-'));
  const tools = await ensureTools(['helm', 'kustomize', 'helmfile']);
  const proxies = Object.fromEntries(
    await Promise.all(
      Object.entries(contexts).map(async ([name, cluster]) => [name, await startApiProxy(cluster)] as const),
    ),
  );
  onTestFinished(async () => {
    await Promise.all(Object.values(proxies).map((proxy) => proxy.close()));
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  });
  await writeFile(join(directory, 'kubeconfig'), kubeconfigOf(proxies));
  const env = {
    ...THRIFTY_GO,
    PATH: process.env.PATH,
    HOME: directory,
    KUBECONFIG: join(directory, 'kubeconfig'),
    FERMATA_HELM: tools.helm,
    FERMATA_KUSTOMIZE: tools.kustomize,
    FERMATA_HELMFILE: tools.helmfile,
  };
  const [old, out] = [await createRepo(join(directory, 'old')), join(directory, ns)];
  const start = (...args: string[]) => startFermata([...args, '--repo', out, '--output', 'json'], env);
  const fermata = async (...args: string[]) => {
    const ran = await start(...args).done;
    const items = ran.json.clusters?.flatMap((cluster: any) => cluster.items) ?? [];
    return {
      code: ran.code,
      output: ran.stdout + ran.stderr,
      items,
      item: (id: string) => items.find((one: any) => one.id === id),
    };
  };

  return {
    ns,
    old,
    env,
    tools,
    proxies,
    start,
    fermata,
    /** Imports with exit 0, and commits the result. */
    async importFrom(tool: string) {
      const ran = await startFermata(['import', tool, old.dir, '--out', out], env).done;
      expect(ran.code, ran.stdout + ran.stderr).toBe(0);
      const fleet = await createRepo(out);
      await fleet.commit();
      return fleet;
    },
    async takeOver(...flags: string[]) {
      const result = await fermata('takeover', ...flags);
      expect(result.code, result.output).toBe(0);
      return result;
    },
    writes: () =>
      Object.values(proxies).flatMap((proxy) =>
        proxy
          .writes()
          .filter(({ path }) => !path.includes('/fermata-system'))
          .map(({ method, path }) => `${method} ${path}`),
      ),
    /** The UID of each object in the namespace, Helm's records aside. */
    async uidsOn(cluster: TestCluster) {
      const lists = await Promise.all(
        ['Deployment', 'ReplicaSet', 'ConfigMap', 'Secret'].map(async (kind) =>
          (await cluster.list(kind, ns)).map(({ metadata }) => [`${kind}/${metadata.name}`, metadata.uid]),
        ),
      );
      return Object.fromEntries(lists.flat().filter(([name]) => !name.includes('sh.helm.release')));
    },
  };
}
export type Arrival = Awaited<ReturnType<typeof createArrival>>;
