import { isObject, valueAt } from '../../json.ts';
import { parseSshAddress, registryFor } from '../addresses.ts';
import { placeOf } from '../decode.ts';
import type { Registry } from '../documents.ts';
import { parseObjectRef } from '../object-ref.ts';
import type { Problem, Problems } from '../problem.ts';
import type { ChartInRepo } from './local-chart.ts';
import type { ReleaseMember } from './members.ts';

const OR_HELM = "or set the Cluster's engine to helm.";

/** Refuses what `engine: flux` cannot honour, because Flux fetches and renders each chart by itself. */
export function refuseForFlux(
  { definition, source }: ReleaseMember,
  registries: readonly Registry[],
  problems: Problems,
): void {
  const { release, localChart } = definition;
  for (const { message, fix } of localChart ? whyFluxCannotBuild(localChart, registries) : [])
    problems.add(placeOf(source, 'chart'), message, fix);
  if (release.chart.type === 'remote' && release.chart.digest && !release.chart.repo.startsWith('oci:'))
    problems.add(
      placeOf(source, 'chart', 'digest'),
      'cannot be pinned in Flux outside an OCI registry',
      `Remove it, ${OR_HELM}`,
    );
  const git = release.chart.type === 'git' ? release.chart.pin.git : '';
  if (parseSshAddress(git) && registryFor(git, registries)?.secret === undefined) {
    const fix = `Give it a registries entry whose secret has an sshKey and knownHosts, ${OR_HELM}`;
    problems.add(placeOf(source, 'chart', 'git'), 'is reached over SSH, and Flux would have no key', fix);
  }
  definition.content.patches.forEach(({ merge }, index) => {
    const maps = ['labels', 'annotations'].map((field) => valueAt(merge, 'metadata', field));
    if (!maps.some((map) => isObject(map) && Object.values(map).includes(null))) return;
    const message = 'removes a label or annotation with null, which Flux would write as text';
    problems.add(
      placeOf(source, 'patches', index, 'merge'),
      message,
      `Remove it with a JSON Patch, ${OR_HELM}`,
    );
  });
  release.policy.drift.ignore.forEach(({ target }, index) => {
    if (!/^secrets?$/.test(parseObjectRef(target)?.type ?? '')) return;
    const message = "would put a Secret's live values in a HelmRelease";
    problems.add(
      placeOf(source, 'drift', 'ignore', index),
      message,
      `Remove it and let the chart keep them by lookup, ${OR_HELM}`,
    );
  });
}

export function whyFluxCannotBuild(
  { ref, linked }: Pick<ChartInRepo, 'ref' | 'linked'>,
  registries: readonly Registry[],
): Pick<Problem, 'message' | 'fix'>[] {
  const dependencyWith = (isSet: (entry: Registry) => unknown): string | undefined =>
    ref.repos.find((repo) =>
      registries.some((entry) => isSet(entry) && new URL(entry.url).host === new URL(repo).host),
    );
  const guarded = dependencyWith(({ secret, ecr }) => secret ?? ecr);
  const signed = dependencyWith(({ cosign }) => cosign);
  const vendor = `Vendor it in charts/, ${OR_HELM}`;
  return [
    linked && {
      message: 'is reached through a symlink or holds one, and Flux drops symlinks',
      fix: `Commit the files themselves, ${OR_HELM}`,
    },
    guarded !== undefined && {
      message: `depends on a chart at ${guarded}, whose login Flux would not have`,
      fix: vendor,
    },
    signed !== undefined && {
      message: `depends on a chart at ${signed}, whose signature Flux would not check`,
      fix: vendor,
    },
  ].filter((flaw) => flaw !== false);
}
