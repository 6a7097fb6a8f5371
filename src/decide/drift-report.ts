import * as z from 'zod';

/** How one object differs from what was applied. It names fields and never their values, which may be secret. */
export const driftSchema = z.object({
  object: z.string(),
  /** `unknown` is an object that could not be read or compared. It is never taken for clean. */
  type: z.enum(['changed', 'missing', 'unknown']),
  fields: z.array(z.object({ path: z.string(), managers: z.array(z.string()) })),
  repaired: z.boolean(),
  /** Why it was not repaired, or is unknown. */
  detail: z.string().optional(),
});

export type Drift = z.output<typeof driftSchema>;

export function describeDrift({ object, type, fields, repaired, detail }: Drift): string {
  const changed = fields.map(({ path, managers }) =>
    managers.length > 0 ? `${path} (by ${managers.join(', ')})` : path,
  );
  const what = {
    changed: changed.length > 0 ? `changed at ${changed.join(', ')}` : 'changed',
    missing: 'missing',
    unknown: 'unknown',
  }[type];
  return `${object}: ${what}${repaired ? '; repaired' : ''}${detail ? `; ${detail}` : ''}`;
}
