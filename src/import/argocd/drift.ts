import { objectsAt, textAt, valueAt, type JsonObject } from '../../json.ts';
import { placeIn, type Document } from '../read/files.ts';
import type { Reading } from '../read/reading.ts';

export function driftOf({ findings }: Reading, application: Document): JsonObject {
  const { spec } = application.object;
  const automated = valueAt(spec, 'syncPolicy', 'automated');
  let mayRepair = valueAt(automated, 'selfHeal') === true && valueAt(automated, 'enabled') !== false;
  findings.noteOtherFields(
    valueAt(spec, 'syncPolicy'),
    ['automated', 'managedNamespaceMetadata'],
    (field) => placeIn(application, 'spec', 'syncPolicy', field),
    "an Application's syncPolicy.",
  );
  const ignore = objectsAt(spec, 'ignoreDifferences').flatMap((rule, index) => {
    const texts = (field: string): string[] =>
      [rule[field] ?? []].flat().filter((one) => typeof one === 'string');
    const pointers = texts('jqPathExpressions').map((path) =>
      /^(\.[\w-]+|\.?\["[^"]+"\]|\[\d+\])+$/.test(path)
        ? path.replace(
            /\.?\["([^"]+)"\]|\[(\d+)\]|\.([\w-]+)/g,
            (_, ...steps: (string | undefined)[]) =>
              `/${(steps[0] ?? steps[1] ?? steps[2] ?? '').replaceAll('~', '~0').replaceAll('/', '~1')}`,
          )
        : undefined,
    );
    const [kind = '*', name, namespace] = ['kind', 'name', 'namespace'].map((field) => textAt(rule, field));
    if (pointers.includes(undefined) || rule.managedFieldsManagers || kind === '*') {
      mayRepair = false;
      findings.note(
        placeIn(application, 'spec', 'ignoreDifferences', index),
        'drift is only reported, since a rule has no plain path and kind',
        'Write it under drift.ignore, and remove drift.mode.',
      );
    }
    const paths = [...texts('jsonPointers'), ...pointers.filter((one) => one !== undefined)];
    return kind === '*' || paths.length === 0
      ? []
      : [{ target: [kind, name && namespace, name].filter(Boolean).join('/'), paths }];
  });
  return { mode: mayRepair ? undefined : 'report', ignore };
}
