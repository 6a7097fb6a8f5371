import { inMiB } from '../fleet/limits.ts';
import { keyOf, type KubeObject } from '../fleet/objects.ts';
import { objectsAt, textAt } from '../json.ts';
import {
  LARGEST_RECORD,
  secretOfRecord,
  withInfo,
  withObjects,
  withRecord,
  type HelmRecord,
} from './helm-record.ts';
import {
  isLetGo,
  isUnfinished,
  liveRevisions,
  REVISION_LABEL,
  STARTED_LABEL,
  type History,
} from './history.ts';
import { FLEET, LET_GO } from './marks.ts';
import type { Subject, WantedObject } from './observations.ts';
import type { Decision, Operation } from './operations.ts';

const REVISIONS_KEPT = 10;

/** What a new record says about where it came from. */
export interface Stamp {
  /** In milliseconds. */
  readonly now: number;
  readonly description: string;
}

interface Change {
  readonly action: string;
  readonly record: HelmRecord;
  readonly revision: number;
  readonly history: History;
  readonly previous: readonly HelmRecord[];
  readonly wanted: readonly WantedObject[];
}

/** The pending record, built and measured before the first write, and what has to make room for it. */
export function beginRevision(
  { id, fleet }: Subject,
  { action, record, revision, history, previous, wanted }: Change,
  { now, description }: Stamp,
  byFlux: boolean,
): Pick<Decision, 'blocks' | 'operations'> {
  const amended = new Map(
    wanted.filter(({ given, object }) => given !== object).map((one) => [one.key, one.object]),
  );
  const regular = new Set(record.documents.flatMap(({ objects }) => objects));
  const { json } = withObjects(
    record,
    (object: KubeObject) => (regular.has(object) && amended.get(keyOf(object))) || object,
  );
  const time = new Date(now).toISOString();
  const firstDeployed = action === 'install' ? time : textAt(previous[0]?.json, 'info', 'first_deployed');
  const hooks = objectsAt(json, 'hooks').map((hook) => ({ ...hook, last_run: { phase: '' } }));
  const pending = withInfo(
    { ...json, version: revision, hooks: hooks.length > 0 ? hooks : undefined },
    { status: `pending-${action}`, description, first_deployed: firstDeployed, last_deployed: time },
  );
  const latest = history.at(-1);
  const { [LET_GO]: letGo, ...inherited } = latest?.labels ?? {};
  const secret = withRecord(secretOfRecord(id, revision), pending, {
    ...inherited,
    [FLEET]: fleet,
    [REVISION_LABEL]: String(revision),
    [STARTED_LABEL]: String(now),
    createdAt: String(Math.floor(now / 1000)),
  });
  const size = Buffer.byteLength(textAt(secret, 'data', 'release') ?? '', 'base64');
  const tooLarge = `Helm's record of it would take ${Math.ceil(size / 1024)} KiB, and a Secret holds ${inMiB(LARGEST_RECORD)}. Move large files or values out of the chart, or split the release`;

  const operations: Operation[] = [];
  if (latest && isUnfinished(latest)) {
    const why = `Not finished; revision ${revision} takes its place`;
    operations.push({ type: 'mark-record', revision: latest.number, status: 'failed', description: why });
  }
  if (!byFlux) {
    if (latest?.status === 'uninstalled')
      operations.push({ type: 'mark-record', revision: latest.number, status: 'superseded' });
    const [base] = liveRevisions(history);
    const oldest = history
      .filter((one) => one !== base)
      .slice(0, Math.max(0, history.length + 1 - REVISIONS_KEPT));
    if (oldest.length > 0)
      operations.push({
        type: 'delete-records',
        revisions: oldest.map(({ number }) => number),
        isLast: false,
      });
    operations.push({ type: 'create-record', revision, secret, keys: wanted.map(({ key }) => key) });
  }
  return { blocks: size > LARGEST_RECORD ? [tooLarge] : [], operations };
}

/** Marks a release as let go by a fleet, or with none as managed again. */
export function markLetGo(id: string, history: History, fleet: string | null): Operation[] {
  const records = fleet === null ? history.filter((one) => isLetGo([one])) : history.slice(-1);
  const objects = records.map(({ number }) => secretOfRecord(id, number));
  return objects.length > 0 ? [{ type: 'mark-let-go', objects, field: 'labels', fleet }] : [];
}

export function endRevision({ history, revision }: Pick<Change, 'history' | 'revision'>): Operation[] {
  const replaced = history.filter(({ status }) => status === 'deployed');
  return [
    ...replaced.map(
      ({ number }) => ({ type: 'mark-record', revision: number, status: 'superseded' }) as const,
    ),
    { type: 'mark-record', revision, status: 'deployed' },
  ];
}
