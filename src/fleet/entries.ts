import * as z from 'zod';

import * as field from './fields.ts';
import { parseTargetPath } from './values.ts';

// What a Profile lists: releases and config entries. Descriptions reach editors through the JSON Schemas.

export const drift = z
  .strictObject({
    mode: z
      .enum(['correct', 'report', 'ignore'])
      .default('correct')
      .describe('What a sweep does about drift.'),
    ignore: field.list(
      z.strictObject({ target: field.objectRef, paths: z.array(field.pointer).min(1).optional() }),
      'Fields that keep their live value. Without paths, the whole object.',
    ),
  })
  .prefault({});

/** What releases and config entries have in common. */
export const policy = {
  adopt: field.list(
    field.objectsToAdopt,
    "Existing objects with no owner that may be taken over. '*' is all.",
  ),
  recreate: field.list(
    field.objectRef,
    'Objects that may be deleted and made again when an immutable field changes.',
  ),
  allowDelete: field.list(
    field.objectRef,
    'Namespaces, CRDs, volumes and adopted objects that may be deleted.',
  ),
  drift,
  wait: field.flag(true, 'Wait until the objects are ready.'),
  timeout: field.duration.default('5m').describe('How long to wait, such as 90s or 10m.'),
  onRemove: z
    .enum(['uninstall', 'keep', 'block'])
    .default('uninstall')
    .describe('What happens when it leaves git.'),
};

export const DEFAULT_RETRIES = 2;

export const releasePolicy = {
  ...policy,
  replaces: field.list(field.nearbyRelease, 'Releases to uninstall before this one is installed.'),
  requires: field.list(field.namedObjectRef, 'Objects that must exist first. They are never owned.'),
  suspend: field.flag(false, 'Leave the release as it is.'),
  crds: z
    .enum(['apply', 'create', 'skip'])
    .default('apply')
    .describe("What to do with the chart's crds/ folder."),
  serverSide: field.flag(true, 'False for a chart that server-side apply refuses.'),
  skipChecks: field.flag(false, 'Skip the dry run. Ownership is always checked.'),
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
      ['path', 'name,repo,version', 'digest,name,repo,version', ...IN_GIT].includes(field.present(fields)),
    'is incomplete or mixed. Give either path, or all of repo, name and version, or git with path and with a ref in place of a version.',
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
  optional: field.flag(false, 'Go on without it if the object or key does not exist.'),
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
            return field.present({ from, value }) === wanted;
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
  valuesFiles: field.list(
    z.union([
      field.text,
      z.strictObject({ path: field.text, optional: field.flag(false, 'Skip it if it is missing.') }),
    ]),
    'Values files, merged in order. They may be encrypted with SOPS.',
  ),
  valuesFrom: field.list(
    valuesFrom,
    "ConfigMaps and Secrets in the release's namespace, merged after the files.",
  ),
  values: field.valueMap.default({}).describe('Values, merged last.'),
  patches: field.list(patch, 'Applied in order to the rendered objects.'),
  dependsOn: field.list(field.nearbyRelease, 'Releases that come first.'),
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
    after: field.list(
      field.releaseId,
      "Releases that this entry needs. It then holds none of its profile's releases.",
    ),
    ...policy,
  })
  .refine(
    ({ path, git, ref, url }) => ['path', 'url', ...IN_GIT].includes(field.present({ path, git, ref, url })),
    'is incomplete or mixed. Give either path, or git with ref and path, or url.',
  );
export const configSpec = z.union([field.text, configEntry]);

export type ReleaseSpec = z.output<typeof releaseSpec>;
export type ConfigEntry = z.output<typeof configEntry>;
export type Patch = z.output<typeof patch>;
export type ValuesFrom = z.output<typeof valuesFrom>;
