import * as z from 'zod';

import { address, indexSchema } from '../../agent/protocol.ts';
import type { Format } from '../../versioned.ts';
import type { Store } from '../ports.ts';
import { REBUILT, StoredRecord } from '../records.ts';

export const BUNDLES = 'bundles/';

const publicationSchema = z.object({
  version: z.literal(1),
  /** From the newest Cluster document, even while its desired set is invalid. */
  tokenSha256: z.string(),
  /** The newest valid one. */
  index: indexSchema.optional(),
  /** While `index` has format 2: the last one of format 1, for an agent of the first release. */
  fallback: indexSchema.optional(),
  /** While there is no `index`, because stages have given the cluster no commit yet. */
  probe: indexSchema.optional(),
  /** The bundles that the index before it had, which a pass that is under way may still ask for. */
  retired: z.array(address),
});
export type Publication = z.output<typeof publicationSchema>;

export const PUBLICATION_FORMAT: Format<Publication> = {
  name: "a cluster's index",
  version: 1,
  schema: publicationSchema,
  recovery: REBUILT,
};

export function bundlesIn({ index, fallback, retired }: Publication): string[] {
  return [...Object.values(index?.bundles ?? {}), ...Object.values(fallback?.bundles ?? {}), ...retired];
}

/** All that the hub offers one pull cluster. */
export function publication(store: Store, cluster: string): StoredRecord<Publication> {
  return new StoredRecord(store, `clusters/${cluster}/index.json`, PUBLICATION_FORMAT);
}
