import { count } from '../collections.ts';
import type { NoticeEvent } from '../fleet/notifications.ts';
import { shorten } from '../report/markdown.ts';
import { printable, shortCommit } from '../report/terminal.ts';
import type { Cause, Notice } from './notice.ts';

// The words of a notice, which Slack and Teams share.

const VERBS: Readonly<Record<string, string>> = {
  failed: 'failed',
  stalled: 'has stalled',
  drifted: 'has drifted',
  repaired: 'drifted, and was repaired,',
  recovered: 'has recovered',
  installed: 'was installed',
  upgraded: 'was upgraded',
  applied: 'was applied',
  uninstalled: 'was uninstalled',
  pruned: 'was pruned',
  'let go': 'is no longer managed',
  removed: 'has left git',
  unreadable: 'cannot be read',
};

const NAMES: Readonly<Record<string, string>> = {
  'cluster pass': 'reconciling',
  'cluster agent': 'the agent',
  'repository head': 'the repository',
  'repository branch': 'the branch',
};

const TOTALS: Readonly<Record<NoticeEvent, readonly [string, string]>> = {
  failed: ['failure', 'failures'],
  recovered: ['recovery', 'recoveries'],
  held: ['hold', 'holds'],
  halted: ['halt', 'halts'],
  drifted: ['case of drift', 'cases of drift'],
  deployed: ['change', 'changes'],
};

const CAUSES_SHOWN = 5;
const CLUSTERS_SHOWN = 5;
/** With these, a message is within the 28 KB of Teams, and each part within the 3,000 characters of Slack. */
const LONGEST_REASON = 550;
const LONGEST_LINE = 240;

/** `shop/api failed on prod-eu`. */
function headingOf({ type, id, state, clusters, clusterCount }: Cause): string {
  const what = type === 'stage' ? `stage ${id}` : (NAMES[`${type} ${id}`] ?? id);
  const where = clusterCount === 1 ? clusters.join() : count(clusterCount, 'cluster');
  const verb = VERBS[state] ?? `is ${state}`;
  return type === 'stage' || id === 'branch'
    ? `${what} ${verb}`
    : `${what} ${verb} ${type === 'repository' ? 'for' : 'on'} ${where}`;
}

export function summaryOf(fleet: string, event: NoticeEvent, causes: readonly Cause[]): string {
  const [only] = causes;
  const clusters = new Set(causes.flatMap((cause) => cause.clusters));
  const where = clusters.size === 1 ? [...clusters].join() : count(clusters.size, 'cluster');
  return `${fleet}: ${only && causes.length === 1 ? headingOf(only) : `${count(causes.length, ...TOTALS[event])} on ${where}`}`;
}

/** A notice as plain text, in parts that fit any chat message and in which none can find markup. */
export interface NoticeText {
  readonly title: string;
  readonly causes: readonly { readonly heading: string | undefined; readonly lines: readonly string[] }[];
  readonly footer: string | undefined;
}

export function textOf({ summary, causes, causeCount, awaited, event }: Notice): NoticeText {
  const footer = [
    causeCount > CAUSES_SHOWN &&
      `And ${causeCount - CAUSES_SHOWN} more. fermata ${event === 'deployed' || event === 'recovered' ? 'history' : 'status'} lists them.`,
    awaited > 0 &&
      `${count(awaited, 'cluster')} had not finished yet. Those that end the same way get no message of their own.`,
  ].filter(Boolean);
  return {
    title: inert(summary),
    causes: causes.slice(0, CAUSES_SHOWN).map((cause) => ({
      heading: causeCount > 1 ? inert(headingOf(cause)) : undefined,
      lines: linesOf(cause, event),
    })),
    footer: footer.join(' ') || undefined,
  };
}

function linesOf(cause: Cause, event: NoticeEvent): string[] {
  const { type, clusters, clusterCount, reason, commit, commitSubject = '', next } = cause;
  const more = clusterCount > CLUSTERS_SHOWN ? ` and ${clusterCount - CLUSTERS_SHOWN} more` : '';
  const isOfOne =
    clusterCount > 1 &&
    event !== 'recovered' &&
    event !== 'deployed' &&
    type !== 'stage' &&
    type !== 'repository';
  const facts = [
    (clusterCount > 1 || type === 'stage') &&
      `Clusters: ${clusters.slice(0, CLUSTERS_SHOWN).join(', ')}${more}`,
    commit && `Commit: ${shortCommit(commit)} ${commitSubject}`.trim(),
    next && `Next: ${next}`,
  ];
  const why = reason && inert(isOfOne ? `On ${clusters[0] ?? ''}: ${reason}` : reason, LONGEST_REASON);
  return [why, ...facts.map((line) => line && inert(line))].flatMap((line) => line || []);
}

/**
 * Both services get fields that are documented as plain text. Clients still link addresses, and Teams expands `{{DATE()}}`,
 * so a zero-width space goes into whatever could begin a mention, a link or a tag.
 */
function inert(text: string, longest = LONGEST_LINE): string {
  return shorten(
    printable(text).replace(
      /[<\]]|(?<!\w)@|@(?=[\w-]+\.)|\{(?=\{)|:(?=\/\/)|\bwww(?=\.)|\.(?=[a-z]{2,}\/)/gi,
      '$&\u200b',
    ),
    longest,
  );
}
