import pLimit from 'p-limit';

import { allFinished } from '../../async.ts';
import { count, sortedSet } from '../../collections.ts';
import { isOwned } from '../../decide/ledger.ts';
import { describeOperation } from '../../decide/operations.ts';
import { TAKEOVER, type Outcome } from '../../decide/outcome.ts';
import { decideTakeover, type Stop } from '../../decide/takeover/decide-takeover.ts';
import { editing } from '../../decide/takeover/holder.ts';
import { sparing, toolMarksOn, unmarking } from '../../decide/takeover/tool-marks.ts';
import { isRelease, type DesiredItem } from '../../fleet/desired-set.ts';
import { CRD } from '../../fleet/kinds.ts';
import { idOf, keyOf, nameOf, type KubeObject } from '../../fleet/objects.ts';
import { textAt } from '../../json.ts';
import type { KubeClient } from '../../kube/client.ts';
import { keysOfRelease } from '../../observe/observer.ts';
import { Holders } from '../../observe/takeover/holders.ts';
import { Places } from '../../observe/takeover/places.ts';
import type { Pass } from '../context.ts';
import { foresee } from '../inputs/forecast.ts';
import { suspensionIn } from '../state/suspensions.ts';
import { outcomeOfError } from './outcomes.ts';

/** For an upgrade that Flux has begun. */
const TIMEOUT = '10m';
const AT_ONCE = 16;

/** Has other tools let go of what git lists. If anything stands in the way it changes nothing, and gives false. */
export async function takeFromTools(pass: Pass, management: KubeClient | undefined): Promise<boolean> {
  const { observer, set, results, effects, atStart } = pass;
  results.say(TAKEOVER, 'looking for other tools');
  const holders = new Holders(await Places.of(observer.kube, management), set.cluster);
  const releases = set.releases.filter(
    ({ id, policy }) => !policy.suspend && !suspensionIn(atStart.suspended, id),
  );
  const read = await pLimit(4).map([...set.configs, ...releases], async (item) => ({
    item,
    found: await liveObjectsOf(pass, item).catch(outcomeOfError),
  }));

  const [objects, blocked] = [[] as KubeObject[], new Map<string, Outcome>()];
  for (const { item, found } of read) {
    if (!Array.isArray(found)) blocked.set(item.id, found);
    else {
      // A release that was taken over as it is still bears Flux's labels.
      const marked = isOwned(pass.ledger.releases[item.id]) ? [] : found;
      if (isRelease(item))
        await holders.addRelease({
          id: item.id,
          objects: marked,
          deployedAt: await deployedAt(pass, item.id),
        });
      for (const live of found) await holders.addObject(live);
      objects.push(...found);
    }
  }
  const rounds = decideTakeover(
    holders.all,
    new Set([...releases.map(({ id }) => id), ...objects.map(keyOf)]),
  );
  const block = (id: string, reasons: readonly string[]): unknown =>
    reasons.length > 0 && blocked.set(id, { state: 'blocked', reason: reasons.join('\n') });
  for (const { holder, blocks } of rounds.flat()) block(nameOf(holder.object), blocks);
  block(TAKEOVER, [...holders.obstacles]);
  for (const [id, outcome] of blocked) report(pass, id, outcome);
  if (blocked.size > 0) return false;

  const stop = async ({ holder, operations, notes }: Stop): Promise<void> => {
    const id = nameOf(holder.object);
    if (!holder.isElsewhere) observer.freed.add(keyOf(holder.object));
    if (operations.length === 0) return;
    effects.announce(id, 'stopping it');
    await effects.perform({ id, timeout: TIMEOUT, isElsewhere: holder.isElsewhere }, operations);
    report(pass, id, {
      state: 'ready',
      action: 'stop',
      notes: [...operations.flatMap(describeOperation), ...notes],
    });
  };
  const limit = pLimit(AT_ONCE);
  for (const round of rounds) await allFinished(round.map((one) => limit(stop, one)));
  // The marks go last, since it is by them that a second run finds what is left to stop.
  await free(pass, objects);
  return true;
}

/** Puts the objects out of the old tool's reach, and with them the Namespaces and CRDs whose pruning would take them. */
async function free(pass: Pass, objects: readonly KubeObject[]): Promise<void> {
  const {
    observer: { kube, freed },
    effects,
  } = pass;
  const catalog = await kube.discovery.catalog();
  const listed = new Set(objects.map(keyOf));
  const around = objects
    .map(idOf)
    .flatMap((id) => [
      ...(id.namespace ? [`Namespace//${id.namespace}`] : []),
      ...(id.group.includes('.') ? [`${CRD}//${catalog.find(id)?.plural ?? ''}.${id.group}`] : []),
    ]);
  const holding = await Promise.all(
    sortedSet(around)
      .filter((key) => !listed.has(key))
      .map((key) => kube.get(key)),
  );
  const spared = holding.flatMap((live) =>
    live ? editing(live, `have its tool never prune ${nameOf(live)}, which git does not list`, sparing) : [],
  );
  const marked = objects.filter((live) => toolMarksOn(live).length > 0);
  const unmarked = marked.flatMap((live) =>
    editing(live, `take the marks of its last tool off ${nameOf(live)}`, unmarking),
  );

  const limit = pLimit(AT_ONCE);
  await allFinished(
    [...spared, ...unmarked].map((edit) =>
      limit(() => effects.perform({ id: TAKEOVER, timeout: TIMEOUT }, [edit])),
    ),
  );
  for (const live of marked) freed.add(keyOf(live));
  const notes = [
    ...spared.flatMap(describeOperation),
    ...(unmarked.length > 0
      ? [`take the old marks off ${count(unmarked.length, 'object')}, so that no other tool prunes them`]
      : []),
  ];
  if (notes.length > 0) report(pass, TAKEOVER, { state: 'ready', action: 'free', notes });
}

function report({ results }: Pass, id: string, outcome: Outcome): void {
  results.announce(results.add({ id }, outcome).item);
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

async function deployedAt({ atStart, observer }: Pass, id: string): Promise<number | undefined> {
  const latest = atStart.histories.get(id)?.at(-1);
  return (
    latest &&
    Date.parse(textAt((await observer.records.read(id, latest.number)).json, 'info', 'last_deployed') ?? '')
  );
}
