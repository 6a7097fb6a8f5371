import pLimit from 'p-limit';

import { allFinished } from '../../async.ts';
import { count } from '../../collections.ts';
import { describeOperation } from '../../decide/operations.ts';
import { TAKEOVER, type Outcome } from '../../decide/outcome.ts';
import { decideTakeover, type Stop } from '../../decide/takeover/decide-takeover.ts';
import { editing } from '../../decide/takeover/holder.ts';
import { toolMarksOn, unmarking } from '../../decide/takeover/tool-marks.ts';
import { isRelease, type DesiredItem } from '../../fleet/desired-set.ts';
import { keyOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Holders } from '../../observe/holders.ts';
import { keysOfRelease } from '../../observe/observer.ts';
import type { Pass } from '../context.ts';
import { foresee } from '../inputs/forecast.ts';
import { outcomeOfError } from './outcomes.ts';

/** For an upgrade that Flux has begun. */
const TIMEOUT = '10m';
const AT_ONCE = 16;

/** Has other tools let go of what git lists. If anything stands in the way it changes nothing, and gives false. */
export async function takeFromTools(pass: Pass, management: KubeClient | undefined): Promise<boolean> {
  const { observer, set, results, effects } = pass;
  const report = (id: string, outcome: Outcome): void => results.announce(results.add({ id }, outcome).item);
  results.say(TAKEOVER, 'looking for other tools');
  const holders = new Holders(
    set.cluster,
    observer.kube,
    management,
    await isSame(observer.kube, management),
  );
  const listed = new Set(set.releases.map(({ id }) => id));
  const objects: KubeObject[] = [];
  const items = [...set.configs, ...set.releases.filter(({ policy }) => !policy.suspend)];
  const read = await pLimit(4).map(items, (item) => liveObjectsOf(pass, item).catch(outcomeOfError));

  let isBlocked = false;
  for (const [index, item] of items.entries()) {
    const found = read[index] ?? [];
    if (!Array.isArray(found)) {
      report(item.id, found);
      isBlocked = true;
      continue;
    }
    if (isRelease(item)) await holders.addRelease(item.id, found);
    for (const live of found) await holders.addObject(live);
    for (const live of found) listed.add(keyOf(live));
    objects.push(...found);
  }
  const rounds = decideTakeover(holders.all, listed);
  const refusals = rounds.flat().filter(({ blocks }) => blocks.length > 0);
  for (const { holder, blocks } of refusals)
    report(nameOf(holder.object), { state: 'blocked', reason: blocks.join('\n') });
  if (holders.obstacles.size > 0)
    report(TAKEOVER, { state: 'blocked', reason: [...holders.obstacles].join('\n') });
  if (isBlocked || refusals.length + holders.obstacles.size > 0) return false;

  const stop = async ({ holder, operations, notes }: Stop): Promise<void> => {
    const id = nameOf(holder.object);
    if (!holder.isElsewhere) observer.freed.add(keyOf(holder.object));
    if (operations.length === 0) return;
    effects.announce(id, 'stopping it');
    await effects.perform({ id, timeout: TIMEOUT, isElsewhere: holder.isElsewhere }, operations);
    report(id, {
      state: 'ready',
      action: 'stop',
      notes: [...operations.flatMap(describeOperation), ...notes],
    });
  };
  const limit = pLimit(AT_ONCE);
  for (const round of rounds) await allFinished(round.map((one) => limit(stop, one)));

  // The marks go last, since it is by them that a second run finds what is left to stop.
  const marked = objects.filter((live) => toolMarksOn(live).length > 0);
  const edits = marked.flatMap((live) =>
    editing(live, `take the marks of its last tool off ${nameOf(live)}`, unmarking),
  );
  await allFinished(
    edits.map((edit) => limit(() => effects.perform({ id: TAKEOVER, timeout: TIMEOUT }, [edit]))),
  );
  for (const live of marked) observer.freed.add(keyOf(live));
  if (edits.length > 0) {
    const notes = [
      `take the old marks off ${count(edits.length, 'object')}, so that no other tool prunes them`,
    ];
    report(TAKEOVER, { state: 'ready', action: 'free', notes });
  }
  return true;
}

/** Of the objects that git gives a release or config entry, those that exist. */
async function liveObjectsOf(pass: Pass, item: DesiredItem): Promise<KubeObject[]> {
  const { observer } = pass;
  const foreseen = await foresee(pass, item);
  const keys =
    foreseen === 'unchanged'
      ? await keysOfRelease(observer, item.id)
      : 'atLeast' in foreseen
        ? foreseen.atLeast
        : foreseen;
  const found = await Promise.all(keys.map((key) => observer.kube.get(key)));
  return found.filter((live) => live !== undefined);
}

/** Two contexts may reach one cluster. */
async function isSame(kube: KubeClient, other: KubeClient | undefined): Promise<boolean> {
  if (!other) return true;
  const [own, theirs] = await Promise.all([kube, other].map((one) => one.get('Namespace//kube-system')));
  return own?.metadata.uid === theirs?.metadata.uid;
}
