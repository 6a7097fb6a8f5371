import { nameOf } from '../fleet/objects.ts';
import { HELM_MANAGER } from './marks.ts';
import type { WantedObject } from './observations.ts';
import type { Decision, Write } from './operations.ts';

export const CRD_WRITER = { manager: HELM_MANAGER, serverSide: true };

export type ChartCrd = Pick<WantedObject, 'object' | 'live' | 'owner' | 'comparison'>;

/** What of a chart's `crds/` has to be written. Helm itself never upgrades these, and nothing ever deletes them. */
export function decideCrds(crds: readonly ChartCrd[]): Decision {
  const blocks: string[] = [];
  const notes: string[] = [];
  const writes: Write[] = [];
  for (const { object, live, owner, comparison } of crds) {
    const name = nameOf(object);
    if (!comparison || comparison.type === 'same') continue;
    if (owner.type === 'other') notes.push(`leaves ${name} as it is: it belongs to ${owner.name}`);
    else if (comparison.type === 'invalid' || comparison.type === 'immutable') {
      const why =
        'fields' in comparison ? `${comparison.fields.join(', ')} cannot be changed` : comparison.detail;
      blocks.push(`the chart's ${name} is refused: ${why}. Migrate it by hand, or set crds: create.`);
    } else {
      writes.push({ object, writer: CRD_WRITER, previous: [] });
      notes.push(`${live ? 'updates' : 'creates'} ${name}`);
    }
  }
  return { blocks, notes: notes.sort(), operations: writes.length > 0 ? [{ type: 'apply', writes }] : [] };
}
