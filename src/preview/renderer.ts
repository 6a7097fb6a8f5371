import { availableParallelism } from 'node:os';

import pLimit from 'p-limit';

import { remember } from '../collections.ts';
import type { Capabilities } from '../decide/outcome.ts';
import { FermataError, systemCode } from '../errors.ts';
import { reposOf, type ChartRef } from '../fleet/desired-set.ts';
import type { Registry } from '../fleet/documents.ts';
import { scopeOf } from '../fleet/kinds.ts';
import { usualAliases } from '../fleet/object-ref.ts';
import { idOf, inNamespace, type KubeObject } from '../fleet/objects.ts';
import type { Toolbox } from '../pass/toolbox.ts';
import { foldStringData, objectsOf } from '../plan/manifest.ts';
import { applyPatches } from '../plan/patches.ts';
import { Redactor } from '../redactor.ts';
import type { OfflineInputs } from './side.ts';

export interface RendererOptions {
  readonly tools: Pick<Toolbox, 'helm' | 'charts'>;
  readonly registries: readonly Registry[];
  /** For untrusted input: the only hosts that charts may come from. */
  readonly trustedHosts?: (() => Promise<ReadonlySet<string>>) | undefined;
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

export function hostsOf(chart: ChartRef): string[] {
  return reposOf(chart).map((repo) => new URL(repo).host);
}

/** Runs `helm template` with no cluster and an empty environment, once for each distinct input. */
export class Renderer {
  readonly redactor = new Redactor();
  readonly #options: RendererOptions;
  readonly #running = pLimit(availableParallelism());
  readonly #renders = new Map<string, Promise<KubeObject[]>>();

  constructor(options: RendererOptions) {
    this.#options = options;
  }

  /** `again` asks for a second, separate render of the same input. */
  render(inputs: OfflineInputs, target: Target, again = false): Promise<KubeObject[]> {
    const [oldest] = this.#renders.keys();
    if (oldest !== undefined && this.#renders.size > RENDERS_KEPT) this.#renders.delete(oldest);
    const key = `${inputs.rendered} ${inputs.release.policy.crds} ${target.digest} ${String(again)}`;
    return remember(this.#renders, key, () => this.#render(inputs, target.capabilities));
  }

  async #render(
    { release, values, patches, charts }: OfflineInputs,
    capabilities: Capabilities | undefined,
  ): Promise<KubeObject[]> {
    const { tools, registries, trustedHosts, signal, timeout = TIMEOUT } = this.#options;
    signal.throwIfAborted();
    const hosts = hostsOf(release.chart);
    const trusted = hosts.length > 0 ? await trustedHosts?.() : undefined;
    const stranger = trusted && hosts.find((host) => !trusted.has(host));
    if (stranger !== undefined)
      throw new FermataError(
        'chart',
        `its chart comes from ${stranger}, which the base branch does not name`,
      );
    const chart = await tools.charts.obtain(release.chart, {
      content: charts,
      registries,
      redactor: this.redactor,
      signal,
    });

    const flags = {
      namespace: release.namespace,
      'include-crds': release.policy.crds !== 'skip',
      'skip-tests': true,
      // A schema may refer to any URL or local file, and Helm would read it.
      'skip-schema-validation': trustedHosts !== undefined,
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
    return applyPatches(objectsOf(manifest).map(place), patches, usualAliases).map(foldStringData);
  }
}

/** Linux takes no argument over 128 KiB, and helm joins the lists of a repeated flag. A name has at most 400 bytes. */
function inLists(names: readonly string[], perList = 300): string[] {
  return Array.from({ length: Math.ceil(names.length / perList) }, (_, list) =>
    names.slice(list * perList, (list + 1) * perList).join(','),
  );
}
