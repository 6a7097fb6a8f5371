import { capabilitiesSchema, type Capabilities } from '../decide/outcome.ts';
import type { KubeClient } from '../kube/client.ts';

/** What a chart sees of the cluster, for plans that cannot ask it. They do without if it cannot be read. */
export async function readCapabilities(kube: KubeClient): Promise<Capabilities | undefined> {
  try {
    const [version, catalog] = await Promise.all([kube.version(), kube.discovery.refresh()]);
    return capabilitiesSchema.parse({
      kubeVersion: version,
      apiVersions: catalog.apiVersions(),
    });
  } catch {
    return undefined;
  }
}
