import { ensureTools } from '../testbed/tools.ts';

/** The variables with which an import finds its programs. */
export async function toolsEnv(folder: string) {
  const tools = await ensureTools(['helm', 'kustomize', 'helmfile']);
  return {
    HOME: folder,
    FERMATA_HELM: tools.helm,
    FERMATA_KUSTOMIZE: tools.kustomize,
    FERMATA_HELMFILE: tools.helmfile,
  };
}
