import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { writeFiles } from '../../charts/chart-files.ts';
import { hasCode } from '../../errors.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { objectsAt, textAt, type JsonObject } from '../../json.ts';
import { objectsOf } from '../../plan/manifest.ts';
import type { Copies } from '../model.ts';
import type { Reading } from './reading.ts';

/** Helm has Go's templates and Sprig, as Argo CD and Sveltos do. `normalize` is Argo CD's own function. */
const CHART = new Map(
  Object.entries({
    'Chart.yaml': 'apiVersion: v2\nname: templates\nversion: 1.0.0\n',
    'templates/results.yaml': `{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
apiVersion: v1
kind: Results
metadata: {name: results}
results:
{{- range .Values.jobs }}
  - text: {{ tpl .text .data | toJson }}
{{- end }}
`,
  }).map(([path, text]) => [path, Buffer.from(text)]),
);

/**
 * Fills in a template whose actions only name a value, such as `{{ .a.b }}` or `{{ index .a "b" }}`. Nothing if it does
 * more than that, or `lookUp` does not have the value.
 */
export function fillSimply(
  text: string,
  lookUp: (path: readonly string[]) => string | undefined,
): string | undefined {
  const filled = text.replace(
    /\{\{\s*(index\s+)?((?:\.\w+)+)((?:\s+"[^"\\]*")*)\s*\}\}/g,
    (action, _: unknown, fields: string, keys: string) => {
      const path = [
        ...fields.split('.').slice(1),
        ...[...keys.matchAll(/"([^"]*)"/g)].map(([, key = '']) => key),
      ];
      return lookUp(path) ?? action;
    },
  );
  return filled.includes('{{') ? undefined : filled;
}

/** Renders each text with its data. */
export async function renderTemplates(
  reading: Reading,
  given: readonly { text: string; data: JsonObject }[],
  place: Place,
): Promise<string[]> {
  if (given.length === 0) return [];
  const jobs = given.map(({ text, data }) => ({
    data,
    text: text.replace(/\{\{.*?\}\}/gs, (action) =>
      action.replace(/(?<![.\w"$])normalize\b/g, 'include "normalize"'),
    ),
  }));
  const printed = await renderChart(
    reading,
    [CHART, '.'],
    { name: 'templates', namespace: 'default', values: { jobs } },
    place,
  );
  return objectsAt(objectsOf(printed)[0], 'results').map((result) => textAt(result, 'text') ?? '');
}

/** What `helm template` prints for the chart at a path among the files. */
export async function renderChart(
  { tools, signal }: Reading,
  [files, path]: readonly [Copies, string],
  { name, namespace, values }: { name: string; namespace: string; values: JsonObject },
  place: Place,
): Promise<string> {
  const scratch = await mkdtemp(join(tmpdir(), 'fermata-'));
  try {
    await writeFiles(scratch, files);
    const operands = [name, join(scratch, path)];
    return await tools.helm.run({
      command: 'template',
      flags: { namespace },
      operands,
      values,
      signal,
      renderWithin: 60_000,
      memoryMiB: 2048,
    });
  } catch (error) {
    if (!hasCode(error, 'helm')) throw error;
    const said = error.message
      .replaceAll(`${scratch}/`, '')
      .replace(/\s+/g, ' ')
      .replace(/^.*(error calling tpl:|executing "gotpl") /, '');
    return refuse(
      place,
      `cannot be rendered: ${said.slice(-300)}`,
      'Write out what it gives, and import again.',
    );
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
