import { remember, someOf } from '../collections.ts';
import { describeOperation, type Operation } from '../decide/operations.ts';
import type { ItemResult, Outcome, PassEvent } from '../decide/outcome.ts';
import { explainQuoting } from '../errors.ts';
import { nameOf } from '../fleet/objects.ts';
import type { ObjectDiff } from '../plan/plan.ts';
import type { Redactor } from '../redactor.ts';

/** Reasons are stored in the ledger and in Helm's records, whose sizes are bounded. */
const LONGEST_REASON = 2000;

export interface Showing {
  /** Whether results have their operations, and how the objects change. */
  readonly operations: boolean;
  readonly diffs: boolean;
}

/** The one way out of a pass for any text, and so the one place where secrets are taken out of it. */
export class Results {
  /** Is told the id of each result that is added. */
  onAdded: ((id: string) => void) | undefined;
  readonly #redactor: Redactor;
  readonly #showing: Showing;
  readonly #onEvent: (event: PassEvent) => void;
  readonly #items = new Map<string, ItemResult>();
  readonly #operations = new Map<string, string[]>();
  readonly #changes = new Map<string, string[]>();

  constructor(redactor: Redactor, showing: Showing, onEvent: (event: PassEvent) => void) {
    this.#redactor = redactor;
    this.#showing = showing;
    this.#onEvent = onEvent;
  }

  get items(): ItemResult[] {
    return [...this.#items.values()];
  }

  /** `text` holds only names and Fermata's own words. */
  say(id: string, text: string): void {
    this.#onEvent({ type: 'activity', id, text });
  }

  warn(text: string): void {
    this.#onEvent({ type: 'warning', text });
  }

  /** The objects that were written for an item, or were to be, with the fields that changed and none of their values. */
  changesOf(id: string): readonly string[] {
    return this.#changes.get(id) ?? [];
  }

  readonly noteOperation = (id: string, operation: Operation): void => {
    if (this.#showing.operations)
      remember(this.#operations, id, () => []).push(...describeOperation(operation));
  };

  /** An error, fit to show or store. */
  reasonOf(error: unknown): string {
    return this.clean(explainQuoting(error));
  }

  /** A config entry has an outcome from its apply, and may get another from its prune. This gives their sum. */
  add(
    about: Pick<
      ItemResult,
      'id' | 'profile' | 'chart' | 'runningChart' | 'failedChart' | 'revision' | 'definition'
    >,
    outcome: Outcome,
  ): { item: ItemResult; sum: ItemResult } {
    const { holdsDependents, diffs, reason, notes, drift, ...rest } = outcome;
    const clean = (text: string): string => this.#redactor.redactQuoted(text);
    const operations = this.#operations.get(about.id);
    const item: ItemResult = {
      ...about,
      ...rest,
      reason: reason && this.clean(reason),
      notes: notes?.map(clean),
      drift: drift?.map((one) => ({ ...one, detail: one.detail && clean(one.detail) })),
      objects: this.#showing.diffs ? diffs?.((text) => this.#redactor.redact(text)) : undefined,
      operations: operations?.length ? [...operations] : undefined,
    };
    const first = this.#items.get(item.id);
    const sum = first && {
      ...first,
      ...(item.state !== 'ready' && { state: item.state, reason: item.reason }),
      action: first.action ?? item.action,
      notes: [...(first.notes ?? []), ...(item.notes ?? [])],
      operations: item.operations,
    };
    this.#items.set(item.id, sum ?? item);
    if (outcome.state !== 'blocked' && diffs && !this.#showing.diffs)
      this.#changes.set(
        item.id,
        diffs(() => '').flatMap((diff) => this.#describe(diff)),
      );
    this.onAdded?.(item.id);
    return { item, sum: sum ?? item };
  }

  announce(item: ItemResult): void {
    this.#onEvent({ type: 'result', item });
  }

  /** The notes already say why an object stays. */
  #describe({ key, change, fields }: ObjectDiff): string[] {
    const verb = { added: 'adds', changed: 'changes', removed: 'deletes', kept: '', moved: '' }[change];
    const paths = this.#redactor.redact(someOf(fields.map(({ path }) => path)));
    return verb ? [`${verb} ${nameOf(key)}${paths && ` at ${paths}`}`] : [];
  }

  /** A reason, fit to show or store. */
  clean(reason: string): string {
    const text = this.#redactor.redactQuoted(reason);
    return text.length > LONGEST_REASON ? `${text.slice(0, LONGEST_REASON)}…` : text;
  }
}
