import * as z from 'zod';

import { parseSshAddress } from './addresses.ts';
import * as field from './fields.ts';
import { parseTargetPath } from './values.ts';

// The documents of a profile repository. Descriptions reach editors through the JSON Schemas.

const list = <T extends z.ZodType>(item: T, description: string): z.ZodDefault<z.ZodArray<T>> =>
  z.array(item).default([]).describe(description);
const flag = (fallback: boolean, description: string): z.ZodDefault<z.ZodBoolean> =>
  z.boolean().default(fallback).describe(description);
const present = (fields: object): string =>
  Object.entries(fields)
    .flatMap(([name, value]) => (value === undefined ? [] : [name]))
    .sort()
    .join();

export const drift = z
  .strictObject({
    mode: z
      .enum(['correct', 'report', 'ignore'])
      .default('correct')
      .describe('What a sweep does about drift.'),
    ignore: list(
      z.strictObject({ target: field.objectRef, paths: z.array(field.pointer).min(1).optional() }),
      'Fields that keep their live value. Without paths, the whole object.',
    ),
  })
  .prefault({});

/** What releases and config entries have in common. */
export const policy = {
  adopt: list(field.namedObjectRef, 'Existing objects with no owner that may be taken over.'),
  recreate: list(
    field.objectRef,
    'Objects that may be deleted and made again when an immutable field changes.',
  ),
  allowDelete: list(field.objectRef, 'Namespaces, CRDs, volumes and adopted objects that may be deleted.'),
  drift,
  wait: flag(true, 'Wait until the objects are ready.'),
  timeout: field.duration.default('5m').describe('How long to wait, such as 90s or 10m.'),
  onRemove: z
    .enum(['uninstall', 'keep', 'block'])
    .default('uninstall')
    .describe('What happens when it leaves git.'),
};

export const DEFAULT_RETRIES = 2;

export const releasePolicy = {
  ...policy,
  replaces: list(field.nearbyRelease, 'Releases to uninstall before this one is installed.'),
  requires: list(field.namedObjectRef, 'Objects that must exist first. They are never owned.'),
  suspend: flag(false, 'Leave the release as it is.'),
  crds: z
    .enum(['apply', 'create', 'skip'])
    .default('apply')
    .describe("What to do with the chart's crds/ folder."),
  serverSide: flag(true, 'False for a chart that server-side apply refuses.'),
  skipChecks: flag(false, 'Skip the dry run. Ownership is always checked.'),
  onFailure: z.enum(['rollback', 'keep']).default('rollback').describe('What to do with a failed upgrade.'),
  // These two have no default, so that a set without them stays one that the first release's agent takes.
  test: z.boolean().optional().describe("Run the chart's test hooks after each install and upgrade."),
  retries: z
    .int()
    .min(0)
    .optional()
    .describe(`How often inputs that have failed are tried again. The default is ${DEFAULT_RETRIES}.`),
};

const inGit = {
  git: field.gitAddress.optional().describe('Another git repository, over HTTPS or SSH.'),
  ref: field.gitRef.optional().describe('Its branch, tag or commit. By default, its default branch.'),
};
const IN_GIT = ['git', 'git,path', 'git,ref', 'git,path,ref'];

const chart = z
  .strictObject({
    path: field.text.optional().describe('A chart folder or archive, in this repository or in git.'),
    ...inGit,
    repo: field.registryUrl.optional().describe('An https:// chart repository or an oci:// registry.'),
    name: field.chartName.optional(),
    version: field.versionOrRange.optional().describe('An exact version, or a range that fermata lock pins.'),
    digest: field.digest
      .optional()
      .describe('Of its manifest in a registry, or of its archive in a repository.'),
  })
  .refine(
    (fields) =>
      ['path', 'name,repo,version', 'digest,name,repo,version', ...IN_GIT].includes(present(fields)),
    'is incomplete or mixed. Give either path, or all of repo, name and version, or git with ref and path.',
  )
  .refine(({ digest, version = '0' }) => digest === undefined || field.EXACT_VERSION.test(version), {
    path: ['digest'],
    error: 'is that of one version, not of a range. Write the exact version.',
  });

export const valuesFrom = z.strictObject({
  kind: z.enum(['ConfigMap', 'Secret']),
  name: field.objectName,
  key: field.text.default('values.yaml'),
  targetPath: z
    .string()
    .refine(parseTargetPath, 'is not a path into the values. Write it like auth.token or hosts[0].name.')
    .optional()
    .describe('Where to put the key, as one string. Without it the key is read as YAML.'),
  optional: flag(false, 'Go on without it if the object or key does not exist.'),
});

export const patch = z
  .strictObject({
    target: field.objectRef,
    selector: field.selector.optional().describe('Only the targets with these labels.'),
    optional: z.boolean().optional().describe('With true, it is no error if it matches nothing.'),
    merge: field.valueMap.optional().describe('A strategic merge patch, as in Kustomize.'),
    patch: z
      .array(
        z
          .strictObject({
            op: z.enum(['add', 'remove', 'replace', 'move', 'copy', 'test']),
            path: field.pointer,
            from: field.pointer.optional(),
            value: field.anyValue.optional(),
          })
          .refine(({ op, from, value }) => {
            const wanted = op === 'remove' ? '' : op === 'move' || op === 'copy' ? 'from' : 'value';
            return present({ from, value }) === wanted;
          }, 'does not fit its op. Give add, replace and test a value, move and copy a from, and remove neither.'),
      )
      .min(1)
      .optional()
      .describe('A JSON Patch.'),
  })
  .refine(({ patch, merge }) => !patch !== !merge, 'must say what to change. Give either patch or merge.');

export const releaseSpec = z.strictObject({
  name: field.releaseName,
  namespace: field.namespaceName.describe('Created if it is missing.'),
  chart,
  valuesFiles: list(
    z.union([
      field.text,
      z.strictObject({ path: field.text, optional: flag(false, 'Skip it if it is missing.') }),
    ]),
    'Values files, merged in order. They may be encrypted with SOPS.',
  ),
  valuesFrom: list(valuesFrom, "ConfigMaps and Secrets in the release's namespace, merged after the files."),
  values: field.valueMap.default({}).describe('Values, merged last.'),
  patches: list(patch, 'Applied in order to the rendered objects.'),
  dependsOn: list(field.nearbyRelease, 'Releases that come first.'),
  ...releasePolicy,
});

export const configEntry = z
  .strictObject({
    path: field.text
      .optional()
      .describe('A file or folder of manifests, or a folder with a kustomization.yaml.'),
    ...inGit,
    url: field.downloadAddress.optional().describe('The address of a file of manifests.'),
    patches: z.array(patch).optional().describe('Applied in order to its objects.'),
    namespace: field.namespaceName.optional().describe('For objects that name none.'),
    after: list(
      field.releaseId,
      "Releases that this entry needs. It then holds none of its profile's releases.",
    ),
    ...policy,
  })
  .refine(
    ({ path, git, ref, url }) => ['path', 'url', ...IN_GIT].includes(present({ path, git, ref, url })),
    'is incomplete or mixed. Give either path, or git with ref and path, or url.',
  );
export const configSpec = z.union([field.text, configEntry]);

export const registry = z
  .strictObject({
    url: field.anyAddress.describe('Applies to charts and sources at this address or under it.'),
    secret: field.secretName.optional().describe('A named secret with the login, and any private CA.'),
    ecr: flag(false, "Log in to Amazon ECR with the process's AWS credentials."),
    plainHttp: flag(false, 'Allow HTTP without TLS.'),
    // It has no default, so that a set without it stays one that the first release's agent takes.
    verifyDigests: z
      .boolean()
      .optional()
      .describe(
        "With false, a chart is taken even if its digest differs from the one in the repository's index.",
      ),
    cosign: z
      .strictObject({ key: field.text.describe('The path of a public key in this repository.') })
      .optional()
      .describe('Take only charts that cosign signed with this key.'),
  })
  .refine(({ secret, ecr }) => !(secret && ecr), 'has two logins. Keep either secret or ecr.')
  .refine(({ url, cosign }) => !cosign || url.startsWith('oci:'), {
    path: ['cosign'],
    error: 'works only in an OCI registry. Remove it, or write the url as oci://HOST/PATH.',
  });

export const connection = z
  .strictObject({
    context: field.text.optional().describe('A kubeconfig context.'),
    secret: field.secretName.optional().describe('A named secret that holds a kubeconfig.'),
    eks: z
      .strictObject({
        name: z
          .string()
          .regex(
            /^[0-9A-Za-z][-\w]{0,99}$/,
            'is not the name of an EKS cluster. Give its name, not its ARN.',
          ),
        region: z
          .string()
          .regex(/^[a-z]{2,4}(-[a-z]+)+-\d+$/, 'is not an AWS region. Write it like eu-west-1.'),
        roleArn: z
          .string()
          .regex(
            /^arn:aws[-a-z]*:iam::\d{12}:role\/[\w+=,.@/-]+$/,
            "is not a role's ARN. Write arn:aws:iam::ACCOUNT:role/NAME.",
          )
          .optional(),
      })
      .optional()
      .describe("An EKS cluster, reached with the process's AWS credentials or a role that they may assume."),
    agent: z
      .strictObject({
        tokenSha256: z
          .string()
          .regex(/^[0-9a-fA-F]{64}$/, 'is not a SHA-256. Make a token and its hash with fermata token.'),
      })
      .optional()
      .describe('Pull mode: an agent in the cluster dials out to the hub.'),
  })
  .refine(
    (fields) => /^\w+$/.test(present(fields)),
    'must name one way to connect. Give context, secret, eks or agent.',
  );

export const engine = z.enum(['helm', 'flux']);

export const flux = z.strictObject({
  gitUrl: z
    .string()
    .refine(
      (url) => /^https?:\/\/[^\s/@]+\/\S+$/.test(url) || parseSshAddress(url),
      'is not an HTTP(S) or SSH address. Write it without a login, and name that in gitSecret.',
    )
    .optional()
    .describe('Where clusters fetch this repository. By default, where Fermata reads it.'),
  gitSecret: field.secretName
    .optional()
    .describe('A named secret with a read-only login for it. It is copied into the clusters.'),
});

/** The stage of the clusters that no declared one selects. */
export const LAST_STAGE = 'others';

const stage = z
  .strictObject({
    name: field.plainName,
    clusterSelector: field.selector.describe('A cluster belongs to the first stage that selects it.'),
    soak: field.longDuration.optional().describe('How long its clusters must stay healthy, such as 30m.'),
    batch: field.amountOrShare
      .optional()
      .describe('How many clusters change at once, such as 5 or 25%. By default, all.'),
    maxFailures: z.int().min(0).default(0).describe('More failed or unreachable clusters halt the rollout.'),
    manual: flag(false, 'Go only as far as the commit in promoted.'),
    promoted: field.commitHash.optional().describe('Written by fermata promote.'),
  })
  .refine(({ manual, promoted }) => manual || promoted === undefined, {
    path: ['promoted'],
    error: 'counts only in a manual stage. Add manual: true, or remove it.',
  });

const rollout = z.strictObject({
  stages: list(stage, 'A stage gets a commit when every earlier one has passed it.').check(
    ({ value, issues }) => {
      for (const [index, { name, clusterSelector }] of value.entries()) {
        const takesTheRest = index === value.length - 1 && Object.keys(clusterSelector).length === 0;
        const message = value.slice(0, index).some((other) => other.name === name)
          ? 'is the name of an earlier stage. Rename one of them.'
          : name === LAST_STAGE &&
            !takesTheRest &&
            'is the name for the clusters that no stage selects. Choose another.';
        if (message) issues.push({ code: 'custom', input: name, path: [index, 'name'], message });
      }
    },
  ),
});

export const DEFAULT_LIMITS = { maxPrunes: 10, maxFleetUninstalls: 10 };
const limit = (fallback: number, description: string): z.ZodDefault<z.ZodInt> =>
  z.int().min(0).default(fallback).describe(description);

const apiVersion = z.literal('fermata/v1');

export const fleetDocument = z.strictObject({
  apiVersion,
  kind: z.literal('Fleet'),
  metadata: z.strictObject({ name: field.fleetName }),
  spec: z
    .strictObject({
      vars: list(
        z.strictObject({ clusterSelector: field.selector, values: field.valueMap }),
        "Variables for the matching clusters, merged in order. A Cluster's own vars win.",
      ),
      registries: list(registry, 'Logins and transport for charts and other sources.'),
      flux: flux.optional().describe('How clusters with engine: flux fetch local charts.'),
      rollout: rollout.optional().describe('Takes a commit to the clusters in stages.'),
      maxUninstalls: limit(3, 'Uninstalls allowed per cluster and pass.'),
      maxPrunes: limit(
        DEFAULT_LIMITS.maxPrunes,
        'Config objects that one cluster may lose to a label, selector or variable that no longer matches.',
      ),
      maxFleetUninstalls: limit(
        DEFAULT_LIMITS.maxFleetUninstalls,
        'Releases that all clusters together may lose to one commit in that way.',
      ),
      approvedUninstalls: list(
        field.text,
        'Releases (namespace/name) and config paths that pass every guard.',
      ),
    })
    .prefault({}),
});

export const clusterDocument = z.strictObject({
  apiVersion,
  kind: z.literal('Cluster'),
  metadata: z.strictObject({ name: field.plainName, labels: field.labels.default({}) }),
  spec: z
    .strictObject({
      engine: engine.default('helm'),
      connection: connection.optional().describe("By default, the kubeconfig context of the cluster's name."),
      vars: field.valueMap.default({}).describe('Variables for ${cluster.vars.…}.'),
      suspend: flag(false, 'Freeze the cluster: nothing is written.'),
      decommission: flag(false, 'Remove all that the fleet has there, past the limits on removals.'),
      previousName: field.plainName.optional().describe('The name that this cluster had before a rename.'),
    })
    .prefault({}),
});

/** Releases and config entries hold references, so they are read once for each cluster. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- a schema is its own type
export function profileDocumentOf<Config extends z.ZodType, Release extends z.ZodType>(
  config: Config,
  release: Release,
) {
  return z.strictObject({
    apiVersion,
    kind: z.literal('Profile'),
    metadata: z.strictObject({ name: field.plainName }),
    spec: z.strictObject({
      clusterSelector: field.selector.describe('A label selector. {} is every cluster.'),
      priority: z.int().default(0).describe('Where profiles overlap, the highest wins.'),
      dependsOn: list(
        field.text,
        'Profiles, or releases as namespace/name, that come before all of this one.',
      ),
      config: list(config, "Manifests, applied before this profile's releases."),
      releases: list(release, 'Helm releases. Their order means nothing: use dependsOn.'),
    }),
  });
}

export type FleetDocument = z.output<typeof fleetDocument>;
export type StageSpec = z.output<typeof stage>;
export type ReleaseSpec = z.output<typeof releaseSpec>;
export type ConfigEntry = z.output<typeof configEntry>;
export type Connection = z.output<typeof connection>;
/** Once the fleet is loaded, `cosign.key` is the key itself. */
export type Registry = z.output<typeof registry>;
export type Patch = z.output<typeof patch>;
export type ValuesFrom = z.output<typeof valuesFrom>;
