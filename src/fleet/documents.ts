import * as z from 'zod';

import { parseSshAddress } from './addresses.ts';
import * as field from './fields.ts';
import { notificationRule } from './notifications.ts';

// The documents of a profile repository. Descriptions reach editors through the JSON Schemas.

export const registry = z
  .strictObject({
    url: field.anyAddress.describe('Applies to charts and sources at this address or under it.'),
    secret: field.secretName.optional().describe('A named secret with the login, and any private CA.'),
    ecr: field.flag(false, "Log in to Amazon ECR with the process's AWS credentials."),
    plainHttp: field.flag(false, 'Allow HTTP without TLS.'),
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
    (fields) => /^\w+$/.test(field.present(fields)),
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
    manual: field.flag(false, 'Go only as far as the commit in promoted.'),
    promoted: field.commitHash.optional().describe('Written by fermata promote.'),
  })
  .refine(({ manual, promoted }) => manual || promoted === undefined, {
    path: ['promoted'],
    error: 'counts only in a manual stage. Add manual: true, or remove it.',
  });

const rollout = z.strictObject({
  stages: field
    .list(stage, 'A stage gets a commit when every earlier one has passed it.')
    .check(({ value, issues }) => {
      for (const [index, { name, clusterSelector }] of value.entries()) {
        const takesTheRest = index === value.length - 1 && Object.keys(clusterSelector).length === 0;
        const message = value.slice(0, index).some((other) => other.name === name)
          ? 'is the name of an earlier stage. Rename one of them.'
          : name === LAST_STAGE &&
            !takesTheRest &&
            'is the name for the clusters that no stage selects. Choose another.';
        if (message) issues.push({ code: 'custom', input: name, path: [index, 'name'], message });
      }
    }),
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
      vars: field.list(
        z.strictObject({ clusterSelector: field.selector, values: field.valueMap }),
        "Variables for the matching clusters, merged in order. A Cluster's own vars win.",
      ),
      registries: field.list(registry, 'Logins and transport for charts and other sources.'),
      flux: flux.optional().describe('How clusters with engine: flux fetch local charts.'),
      rollout: rollout.optional().describe('Takes a commit to the clusters in stages.'),
      notifications: field.list(notificationRule, 'Who is told when something fails, and when it recovers.'),
      maxUninstalls: limit(3, 'Uninstalls allowed per cluster and pass.'),
      maxPrunes: limit(
        DEFAULT_LIMITS.maxPrunes,
        'Config objects that one cluster may lose to a label, selector or variable that no longer matches.',
      ),
      maxFleetUninstalls: limit(
        DEFAULT_LIMITS.maxFleetUninstalls,
        'Releases that all clusters together may lose to one commit in that way.',
      ),
      approvedUninstalls: field.list(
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
      suspend: field.flag(false, 'Freeze the cluster: nothing is written.'),
      decommission: field.flag(false, 'Remove all that the fleet has there, past the limits on removals.'),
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
      dependsOn: field.list(
        field.text,
        'Profiles, or releases as namespace/name, that come before all of this one.',
      ),
      config: field.list(config, "Manifests, applied before this profile's releases."),
      releases: field.list(release, 'Helm releases. Their order means nothing: use dependsOn.'),
    }),
  });
}

export type FleetDocument = z.output<typeof fleetDocument>;
export type StageSpec = z.output<typeof stage>;
export type Connection = z.output<typeof connection>;
/** Once the fleet is loaded, `cosign.key` is the key itself. */
export type Registry = z.output<typeof registry>;
