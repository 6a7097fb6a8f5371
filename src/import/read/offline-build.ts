import type { Gathered } from '../../fleet/kustomize/workspace.ts';
import { isKubeObject, type KubeObject } from '../../fleet/objects.ts';
import { InvalidRepository } from '../../fleet/problem.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { toJson, type JsonObject } from '../../json.ts';

const MARK = 'fermata/stand-in';
/** How Kustomize names the object that a patch did not find: kind, version, group, name and namespace. */
const NOT_FOUND = /no matches for Id (\w+)\.(\w+)\.([^/\s]+)\/(\S+)\.([^.;\s]+);/;

/** An empty object, in place of one that a remote base may have. */
interface StandIn {
  readonly object: KubeObject;
  /** The index of that base. */
  readonly base: number;
}

/**
 * Builds without the remote bases, since an import has no network. A patch fails if it finds no object,
 * so each that is for a remote base gets a stand-in, and the rest of the build is what it would have been.
 */
export async function buildOffline(
  { files, remotes }: Gathered,
  run: (files: Map<string, Uint8Array>) => Promise<string>,
): Promise<{ objects: KubeObject[]; patchesRemote: boolean }> {
  const standIns = new Map<string, StandIn>();
  for (;;) {
    const bases = remotes.flatMap(({ remote, at }, index) => {
      const own = [...standIns.values()].filter(({ base }) => base === index);
      const text = own.map(({ object }) => toJson(object)).join('\n---\n');
      if (!('git' in remote)) return [[at, Buffer.from(text)] as const];
      const kustomization = toJson(listing({ resources: ['objects.yaml'] }));
      return [
        [`${at}/kustomization.yaml`, Buffer.from(kustomization)] as const,
        [`${at}/objects.yaml`, Buffer.from(text)] as const,
      ];
    });
    try {
      const objects = objectsIn(await run(new Map([...files, ...bases])));
      return {
        objects: objects.filter(({ metadata }) => !metadata.annotations?.[MARK]),
        patchesRemote: standIns.size > 0,
      };
    } catch (error) {
      const missing = error instanceof InvalidRepository && NOT_FOUND.exec(error.problems[0]?.message ?? '');
      if (!missing) throw error;
      // A patch sees only the bases under its own kustomization, so each is tried in turn.
      const tried = standIns.get(missing[0])?.base ?? -1;
      const base = remotes.findIndex(({ isResource }, index) => isResource && index > tried);
      if (base < 0) throw error;
      standIns.set(missing[0], { object: standInFor(missing), base });
    }
  }
}

/** Kustomize refuses a kustomization that says nothing. */
export function listing(kustomization: JsonObject): JsonObject {
  return { resources: [], metadata: { name: 'edited' }, ...kustomization };
}

function standInFor([, kind = '', version = '', group, name = '', namespace]: RegExpExecArray): KubeObject {
  return {
    apiVersion: group === '[noGrp]' ? version : `${group ?? ''}/${version}`,
    kind,
    metadata: {
      name,
      namespace: namespace === '[noNs]' ? undefined : namespace,
      annotations: { [MARK]: 'true' },
    },
  };
}

function objectsIn(printed: string): KubeObject[] {
  return printed
    .split(/^---\n/m)
    .flatMap((text) => parseYaml(text, 'what Kustomize built').map((node) => valueOf(node)))
    .filter(isKubeObject);
}
