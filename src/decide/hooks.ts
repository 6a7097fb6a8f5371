import { compareText } from '../collections.ts';
import { CRD } from '../fleet/kinds.ts';
import { keyOf, kindOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { numberAt, textAt } from '../json.ts';
import { foldStringData, isHook } from '../plan/manifest.ts';
import { judgeDeletion, type Candidate, type Deletion, type Ruling } from './deletion.ts';
import { deletePoliciesOf, type HelmRecord, type Hook } from './helm-record.ts';
import type { Subject } from './observations.ts';
import type { Decision, HookRun, Operation } from './operations.ts';

export const TEST = 'test';

export interface HookEvent {
  /** Such as `pre-upgrade`. */
  readonly event: string;
  readonly revision: number;
  readonly record: HelmRecord;
  /** The live objects that have the name of a hook, by key. */
  readonly existing: ReadonlyMap<string, Candidate>;
  /** When an earlier pass began this event. What it has run since does not run again. */
  readonly since: number | undefined;
  /** Flux renders the chart by itself, so none of its hooks can be left out. */
  readonly byFlux: boolean;
}

/** In the order in which Helm runs them. */
export function hooksOf({ hooks }: Pick<HelmRecord, 'hooks'>, event: string): Hook[] {
  const weightOf = ({ stored }: Hook): number => numberAt(stored, 'weight') ?? 0;
  const name = ({ stored }: Hook): string => textAt(stored, 'name') ?? '';
  return hooks
    .filter(({ stored }) => Array.isArray(stored.events) && stored.events.includes(event))
    .sort((a, b) => weightOf(a) - weightOf(b) || compareText(name(a), name(b)));
}

/** What Helm would do at one event, short of any delete that the deletion policy refuses. */
export function decideHooks(subject: Subject, situation: HookEvent): Decision {
  const { event, revision, record, existing, since = Infinity } = situation;
  const hooks = hooksOf(record, event);
  const phaseOf = (hook: Hook): string | undefined =>
    startOf(hook) >= since ? textAt(hook.stored, 'last_run', 'phase') : undefined;
  const blocks: string[] = [];
  const notes: string[] = [];
  const runs: HookRun[] = [];
  const succeeded: Deletion[] = [];

  for (const hook of hooks) {
    const { object, stored, index } = hook;
    const phase = phaseOf(hook);
    const occupant = existing.get(keyOf(object));
    const judge = (candidate: Candidate): Ruling => judgeDeletion(candidate, { type: 'hook' }, subject);
    const ruling = occupant && phase === undefined ? judge(occupant) : undefined;
    if (ruling && ruling.type !== 'delete') {
      const { text, blocking } = refusal(object, ruling, situation);
      (blocking ? blocks : notes).push(text);
      continue;
    }
    const isStranger = occupant !== undefined && !isHook(occupant.object);
    if (ruling && (ruling.wasKept || occupant?.owner.type !== 'self'))
      notes.push(`recreates ${nameOf(object)}, for a hook`);

    const ofItsOwn = judge({ ...occupant, object, owner: { type: 'self', marked: true } });
    // Helm never deletes a CRD for a hook. Since an earlier pass ran it, another owner may have taken its name.
    const isDeletable = kindOf(object) !== CRD && occupant?.owner.type !== 'other';
    const deletion = ofItsOwn.type === 'delete' && isDeletable ? [ofItsOwn.deletion] : [];
    const under = (policy: string): Deletion[] => (deletePoliciesOf(stored).includes(policy) ? deletion : []);
    if (
      ofItsOwn.type === 'kept' &&
      kindOf(object) !== CRD &&
      deletePoliciesOf(stored).includes('hook-succeeded')
    )
      notes.push(`keeps the hook ${nameOf(object)}, which allowDelete does not name`);
    const [replaces] = under('before-hook-creation');
    if (phase !== 'Succeeded') {
      runs.push({
        index,
        write: { object: foldStringData(object), writer: subject.writer, previous: [] },
        replaces: replaces && isStranger ? ruling?.deletion : replaces,
        isLeftOver: occupant !== undefined && !replaces,
        started: phase === undefined ? undefined : startOf(hook),
        hasFailed: phase === 'Failed',
        ifItFails: [...under('hook-failed'), ...succeeded],
      });
    }
    succeeded.push(...under('hook-succeeded'));
  }
  const operation: Operation = {
    type: 'run-hooks',
    revision,
    event,
    runs,
    afterwards: succeeded.toReversed(),
  };
  return { blocks, notes, operations: runs.length + succeeded.length > 0 ? [operation] : [] };
}

/** Git can no longer mend the hook of a rollback or an uninstall, so what would block is skipped there. */
function refusal(
  hook: KubeObject,
  ruling: Exclude<Ruling, { type: 'delete' }>,
  { event, byFlux }: HookEvent,
): { text: string; blocking: boolean } {
  const name = nameOf(hook);
  const by = 'by' in ruling ? ruling.by : '';
  const owned = 'owned' in ruling ? ruling.owned.map(nameOf).join(', ') : '';
  const [why, fix] = {
    kept: [
      owned ? `owns ${owned}` : 'allowDelete does not name',
      `To lose what it holds, add allowDelete: [${owned || name}]`,
    ],
    'let-go': ['was let go', 'Remove it there, or here'],
    unowned: ['has no owner', `To let it, add adopt: [${name}]`],
    used: [`${by} still uses`, 'Move that out first'],
    foreign: [`belongs to ${by}`, 'Remove it there, or here'],
    wanted: ['another release wants', 'Remove it there, or here'],
  }[ruling.type];
  const isSkippable = !byFlux && (ruling.type === 'kept' || ruling.type === 'used');
  // A test that is skipped would count as passed.
  const blocking = event === TEST || (/install|upgrade/.test(event) && !isSkippable);
  const text = blocking
    ? `a hook would replace ${name}, which ${why ?? ''}. ${fix ?? ''}`
    : `skips the hook that would replace ${name}, which ${why ?? ''}`;
  return { text, blocking };
}

/** Before a revision that is underway is given up. */
export function awaitRunningHooks({ hooks }: HelmRecord): Operation[] {
  return hooks
    .filter(({ stored }) => textAt(stored, 'last_run', 'phase') === 'Running')
    .map((hook) => ({ type: 'await-hook', hook: hook.object, started: startOf(hook) }));
}

function startOf({ stored }: Hook): number {
  return Date.parse(textAt(stored, 'last_run', 'started_at') ?? '');
}
