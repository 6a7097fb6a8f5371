import { scoped, type Watched } from '../../forges/names.ts';
import type { Issue } from '../../forges/posts.ts';
import { driftMarkdown } from '../../report/drift-markdown.ts';
import type { FleetRecord } from '../fleet-record.ts';
import { refusesAll } from './rollout-status.ts';
import type { Standing } from './standing.ts';

/** Drift or a stale agent opens the issue. A cluster of which nothing is known only keeps it from closing. */
export function driftIssue(
  fleet: Pick<FleetRecord, 'name' | 'problems'>,
  standings: readonly Standing[],
  watched: Watched,
): Issue {
  const drifted = standings.flatMap(({ name: cluster, record }) =>
    Object.entries(record?.drift ?? {}).flatMap(([id, all]) => all.map((drift) => ({ cluster, id, drift }))),
  );
  const stale = standings.flatMap(({ name, isStale, record }) =>
    isStale ? [{ cluster: name, since: record?.ended }] : [],
  );
  const unchecked = standings.flatMap((standing) => {
    const why = refusesAll(fleet) ? "the branch's head is invalid" : whyUnchecked(standing);
    return why === undefined || standing.isStale ? [] : [{ cluster: standing.name, why }];
  });
  const isUnknown = unchecked.length > 0 || refusesAll(fleet) !== undefined;
  return {
    title: scoped(`Drift in the fleet ${fleet.name ?? ''}`.trim(), watched),
    text: driftMarkdown({ clusters: standings.length, drifted, stale, unchecked }),
    action: drifted.length + stale.length > 0 ? 'open' : isUnknown ? 'keep' : 'close',
  };
}

/** The error itself is left to `status`: its text may differ from one sweep to the next. */
function whyUnchecked({ progress, record }: Standing): string | undefined {
  if (progress.type === 'invalid') return "the branch's head is invalid for it";
  if (record?.result?.status === 'error') return 'its last pass failed';
  return record?.swept === undefined ? 'not swept yet' : undefined;
}
