import type { DesiredRelease, DesiredSet } from '../../fleet/desired-set.ts';
import { isWildcard } from '../../fleet/object-ref.ts';

/** What the set uses that the first release's agent would drop or refuse. */
export function newSettingIn(set: DesiredSet): string | undefined {
  const { maxPrunes, maxFleetUninstalls, decommission, registries, releases, configs } = set;
  return [
    ...releases.map(newSettingOf),
    ...configs.map(({ built, path }) => built && `${path} has a kustomization, another source or patches`),
    ...[...releases, ...configs].map(
      ({ id, policy }) => policy.adopt.some(isWildcard) && `${id} has a wildcard in adopt`,
    ),
    decommission && 'the Cluster sets decommission',
    (maxPrunes ?? maxFleetUninstalls) !== undefined && 'the Fleet sets maxPrunes or maxFleetUninstalls',
    registries.some(({ verifyDigests }) => verifyDigests !== undefined) && 'the Fleet sets verifyDigests',
    registries.some(({ cosign }) => cosign) && 'the Fleet sets cosign',
    [...registries.map(({ url }) => url), set.flux?.gitUrl].some(
      (url) => url && !/^(https?|oci):/.test(url),
    ) && 'the Fleet names an SSH address',
  ].find((setting) => typeof setting === 'string');
}

function newSettingOf({ id, chart, policy, patchFields }: DesiredRelease): string | undefined {
  if ((policy.test ?? policy.retries) !== undefined) return `${id} sets test or retries`;
  if (chart.type === 'git') return `${id} takes its chart from git`;
  if (chart.type === 'remote' && chart.digest) return `${id} sets its chart's digest`;
  return patchFields && `${id} has a patch with ${patchFields.join(' and ')}`;
}
