import * as z from 'zod';

import { explain } from '../../errors.ts';
import { defaultMessage } from '../../fleet/decode.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { parseSelector, type Selector } from '../../fleet/selector.ts';
import type { Json } from '../../json.ts';

const orNull = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);

/** Only the shape is checked, since Argo CD also selects on keys and values that no label could have. */
const shape = z.object({
  matchLabels: orNull(z.record(z.string(), z.string())),
  matchExpressions: orNull(
    z.array(
      z.object({
        key: z.string(),
        operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
        values: orNull(z.array(z.string())),
      }),
    ),
  ),
});

/** Another tool's label selector, as a map or in kubectl's form. */
export function readSelector(written: Json | undefined, place: Place): Selector {
  if (typeof written === 'string') {
    try {
      return written.trim() ? parseSelector(written) : {};
    } catch (error) {
      return refuse(place, explain(error), 'Correct it, and import again.');
    }
  }
  const { data, error } = shape.safeParse(written ?? {}, { error: defaultMessage });
  const { path, message } = error?.issues[0] ?? { path: [], message: '' };
  const [what = '', fix = ''] = message.split('. ');
  return data ?? refuse(place, `its ${['selector', ...path].join('.')} ${what}`, fix);
}
