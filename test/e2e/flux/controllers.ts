import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { parseAllDocuments } from 'yaml';
import type { TestCluster } from '../../testbed/cluster.ts';
import { withFreePort } from '../../testbed/loopback.ts';
import { createSandbox } from '../../testbed/sandbox.ts';
import { ensureTools } from '../../testbed/tools.ts';
import { startStandIn } from './stand-in.ts';

/**
 * Gives a cluster Flux's real CRDs, and controllers. Those are the real ones if `FERMATA_TEST_FLUX` names a folder
 * that holds them, and otherwise the stand-in.
 */
export async function startFlux(cluster: TestCluster, more: string[] = []): Promise<() => Promise<void>> {
  const folder = process.env.FERMATA_TEST_FLUX;
  if (folder) return startFluxFrom(cluster, folder, { more });
  await installCrds(cluster);
  return startStandIn(cluster);
}

/** Any `.yaml` files in `folder` are taken as the CRDs that go with its controllers. */
async function installCrds(cluster: TestCluster, folder?: string) {
  const own = folder ? (await readdir(folder)).filter((name) => name.endsWith('.yaml')) : [];
  const files = folder && own.length > 0 ? folder : '-';
  await cluster.kubectl(['apply', '--server-side', '--filename', files], {
    input: files === '-' ? await exportedCrds() : '',
  });
  await cluster.kubectl([
    'wait',
    '--for=condition=Established',
    'crd',
    ...['helmreleases.helm', 'ocirepositories.source'].map((name) => `${name}.toolkit.fluxcd.io`),
  ]);
}

export async function exportedCrds() {
  const { flux } = await ensureTools(['flux']);
  const { stdout } = await execa(
    flux,
    ['install', '--export', '--components=source-controller,helm-controller,kustomize-controller'],
    { env: { KUBECONFIG: '/dev/null' } },
  );
  const crds = parseAllDocuments(stdout).filter(
    (document) => document.get('kind') === 'CustomResourceDefinition',
  );
  return crds.map((document) => JSON.stringify(document.toJS())).join('\n---\n');
}

/** Starts the helm-controller and source-controller in a folder, and `more` controllers in it. */
export async function startFluxFrom(
  cluster: TestCluster,
  folder: string,
  { more = [], env: given }: { more?: string[]; env?: Record<string, string> },
) {
  await installCrds(cluster, folder);
  const sandbox = createSandbox();
  const env = {
    ...given,
    KUBECONFIG: cluster.kubeconfigPath,
    HOME: sandbox.directory,
    TMPDIR: sandbox.directory,
    RUNTIME_NAMESPACE: 'default',
  };
  const start = (name: string, ...flags: string[]) =>
    withFreePort((port) =>
      sandbox.start({
        name,
        program: join(folder, name),
        args: [`--health-addr=127.0.0.1:${port}`, '--metrics-addr=0', '--requeue-dependency=1s', ...flags],
        env,
        ready: async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok,
      }),
    );
  await withFreePort((port) =>
    start(
      'source-controller',
      `--storage-path=${sandbox.directory}`,
      `--storage-addr=127.0.0.1:${port}`,
      `--storage-adv-addr=127.0.0.1:${port}`,
    ),
  );
  for (const name of ['helm-controller', ...more]) await start(name);
  return () => sandbox.close();
}
