import { gzipSync } from 'node:zlib';

import { count } from '../collections.ts';
import { sha256, toJson } from '../json.ts';
import { noteInventory } from './intents.ts';
import { shortUid, type Ledger } from './ledger.ts';
import type { WantedObject } from './observations.ts';
import type { Lister } from './relist.ts';

/** Of the 1,024 KiB that a Secret holds. The rest is for what failures and removals add. */
const ROOM_KIB = 896;
/** Even with the longest names, all of random letters, so many objects fit. */
const ALWAYS_FIT = 2000;

/** Why a config entry may not add its objects: the ledger could not be saved once they exist. */
export function lackOfRoom(
  ledger: Ledger,
  id: string,
  wanted: readonly WantedObject[],
  lister: Lister,
): string[] {
  const added = wanted.filter(({ key }) => !ledger.objects[key]).length;
  const all = Object.keys(ledger.objects).length + added;
  if (added === 0 || all <= ALWAYS_FIT) return [];

  const then = structuredClone(ledger);
  noteInventory(then, id, wanted, lister);
  for (const [key, object] of Object.entries(then.objects)) object.uid ??= shortUid(sha256(key));
  const kib = Math.ceil(gzipSync(toJson(then)).length / 1024);
  if (kib <= ROOM_KIB) return [];
  return [
    `with its ${count(added, 'new object')} the cluster would have ${all} config objects. The ledger would then take ${kib} KiB, and its limit is ${ROOM_KIB} KiB. Move objects into a chart, whose records list them, or into a second fleet. Objects that they replace count too, so remove those in an earlier commit`,
  ];
}
