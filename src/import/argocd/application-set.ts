import { isKubeObject } from '../../fleet/objects.ts';
import { refuse } from '../../fleet/problem.ts';
import type { Selector } from '../../fleet/selector.ts';
import { mergeValues, valuesOfDocuments } from '../../fleet/values.ts';
import { childOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { isObject, objectsAt, textAt, valueAt, type Json } from '../../json.ts';
import { placeIn, type Document } from '../read/files.ts';
import { fillSimply, renderTemplates } from '../read/go-templates.ts';
import type { Reading } from '../read/reading.ts';
import { mapTexts, reference } from '../references.ts';
import type { ArgoCluster } from './clusters.ts';
import { flattened, generate, type Generating, type Parameters } from './generators.ts';

export interface Generated {
  readonly application: Document;
  readonly selector: Selector | undefined;
}

/** The Applications that a set makes. */
export async function applicationsOf(
  reading: Reading,
  set: Document,
  clusters: readonly ArgoCluster[],
): Promise<Generated[]> {
  const { spec } = set.object;
  const [place, isGoTemplate] = [placeIn(set, 'spec', 'template'), valueAt(spec, 'goTemplate') === true];
  const render: Generating['render'] = async (jobs) => {
    const hard: { text: string; data: Parameters['values'] }[] = [];
    const fill = (text: string, parameters: Parameters, rest: () => string): string => {
      if (!text.includes('{{')) return text;
      if (!isGoTemplate) return fillPlainly(text, parameters);
      return fillSimply(text, (path) => scalarAt(parameters, path)) ?? rest();
    };
    for (const { value, parameters } of jobs) {
      mapTexts(value, (text) =>
        fill(text, parameters, () => {
          if (parameters.selector)
            refuse(
              place,
              "does more with a cluster than name it, and git does not have Argo CD's clusters",
              'Save its cluster Secrets beside this file, and import again. Their logins are not read.',
            );
          hard.push({ text, data: parameters.values });
          return text;
        }),
      );
    }
    const rendered = await renderTemplates(reading, hard, place);
    return jobs.map(({ value, parameters }) =>
      mapTexts(value, (text) => fill(text, parameters, () => rendered.shift() ?? '')),
    );
  };
  if (valueAt(spec, 'strategy', 'rollingSync'))
    reading.findings.note(
      placeIn(set, 'spec', 'strategy'),
      'a rolling sync is left out',
      "Write its steps as stages, under the Fleet's rollout.",
    );

  const all: Parameters[] = [];
  for (const [index, generator] of objectsAt(spec, 'generators').entries())
    all.push(
      ...(await generate(generator, {
        reading,
        clusters,
        isGoTemplate,
        render,
        place: placeIn(set, 'spec', 'generators', index),
      })),
    );
  if (all.length === 0)
    reading.findings.note(
      placeIn(set, 'spec', 'generators'),
      'it makes no Application, from what is in git',
      'If it does in Argo CD, add its clusters or files, and import again.',
    );
  const templates = all.map((parameters) => ({
    parameters,
    value: [
      mergeValues([valueAt(spec, 'template'), parameters.template].filter(isObject)),
      textAt(spec, 'templatePatch') ?? '',
    ],
  }));
  return (await render(templates)).map((result, index) => {
    const patch = valuesOfDocuments(parseYaml(textAt(result, '1') ?? '', place.file), place.file);
    const object: Json = mergeValues([
      ...objectsAt(result),
      patch,
      { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' },
    ]);
    if (!isKubeObject(object))
      refuse(place, 'makes an Application with no name', 'Give its template a metadata.name.');
    const node = childOf(set.written?.node, 'spec', 'template');
    return {
      application: { object, place, written: node && { text: '', node } },
      selector: all[index]?.selector,
    };
  });
}

/** Without `goTemplate`, a tag is a parameter's whole name, and an unknown one stays as it is. */
function fillPlainly(text: string, parameters: Parameters): string {
  const flat = flattened(parameters.values);
  return text.replace(/\{\{(.*?)\}\}/g, (tag, inside: string) => {
    const name = inside.trim();
    const [, field, key = ''] = /^metadata\.(labels|annotations)\.(.*)/.exec(name) ?? [];
    return (
      (Object.hasOwn(flat, name) ? flat[name] : field && scalarAt(parameters, ['metadata', field, key])) ||
      (Object.hasOwn(flat, name) ? '' : tag)
    );
  });
}

function scalarAt({ values, selector }: Parameters, path: readonly string[]): string | undefined {
  const found = valueAt(values, ...path);
  if (found !== undefined) return typeof found === 'string' ? found : undefined;
  const [top, field, key] = path;
  if (!selector || top !== 'metadata' || key === undefined) return undefined;
  // A Cluster has no annotations, so those become its variables.
  return reference(field === 'labels' ? `labels.${key}` : `vars.${key.replace(/[^-\w]/g, '-')}`);
}
