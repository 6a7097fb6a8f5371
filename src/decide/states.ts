import * as z from 'zod';

// The named states of a ledger entry, and the one function that changes them.

/**
 * How far a revision has got: hooks and objects, then the wait, then the last hooks. `since` is when that
 * phase began, in milliseconds by the API server's clock.
 */
const progress = z.object({ phase: z.enum(['apply', 'wait', 'finish']), since: z.number() });

/** The tries that one set of inputs has had. */
const attempt = z.object({
  hash: z.string(),
  /** A digest of the policy that they ran under. Another, such as a longer timeout, gets new tries. */
  policy: z.string().optional(),
  commit: z.string().optional(),
  generation: z.int(),
  tries: z.int(),
  /** The policy's, if it has its own. */
  retries: z.int().optional(),
  recreated: z.boolean(),
  failure: z.string().optional(),
});

/** Fields whose value in the stored manifest is a live one rather than the chart's, by object. */
const pins = z.record(z.string(), z.array(z.string())).optional();
/** `revision` is the newest that Fermata made or accepted, and `good` where a failed upgrade rolls back to. */
const atRest = { revision: z.int().optional(), good: z.int().optional() };
/** `started` is on Helm's record too, which tells that record from any other of its number. */
const underway = { ...atRest, revision: z.int(), started: z.number().optional(), progress };

export const releaseState = z.discriminatedUnion('type', [
  /** Fermata has never written it. */
  z.object({ type: z.literal('new') }),
  /** It runs these inputs. While `source` stays, so does `hash`, and nothing needs loading or decrypting. */
  z.object({
    type: z.literal('deployed'),
    hash: z.string(),
    source: z.string().optional(),
    revision: z.int(),
    pins,
  }),
  /** What runs may match no commit, so it is upgraded even if its inputs are `hash` again. */
  z.object({ type: z.literal('outdated'), ...atRest, hash: z.string().optional() }),
  z.object({
    type: z.literal('deploying'),
    ...underway,
    action: z.enum(['install', 'upgrade']),
    attempt,
    pins,
    doubted: z.boolean().optional(),
    /** Flux calls the revision deployed before Fermata has run its tests. */
    hasTestsLeft: z.boolean().optional(),
  }),
  z.object({ type: z.literal('failed'), ...atRest, attempt, rollbackDue: z.boolean() }),
  z.object({ type: z.literal('rolling-back'), ...underway, attempt }),
  z.object({ type: z.literal('uninstalling'), ...underway }),
]);

export const configState = z.discriminatedUnion('type', [
  z.object({ type: z.literal('unapplied') }),
  /** Its objects were written at `since`, and have not all been seen ready. */
  z.object({ type: z.literal('applying'), since: z.number() }),
  z.object({ type: z.literal('applied'), definition: z.string() }),
]);

export type Progress = z.output<typeof progress>;
export type Attempt = z.output<typeof attempt>;
export type ReleaseState = z.output<typeof releaseState>;
export type StateOf<Type> = Extract<ReleaseState, { type: Type }>;
type State = ReleaseState | z.output<typeof configState>;

export type Event =
  | ({ type: 'deploy-began'; at: number } & Pick<
      StateOf<'deploying'>,
      'action' | 'revision' | 'good' | 'attempt' | 'pins' | 'hasTestsLeft'
    >)
  /** What another tool deployed is what git wants. */
  | { type: 'accepted'; hash: string; revision: number }
  | { type: 'rollback-began' | 'uninstall-began'; at: number; revision: number }
  | { type: 'progressed'; progress: Progress }
  | { type: 'succeeded' | 'rollback-skipped' }
  | { type: 'failed'; revision: number | undefined; failure: string; rollBack: boolean }
  /** The work ended with no verdict, which is not a try. `revision` is the last that it left. */
  | { type: 'interrupted'; revision: number | undefined }
  /** Something other than its own revision has changed what it has. */
  | { type: 'doubted' }
  | { type: 'confirmed'; revision?: number; source?: string }
  /** What runs is accepted as the base for the next upgrade, with new tries. */
  | { type: 'reset'; revision: number | undefined }
  | { type: 'config-written'; at: number }
  | { type: 'config-ready'; definition: string };

export function transition(entry: { readonly state: State }, event: Event): void {
  const next = after(entry.state, event);
  if (!next) throw new Error(`the event ${event.type} cannot happen in the state ${entry.state.type}`);
  Object.assign(entry, { state: next });
}

export function goodRevision(state: State): number | undefined {
  return state.type === 'deployed' ? state.revision : 'good' in state ? state.good : undefined;
}

export function revisionOf(state: State): number | undefined {
  return 'revision' in state ? state.revision : undefined;
}

/** Whether a revision is being made, or a rollback is still to come. */
export function isUnderway(state: State): state is StateOf<'deploying' | 'rolling-back' | 'failed'> {
  return state.type === 'failed' ? state.rollbackDue : ['deploying', 'rolling-back'].includes(state.type);
}

function after(state: State, event: Event): State | false {
  const good = goodRevision(state);
  const begin = (at: number) => ({ started: at, progress: { phase: 'apply', since: at } }) as const;
  switch (event.type) {
    case 'deploy-began': {
      const { at, ...rest } = event;
      return { ...rest, ...begin(at), type: 'deploying' };
    }
    case 'accepted':
      return state.type === 'new' && { type: 'deployed', hash: event.hash, revision: event.revision };
    case 'rollback-began': {
      const { revision, at } = event;
      return (
        state.type === 'failed' && {
          type: 'rolling-back',
          revision,
          good,
          attempt: state.attempt,
          ...begin(at),
        }
      );
    }
    case 'uninstall-began':
      return { type: 'uninstalling', revision: event.revision, good, ...begin(event.at) };
    case 'progressed':
      return 'progress' in state && { ...state, progress: event.progress };
    case 'succeeded': {
      if (state.type !== 'deploying' && state.type !== 'rolling-back') return false;
      const { revision, attempt } = state;
      if (state.type === 'rolling-back')
        return { type: 'failed', revision, good: revision, attempt, rollbackDue: false };
      if (state.doubted) return { type: 'outdated', revision, good: revision, hash: attempt.hash };
      return { type: 'deployed', hash: attempt.hash, revision, pins: state.pins };
    }
    case 'failed': {
      const { revision, failure, rollBack } = event;
      if (state.type === 'rolling-back')
        return { type: 'failed', revision, good, attempt: state.attempt, rollbackDue: false };
      if (state.type !== 'deploying') return false;
      const attempt = { ...state.attempt, tries: state.attempt.tries + 1, failure };
      return { type: 'failed', revision, good, attempt, rollbackDue: rollBack && good !== undefined };
    }
    case 'rollback-skipped':
      return state.type === 'failed' && { ...state, rollbackDue: false };
    case 'interrupted': {
      const { revision } = event;
      if (state.type === 'failed' || state.type === 'outdated') return { ...state, revision };
      if (state.type === 'uninstalling') return { type: 'outdated', revision, good };
      if (!('attempt' in state)) return false;
      const { attempt, type } = state;
      if (attempt.tries === 0 && type === 'deploying')
        return { type: 'outdated', revision, good, hash: attempt.hash };
      return { type: 'failed', revision, good, attempt, rollbackDue: type === 'rolling-back' };
    }
    case 'doubted':
      if (state.type === 'applied') return { type: 'unapplied' };
      if (state.type === 'deploying') return { ...state, doubted: true };
      return state.type === 'deployed' ? { type: 'outdated', revision: good, good, hash: state.hash } : state;
    case 'confirmed': {
      const { type, ...known } = event;
      return state.type === 'deployed' && { ...state, ...known };
    }
    case 'reset':
      if (state.type === 'new') return state;
      if (!('progress' in state)) return { type: 'outdated', revision: event.revision, good };
      return 'attempt' in state ? { ...state, attempt: { ...state.attempt, tries: 0 } } : state;
    case 'config-written':
      return { type: 'applying', since: event.at };
    case 'config-ready':
      return { type: 'applied', definition: event.definition };
  }
}
