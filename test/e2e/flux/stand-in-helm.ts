import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { parse, parseAllDocuments } from 'yaml';
import type { TestCluster } from '../../testbed/cluster.ts';
import { isolatedGitEnv } from '../../testbed/git-repo.ts';
import { ensureTools } from '../../testbed/tools.ts';

export async function withWorkFolder(use: (folder: string) => Promise<void>) {
  const folder = await mkdtemp(join(tmpdir(), 'fermata-flux-'));
  await use(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

/** Follows a HelmRelease's source as source-controller would, with the login that the source names. */
export async function fetchChart(cluster: TestCluster, namespace: string, spec: any, folder: string) {
  const reference = spec.chartRef ?? spec.chart.spec.sourceRef;
  const source = (await cluster.get(`${reference.kind}.source.toolkit.fluxcd.io`, namespace, reference.name))
    .spec;
  const data = source.secretRef ? (await cluster.get('Secret', namespace, source.secretRef.name)).data : {};
  const docker =
    data['.dockerconfigjson'] && JSON.parse(atob(data['.dockerconfigjson'])).auths[new URL(source.url).host];
  const { username, password } = docker ?? {
    username: atob(data.username ?? ''),
    password: atob(data.password ?? ''),
  };

  let path: string;
  if (reference.kind === 'GitRepository') {
    const header = password
      ? { 'http.extraHeader': `Authorization: Basic ${btoa(`${username}:${password}`)}` }
      : undefined;
    for (const name of data.identity ? ['identity', 'known_hosts'] : [])
      await writeFile(join(folder, name), atob(data[name]), { mode: 0o600 });
    const ssh =
      data.identity &&
      `'${(await ensureTools(['ssh'])).ssh}' -F /dev/null -i identity -o UserKnownHostsFile=known_hosts`;
    const env = { ...isolatedGitEnv(header), GIT_SSH_COMMAND: ssh };
    const git = (...args: string[]) => execa('git', args, { cwd: folder, env, extendEnv: false });
    await git('clone', '--quiet', source.url, 'clone');
    await git('-C', 'clone', 'checkout', '--quiet', source.ref.commit);
    path = join(folder, 'clone', spec.chart.spec.chart);
  } else {
    const what = spec.chartRef
      ? [
          source.ref.digest ? `${source.url}@${source.ref.digest}` : `${source.url}:${source.ref.tag}`,
          `--plain-http=${source.insecure === true}`,
        ]
      : [spec.chart.spec.chart, '--repo', source.url, '--version', spec.chart.spec.version];
    await cluster.helm([
      'pull',
      ...what,
      '--untar',
      '--untardir',
      folder,
      '--username',
      username,
      '--password',
      password,
    ]);
    path = join(folder, basename(spec.chartRef ? source.url : what[0]));
  }
  return { path, name: parse(await readFile(join(path, 'Chart.yaml'), 'utf8')).name };
}

/** Installs or upgrades with the real helm and the real Kustomize. Gives the error, if it fails. */
export async function releaseWithHelm(
  cluster: TestCluster,
  { metadata, spec }: any,
  chart: string,
  folder: string,
) {
  const tools = await ensureTools(['helm', 'kubectl']);
  const labels = [
    {
      pairs: {
        'helm.toolkit.fluxcd.io/name': metadata.name,
        'helm.toolkit.fluxcd.io/namespace': metadata.namespace,
      },
    },
  ];
  const script = `cd '${folder}' && cat > rendered.yaml && echo '# Rendered.' && '${tools.kubectl}' kustomize .`;
  const plugin = {
    apiVersion: 'v1',
    name: 'kustomize',
    version: '1.0.0',
    type: 'postrenderer/v1',
    runtime: 'subprocess',
  };
  await mkdir(join(folder, 'plugins/kustomize'), { recursive: true });
  await writeFile(
    join(folder, 'plugins/kustomize/plugin.yaml'),
    JSON.stringify({
      ...plugin,
      runtimeConfig: { platformCommand: [{ command: '/bin/sh', args: ['-c', script] }] },
    }),
  );
  await writeFile(
    join(folder, 'kustomization.yaml'),
    JSON.stringify({
      resources: ['rendered.yaml'],
      labels,
      patches: spec.postRenderers?.[0].kustomize.patches,
    }),
  );

  await swapManagers(cluster, spec);
  const [{ name, valuesKey }] = spec.valuesFrom;
  const { failed, stderr } = await execa(
    tools.helm,
    [
      ...[
        'upgrade',
        '--install',
        spec.releaseName,
        chart,
        '--namespace',
        spec.targetNamespace,
        '--values',
        '-',
        '--reset-values',
      ],
      ...[
        '--server-side=true',
        '--force-conflicts',
        '--skip-crds',
        '--post-renderer=kustomize',
        '--disable-openapi-validation',
      ],
      ...[`--take-ownership=${!spec.upgrade.disableTakeOwnership}`, `--timeout=${spec.timeout}`],
      ...(spec.upgrade.disableWait ? [] : ['--wait', '--wait-for-jobs']),
    ],
    {
      input: Buffer.from((await cluster.get('Secret', metadata.namespace, name)).data[valuesKey], 'base64'),
      env: {
        PATH: process.env.PATH,
        HOME: folder,
        KUBECONFIG: cluster.kubeconfigPath,
        HELM_PLUGINS: join(folder, 'plugins'),
      },
      extendEnv: false,
      reject: false,
    },
  );
  await swapManagers(cluster, spec);
  return failed ? stderr : undefined;
}

/** Flux writes as `helm-controller`, and the helm program only as `helm`. So the two swap names around each run. */
async function swapManagers(cluster: TestCluster, { targetNamespace, releaseName }: any) {
  const other: Record<string, string> = { helm: 'helm-controller', 'helm-controller': 'helm' };
  const manifests = (await cluster.helmHistory(targetNamespace, releaseName)).flatMap(({ manifest }) =>
    parseAllDocuments(manifest),
  );
  const objects = manifests.flatMap((document) => document.toJS() ?? []);
  for (const object of new Set(objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`))) {
    const [kind, name] = object.split('/');
    const entries = (await cluster.get(kind, targetNamespace, name))?.metadata.managedFields;
    const managedFields = entries?.map((entry: any) => ({
      ...entry,
      manager: other[entry.manager] ?? entry.manager,
    }));
    if (managedFields) await cluster.patch(kind, targetNamespace, name, { metadata: { managedFields } });
  }
}
