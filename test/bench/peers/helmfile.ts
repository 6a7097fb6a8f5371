import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { TestCluster } from '../../testbed/cluster.ts';
import { ensureTools } from '../../testbed/tools.ts';
import { timed } from '../measure.ts';
import { emptyNamespace, type Contender } from './contender.ts';

/** `helmfile apply`, with the plugin helm-diff from a folder in `plugins`. */
export async function helmfile(cluster: TestCluster, chart: string, plugins: string): Promise<Contender> {
  const namespace = 'helmfile';
  const tools = await ensureTools(['helm', 'helmfile']);
  const cwd = cluster.directory;
  const env = { HOME: cwd, KUBECONFIG: cluster.kubeconfigPath, HELM_PLUGINS: plugins };
  const args = ['--helm-binary', tools.helm, 'apply', '--skip-deps', '--concurrency', '4'];
  return {
    namespace,
    async prepare(releases) {
      const listed = releases.map(({ name, values }) => ({ name, namespace, chart, values: [values] }));
      await writeFile(join(cwd, 'helmfile.yaml'), stringify({ releases: listed }));
      return () => timed(tools.helmfile, args, { cwd, env });
    },
    clear: () => emptyNamespace(cluster, namespace),
  };
}
