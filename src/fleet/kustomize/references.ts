import { isObject, textAt, type Json, type JsonObject } from '../../json.ts';

// Every field through which Kustomize 5 reads a file, a folder or an address.

/** What Kustomize does with the thing that a field names. */
export type Use =
  /** A file of manifests, or a folder or repository with a kustomization. */
  | 'resource'
  | 'patch'
  /** A file, or the patch itself. */
  | 'patch-or-text'
  | 'settings'
  /** `PATH` or `KEY=PATH`. */
  | 'generator-file'
  | 'generator-variables'
  /** The settings of Kustomize's own generators and transformers: a file, a folder, or the text itself. */
  | 'plugin'
  | 'helm'
  /** A key `<<` that merged nothing here, and might in Kustomize. */
  | 'merge-key';

type Fields = Readonly<Record<string, Use>>;

export const KUSTOMIZATION_FIELDS: Fields = {
  resources: 'resource',
  bases: 'resource',
  components: 'resource',
  crds: 'settings',
  configurations: 'settings',
  'openapi.path': 'settings',
  'replacements.path': 'settings',
  'patches.path': 'patch',
  'patchesJson6902.path': 'patch',
  patchesStrategicMerge: 'patch-or-text',
  'configMapGenerator.files': 'generator-file',
  'configMapGenerator.envs': 'generator-variables',
  'configMapGenerator.env': 'generator-variables',
  'secretGenerator.files': 'generator-file',
  'secretGenerator.envs': 'generator-variables',
  'secretGenerator.env': 'generator-variables',
  generators: 'plugin',
  transformers: 'plugin',
  validators: 'plugin',
  'helmCharts.name': 'helm',
  'helmChartInflationGenerator.chartName': 'helm',
};

const GENERATOR: Fields = {
  files: 'generator-file',
  envs: 'generator-variables',
  env: 'generator-variables',
};

/** By kind. One that is not here is refused, since what it would read is not known. */
export const PLUGIN_FIELDS: ReadonlyMap<string, Fields> = new Map<string, Fields>([
  ['ConfigMapGenerator', GENERATOR],
  ['SecretGenerator', GENERATOR],
  ['PatchTransformer', { path: 'patch' }],
  ['PatchJson6902Transformer', { path: 'patch' }],
  ['PatchStrategicMergeTransformer', { paths: 'patch-or-text' }],
  ['ReplacementTransformer', { 'replacements.path': 'settings' }],
  ['ValueAddTransformer', { targetFilePath: 'settings' }],
  ...[
    'Annotations',
    'Hash',
    'ImageTag',
    'Label',
    'Namespace',
    'Prefix',
    'PrefixSuffix',
    'ReplicaCount',
    'SortOrder',
    'Suffix',
  ].map((name): [string, Fields] => [`${name}Transformer`, {}]),
  ['IAMPolicyGenerator', {}],
]);

export interface Reference {
  readonly text: string;
  readonly use: Use;
  /** Such as `secretGenerator.files`. */
  readonly field: string;
  /** From the top of the document. */
  readonly path: readonly (string | number)[];
}

/** Go finds a field under any letter case, so `Resources` is read too. */
export function folded(key: string): string {
  return key.normalize('NFKC').toLowerCase();
}

/** A copy of the document, in which each reference is what `rewrite` gives for it. */
export async function withReferences(
  document: JsonObject,
  fields: Fields,
  rewrite: (reference: Reference) => Promise<string>,
): Promise<Json> {
  const byName = new Map(Object.entries(fields).map(([field, use]) => [folded(field), { field, use }]));
  const visit = async (value: Json, path: Reference['path']): Promise<Json> => {
    if (Array.isArray(value)) {
      const items: Json[] = [];
      for (const [index, item] of value.entries()) items.push(await visit(item, [...path, index]));
      return items;
    }
    if (isObject(value)) {
      if ('<<' in value) await rewrite({ text: '<<', use: 'merge-key', field: '<<', path });
      const entries: [string, Json][] = [];
      for (const [key, child = null] of Object.entries(value))
        entries.push([key, await visit(child, [...path, key])]);
      return Object.fromEntries(entries);
    }
    const known = byName.get(folded(path.filter((step) => typeof step === 'string').join('.')));
    return known && value !== null && value !== '' ? rewrite({ ...known, text: String(value), path }) : value;
  };
  return visit(document, []);
}

/** Whether a replacement among these settings may take a part of a Secret's value. */
export function splitsASecret(settings: Json | undefined): boolean {
  if (Array.isArray(settings)) return settings.some(splitsASecret);
  if (!isObject(settings)) return false;
  const splits =
    textAt(settings, 'source', 'options', 'delimiter') &&
    (textAt(settings, 'source', 'kind') ?? 'Secret') === 'Secret';
  return splits === true || Object.values(settings).some(splitsASecret);
}
