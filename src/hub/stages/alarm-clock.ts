import * as z from 'zod';

import type { Format } from '../../versioned.ts';
import type { Queue, Store } from '../ports.ts';
import { REBUILT, StoredRecord } from '../records.ts';
import { requestAdvance } from '../schedule.ts';

// Nothing runs through a soak. A round notes when the next one ends, and the host's schedule looks at that note.

export const WAKE_KEY = 'wake.json';

const wakeSchema = z.object({ version: z.literal(1), at: z.number() });
type Wake = z.output<typeof wakeSchema>;

export const WAKE_FORMAT: Format<Wake> = {
  name: 'the end of a soak',
  version: 1,
  schema: wakeSchema,
  recovery: REBUILT,
};

export async function setWake(store: Store, at: number | undefined): Promise<void> {
  const record = new StoredRecord(store, WAKE_KEY, WAKE_FORMAT);
  await (at === undefined ? record.delete() : record.update(() => ({ version: 1, at })));
}

/** Asks for a round if a soak has ended, unless at the time `answered`. It gives the last time that it has asked for. */
export async function wakeIfDue(store: Store, queue: Queue, answered?: number): Promise<number | undefined> {
  const at = (await new StoredRecord(store, WAKE_KEY, WAKE_FORMAT).read())?.at;
  if (at === undefined || at > Date.now() || at === answered) return answered;
  await requestAdvance(queue, `soak-${new Date(at).toISOString()}`);
  return at;
}
