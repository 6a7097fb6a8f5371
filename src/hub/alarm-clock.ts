import * as z from 'zod';

import type { Format } from '../versioned.ts';
import { envelope } from './jobs.ts';
import type { Queue, Store } from './ports.ts';
import { REBUILT, StoredRecord } from './records.ts';

// Nothing runs through a soak, or between two tries of a notification. A job notes when the next one is due, and the
// host's schedule looks at that note.

/** By the type of the job that it wakes. */
export const WAKE_KEYS = { advance: 'wake.json', notify: 'wake-notify.json' };
type Sleeper = keyof typeof WAKE_KEYS;

const wakeSchema = z.object({ version: z.literal(1), at: z.number() });
type Wake = z.output<typeof wakeSchema>;

export const WAKE_FORMAT: Format<Wake> = {
  name: 'the time of the next job',
  version: 1,
  schema: wakeSchema,
  recovery: REBUILT,
};

export async function setWake(store: Store, type: Sleeper, at: number | undefined): Promise<void> {
  const record = new StoredRecord(store, WAKE_KEYS[type], WAKE_FORMAT);
  await (at === undefined ? record.delete() : record.update(() => ({ version: 1, at })));
}

/** Sends each job whose time has come. With `answered`, it sends only one for each time. */
export async function wakeIfDue(store: Store, queue: Queue, answered?: Map<string, number>): Promise<void> {
  for (const type of ['advance', 'notify'] as const) {
    const at = (await new StoredRecord(store, WAKE_KEYS[type], WAKE_FORMAT).read())?.at;
    if (at === undefined || at > Date.now() || at === answered?.get(type)) continue;
    answered?.set(type, at);
    await queue.send([
      { ...envelope(`${type === 'advance' ? 'soak' : type}-${new Date(at).toISOString()}`), type },
    ]);
  }
}
