import { posix } from 'node:path';

import { minimatch } from 'minimatch';

import { refuse } from '../../fleet/problem.ts';
import { objectsAt, textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import { build, hasKustomization, readPlain, type Built } from '../read/build.ts';
import type { Files } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';
import type { Source } from './helm-source.ts';

const EDITS = [
  'namePrefix',
  'nameSuffix',
  'namespace',
  'images',
  'replicas',
  'patches',
  'components',
  'commonLabels',
  'commonAnnotations',
];

export function editsKustomization({ spec }: Source): boolean {
  return EDITS.some((field) => valueAt(spec, 'kustomize', field));
}

/** The objects of a source that is a kustomization, or a folder of manifests. */
export async function manifestsOf(reading: Reading, source: Source, files: Files): Promise<Built> {
  const { spec, path, place } = source;
  await files.repo.require(path, place, 'the top of the repository');
  if (!spec.directory && (await hasKustomization(files, path)))
    return build(
      reading,
      files,
      [path, place],
      editsKustomization(source) ? (written) => edited(written ?? {}, spec.kustomize) : undefined,
    );

  const [include, exclude] = [textAt(spec, 'directory', 'include'), textAt(spec, 'directory', 'exclude')];
  // In these patterns a star takes slashes too.
  const matches = (file: string, glob: string): boolean =>
    minimatch(posix.relative(path, file).replaceAll('/', '\0'), glob.replaceAll('/', '\0'), { dot: true });
  const all = await files.under(path, () => valueAt(spec, 'directory', 'recurse') === true);
  const wanted = all.filter(
    (file) =>
      /\.(ya?ml|json|jsonnet)$/.test(file) &&
      (!include || matches(file, include)) &&
      !(exclude && matches(file, exclude)),
  );
  const jsonnet = wanted.find((file) => file.endsWith('.jsonnet'));
  if (jsonnet !== undefined)
    refuse(place, `${jsonnet} is Jsonnet`, 'Commit what it gives, and import again.');
  const paths: string[] = [];
  for (const file of wanted)
    if (!(await files.text(file)).includes('+argocd:skip-file-rendering')) paths.push(file);
  return readPlain(files, path, paths);
}

/** As Argo CD does with `kustomize edit`. */
function edited(written: JsonObject, edits: Json | undefined): JsonObject {
  const both = (field: string, added: Json[] = [valueAt(edits, field) ?? []].flat()): Json[] => [
    ...[written[field] ?? []].flat(),
    ...added,
  ];
  const replacing = (field: string, added: JsonObject[]): Json[] => [
    ...objectsAt(written, field).filter(({ name }) => !added.some((one) => one.name === name)),
    ...added,
  ];
  const images = [valueAt(edits, 'images') ?? []].flat().map((image) => {
    const [, from, name, newTag, digest] =
      /^(?:([^=]+)=)?(.+?)(?::([^:/@]+))?(?:@(.+))?$/.exec(typeof image === 'string' ? image : '') ?? [];
    return { name: from ?? name, newName: from && name, newTag, digest };
  });
  const pairs = valueAt(edits, 'commonLabels');
  const labels = {
    pairs,
    includeSelectors: valueAt(edits, 'labelWithoutSelector') !== true,
    includeTemplates: valueAt(edits, 'labelIncludeTemplates') === true,
  };
  return {
    ...written,
    ...Object.fromEntries(
      ['namePrefix', 'nameSuffix', 'namespace'].map((field) => [
        field,
        textAt(edits, field) || written[field],
      ]),
    ),
    commonAnnotations: {
      ...(written.commonAnnotations as JsonObject | undefined),
      ...(valueAt(edits, 'commonAnnotations') as JsonObject | undefined),
    },
    labels: both('labels', pairs ? [labels] : []),
    images: replacing('images', images),
    replicas: replacing(
      'replicas',
      objectsAt(edits, 'replicas').map(({ name, count }) => ({ name, count: Number(count) })),
    ),
    patches: both('patches'),
    components: both('components'),
  };
}
