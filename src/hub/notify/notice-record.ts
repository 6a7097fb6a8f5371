import { NOTICES_FORMAT, type NoticeMemory } from '../../notify/memory.ts';
import type { Store } from '../ports.ts';
import { StoredRecord } from '../records.ts';

export function noticeRecord(store: Store): StoredRecord<NoticeMemory> {
  return new StoredRecord(store, 'notifications.json', NOTICES_FORMAT);
}
