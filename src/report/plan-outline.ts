import { count, groupBy, someOf, sortedSet } from '../collections.ts';
import { isConfigId } from '../fleet/desired-set.ts';
import { formatDuration } from '../fleet/duration.ts';
import { nameOf } from '../fleet/objects.ts';
import { describePlace } from '../fleet/problem.ts';
import { digestOf } from '../json.ts';
import type { Across, FieldDiff, ItemChange, ObjectDiff, Plan, Warning } from '../plan/plan.ts';
import { shortCommit } from './terminal.ts';

// The parts of a plan in reading order, as plain text. The terminal and Markdown views only dress them.

export function planTitle({ commit, totals, problems, live }: Plan): string {
  const subject = `${live ? 'Live plan' : 'Plan'} for ${shortCommit(commit)}`;
  if (problems.some(({ clusters }) => clusters.length === 0)) return `${subject}: the repository is invalid`;
  const { clusters, changed, unchanged, notPlanned } = totals;
  if (clusters === 0) return `${subject}: no changes`;
  if (changed + notPlanned === 0) return `${subject}: no changes on ${count(clusters, 'cluster')}`;
  const rest = [
    unchanged > 0 ? `, ${unchanged} unchanged` : '',
    notPlanned > 0 ? `, ${notPlanned} not planned` : '',
  ].join('');
  return `${subject}: ${changed} of ${count(clusters, 'cluster')} ${changed === 1 ? 'changes' : 'change'}${rest}`;
}

/** What is said about the plan as a whole, under its title. */
export function remarksOf({ notices }: Plan): string[] {
  return notices.flatMap(({ clusters, text }) => (clusters.length === 0 ? [text] : []));
}

/** A few clusters by name, and more by number. */
export function where(clusters: readonly string[]): string {
  return clusters.length <= 3 ? clusters.join(', ') : count(clusters.length, 'cluster');
}

export interface Attention {
  readonly level: Warning['level'];
  /** A release, a config entry, or a line of a file. */
  readonly subject?: string | undefined;
  readonly clusters: readonly string[];
  readonly text: string;
}

const LEVELS = ['stop', 'danger', 'caution'];

/** What will fail, what deletes something, and what deserves a second look, in that order. */
export function attentionOf(plan: Plan): Attention[] {
  const refused = new Set(plan.problems.flatMap(({ clusters }) => clusters));
  const found = plan.changes.flatMap(({ id, clusters, warnings, objects, action }) => {
    const deleted =
      isConfigId(id) && !plan.live && action !== 'keep'
        ? objects.filter(({ change }) => change === 'removed')
        : [];
    const deletes = deleted.length > 0 && !warnings.some(({ text }) => text.startsWith('not removed'));
    const pruning: Warning[] = deletes
      ? [{ level: 'danger', text: `deletes ${someOf(deleted.map(({ key }) => nameOf(key)))}` }]
      : [];
    return [...warnings, ...pruning].map((warning) => ({ ...warning, subject: id, clusters }));
  });
  const merged = [...groupBy(found, ({ subject, text }) => `${subject} ${text}`).values()].map((group) => ({
    ...group[0],
    clusters: sortedSet(group.flatMap(({ clusters }) => clusters)),
  }));
  const all: Attention[] = [
    ...plan.problems.map(({ clusters, field, message, fix, ...place }): Attention => {
      const text = `${clusters.length > 0 ? 'not planned: ' : ''}${field ? `${field}: ` : ''}${message}. ${fix}`;
      return { level: 'stop', subject: describePlace(place), clusters, text };
    }),
    ...plan.notPlanned.flatMap(({ clusters, reason }): Attention[] =>
      clusters.every((name) => refused.has(name))
        ? []
        : [{ level: 'stop', clusters, text: `not planned: ${reason}` }],
    ),
    ...merged,
    ...(plan.warnings ?? []).map(({ message, fix, ...place }): Attention => ({
      level: 'caution',
      subject: describePlace(place),
      clusters: [],
      text: `${message}. ${fix}`,
    })),
    ...plan.notices.flatMap((notice): Attention[] =>
      notice.clusters.length > 0 ? [{ level: 'caution', ...notice }] : [],
    ),
  ];
  return all.sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}

export interface SummaryRow {
  /** Such as `canary (soak 30m)`. */
  readonly stage: string | undefined;
  readonly id: string;
  readonly summary: string;
  /** `94`, or `2: edge-1, edge-2`. */
  readonly clusters: string;
}

/** With stages, each has rows of its own, in their order. */
export function summaryRows({ changes, stages }: Plan): SummaryRow[] {
  const groups = [...groupBy(changes, ({ id, summary }) => `${id} ${summary}`).values()];
  const rowsOf = (includes: (cluster: string) => boolean, stage?: string): SummaryRow[] =>
    groups.flatMap((group) => {
      const names = sortedSet(group.flatMap(({ clusters }) => clusters).filter(includes));
      const clusters = names.length <= 3 ? `${names.length}: ${names.join(', ')}` : String(names.length);
      return names.length > 0 ? { stage, id: group[0].id, summary: group[0].summary, clusters } : [];
    });
  if (!stages) return rowsOf(() => true);
  return stages.flatMap(({ name, clusters, soak, manual }) => {
    const members = new Set(clusters);
    const rules = [manual && 'manual', soak > 0 && `soak ${formatDuration(soak)}`].filter(Boolean).join(', ');
    return rowsOf((cluster) => members.has(cluster), rules ? `${name} (${rules})` : name);
  });
}

export interface Variant extends Across<ItemChange> {
  /** Its place among the variants of its release, of which the first stage's most common is 0. */
  readonly rank: number;
}

/** The changes that have a diff. An outlier leaves out the objects that change just as they do on most clusters. */
export function variantsOf({ changes, totals }: Plan): Variant[] {
  const detailed = changes.filter(({ objects, notes }) => objects.length + notes.length > 0);
  return [...groupBy(detailed, ({ id }) => id).values()].flatMap((variants) => {
    const [usual] = variants;
    const known = new Set(variants.length > 1 ? usual.objects.map(digestOf) : []);
    return variants.map((variant, rank) => {
      const { clusters } = variant;
      const own = variant.objects.filter((object) => rank === 0 || !known.has(digestOf(object)));
      const shared = variant.objects.length - own.length;
      const notes = [
        ...(shared > 0 ? [`and ${count(shared, 'object')} just as on ${where(usual.clusters)}`] : []),
        ...variant.notes,
        ...(clusters.length > 3 && clusters.length <= totals.clusters / 2
          ? [`on ${someOf(clusters, 12)}`]
          : []),
      ];
      return { ...variant, objects: own, notes, rank };
    });
  });
}

export interface Detail {
  readonly objects: number;
  readonly fields: number;
  /** Characters of one value, and lines of one that has many. */
  readonly width: number;
  readonly lines: number;
}

export const FULL_DETAIL: Detail = { objects: Infinity, fields: Infinity, width: Infinity, lines: Infinity };

const SIGNS = { added: '+', removed: '-', changed: '!', kept: ' ', moved: ' ' } as const;

/** Lines in the form of a diff: the first character says what happens. */
export function detailLines({ objects, notes }: ItemChange, detail: Detail): string[] {
  const more = (total: number, shown: number, noun: string, indent: string): string[] =>
    total > shown ? [`${indent}… and ${count(total - shown, `more ${noun}`)}`] : [];
  const objectLines = ({ key, change, fields, note }: ObjectDiff): string[] => {
    const remark = [change === 'kept' || change === 'moved' ? change : '', note]
      .filter(Boolean)
      .join(change === 'moved' ? ' ' : ': ');
    const isQuiet =
      change === 'changed' && fields.length > 0 && fields.every((field) => field.generated) && !note;
    return [
      `${isQuiet ? ' ' : SIGNS[change]} ${nameOf(key)}${remark ? ` (${remark})` : ''}`,
      ...fields.slice(0, detail.fields).flatMap((field) => fieldLines(field, detail)),
      ...more(fields.length, detail.fields, 'field', '    '),
    ];
  };
  return [
    ...objects.slice(0, detail.objects).flatMap(objectLines),
    ...more(objects.length, detail.objects, 'object', '  '),
    ...notes.map((note) => `# ${note}`),
  ];
}

function fieldLines({ path, before, after, generated }: FieldDiff, { width, lines }: Detail): string[] {
  const cut = (text: string): string => (text.length > width ? `${text.slice(0, width)}…` : text);
  if (generated) return [`    ${cut(path)}: generated anew by each render`];
  if (![before, after].some((side) => side?.includes('\n'))) {
    if (before !== undefined && after !== undefined)
      return [
        `    ${cut(path)}: ${before === after ? `changes ${cut(after)}` : `${cut(before)} → ${cut(after)}`}`,
      ];
    return [`${before === undefined ? '+' : '-'}   ${cut(path)}: ${cut(before ?? after ?? '')}`];
  }
  const block = (sign: string, text: string | undefined): string[] => {
    const all = text?.replace(/\n$/, '').split('\n') ?? [];
    return [
      ...all.slice(0, lines).map(cut),
      ...(all.length > lines ? [`… and ${count(all.length - lines, 'more line')}`] : []),
    ].map((line) => `${sign}     ${line}`);
  };
  return [`    ${cut(path)}:`, ...block('-', before), ...block('+', after)];
}
