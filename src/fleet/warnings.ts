import type { Fleet } from './load-fleet.ts';
import { misspeltReferences } from './misspelt-references.ts';
import type { Problem } from './problem.ts';
import { emptyStages } from './stages.ts';

/** What is valid, and probably not meant. */
export async function warningsOf(fleet: Fleet): Promise<Problem[]> {
  return [...emptyStages(fleet), ...(await misspeltReferences(fleet))];
}
