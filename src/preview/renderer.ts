import { availableParallelism } from 'node:os';

import pLimit from 'p-limit';

import { remember } from '../collections.ts';
import type { Capabilities } from '../decide/outcome.ts';
import { FermataError, systemCode } from '../errors.ts';
import { reposOf } from '../fleet/desired-set.ts';
import type { Registry } from '../fleet/documents.ts';
import { scopeOf } from '../fleet/kinds.ts';
import { usualAliases } from '../fleet/object-ref.ts';
import { idOf, inNamespace, type KubeObject } from '../fleet/objects.ts';
import type { Toolbox } from '../pass/toolbox.ts';
import { foldStringData, objectsOf } from '../plan/manifest.ts';
import { applyPatches } from '../plan/patches.ts';
import { Redactor } from '../redactor.ts';
import type { Means, OfflineInputs } from './side.ts';
import type { Trust } from './trust.ts';

export interface RendererOptions {
  readonly tools: Pick<Toolbox, 'helm' | 'charts' | 'sources' | 'configs' | 'kustomize'>;
  readonly registries: readonly Registry[];
  /** For untrusted input. */
  readonly mayDownload?: Trust['mayDownload'];
  readonly mayReach?: Trust['mayReach'];
  /** Ends all rendering. What is left is listed without a diff. */
  readonly signal: AbortSignal;
  readonly timeout?: number | undefined;
}

/** Capabilities with a digest, which clusters that have the same ones share. */
export interface Target {
  readonly digest: string;
  readonly capabilities: Capabilities | undefined;
}

const TIMEOUT = 30_000;
const MEMORY_MIB = 2048;
/** Renders are bulky, and with variables for each cluster none is used twice. */
const RENDERS_KEPT = 128;

/** Runs `helm template` with no cluster and an empty environment, once for each distinct input. */
export class Renderer {
  readonly redactor = new Redactor();
  readonly means: Means;
  readonly #options: RendererOptions;
  readonly #running = pLimit(availableParallelism());
  readonly #renders = new Map<string, Promise<KubeObject[]>>();

  constructor(options: RendererOptions) {
    const { tools, registries, signal, mayReach } = options;
    this.#options = options;
    this.means = { tools, request: { registries, signal, mayReach, redactor: this.redactor } };
  }

  /** `again` asks for a second, separate render of the same input. */
  render(inputs: OfflineInputs, target: Target, again = false): Promise<KubeObject[]> {
    const [oldest] = this.#renders.keys();
    if (oldest !== undefined && this.#renders.size > RENDERS_KEPT) this.#renders.delete(oldest);
    const key = `${inputs.rendered} ${inputs.release.policy.crds} ${target.digest} ${String(again)}`;
    return remember(this.#renders, key, () => this.#render(inputs, target.capabilities));
  }

  async #render(
    { release, values, patches, located }: OfflineInputs,
    capabilities: Capabilities | undefined,
  ): Promise<KubeObject[]> {
    const { tools, mayDownload, signal, timeout = TIMEOUT } = this.#options;
    signal.throwIfAborted();
    const { chart: wanted, content } = await located;
    for (const repo of reposOf(wanted)) {
      if ((await mayDownload?.(repo)) === false)
        throw new FermataError(
          'chart',
          `its chart comes from ${new URL(repo).host}, which the base branch does not name`,
        );
    }
    const chart = await tools.charts.obtain(wanted, { ...this.means.request, content });

    const flags = {
      namespace: release.namespace,
      'include-crds': release.policy.crds !== 'skip',
      'skip-tests': true,
      // A schema may refer to any URL or local file, and Helm would read it.
      'skip-schema-validation': mayDownload !== undefined,
      'kube-version': capabilities?.kubeVersion,
      'api-versions': capabilities && inLists(capabilities.apiVersions),
    };
    const limits = { signal, renderWithin: timeout, memoryMiB: MEMORY_MIB };
    const manifest = await this.#running(() =>
      tools.helm.run({ command: 'template', flags, operands: [release.name, chart.path], values, ...limits }),
    ).catch((error: unknown) => {
      if (systemCode(error) !== 'E2BIG') throw error;
      throw new FermataError('helm', 'the cluster has more API versions than this system can pass to helm', {
        hint: 'Use fermata plan --live, in which helm asks the cluster.',
      });
    });
    const place = (object: KubeObject): KubeObject =>
      inNamespace(
        object,
        scopeOf(idOf(object)) === 'cluster' ? undefined : object.metadata.namespace || release.namespace,
      );
    const patched = await applyPatches(
      objectsOf(manifest).map(place),
      patches,
      usualAliases,
      tools.kustomize.merging(signal),
    );
    return patched.filter((object) => object !== undefined).map(foldStringData);
  }
}

/** Linux takes no argument over 128 KiB, and helm joins the lists of a repeated flag. A name has at most 400 bytes. */
function inLists(names: readonly string[], perList = 300): string[] {
  return Array.from({ length: Math.ceil(names.length / perList) }, (_, list) =>
    names.slice(list * perList, (list + 1) * perList).join(','),
  );
}
