import { isConfigId } from '../fleet/desired-set.ts';
import type { KubeObject } from '../fleet/objects.ts';
import { findingsFor, type Finding } from './findings.ts';
import { fieldsToTake } from './managed-fields.ts';
import {
  annotationOf,
  FLEET,
  LET_GO,
  MANAGED_BY,
  MANAGER,
  markedRelease,
  RELEASE_MANAGERS,
} from './marks.ts';
import { withOwnerMarks, type Subject, type WantedObject } from './observations.ts';
import type { Decision, Operation, Write } from './operations.ts';
import { withPins } from './pins.ts';
import { strategySwitch } from './strategy.ts';

/** An object that changes hands, as the ledger has to know it before anything is written. */
export interface Takeover {
  readonly live: KubeObject;
  /** As its new owner applies it. */
  readonly object: KubeObject;
  /** The release or config entry that lists it now. */
  readonly from: string | undefined;
}

export interface Writes extends Decision {
  readonly takeovers: readonly Takeover[];
  /** What comes before a revision begins: changes of owner, and waiting for what is still being deleted. */
  readonly preamble: readonly Operation[];
  readonly recreated: readonly KubeObject[];
}

/**
 * `changes` skips what is as it should be. `all` does not, since a hook may touch it first. `by-flux` only
 * makes way.
 */
export type Applying = 'changes' | 'all' | 'by-flux';

/** How to get from the live objects to the wanted ones. Each group is applied before the next. */
export function decideWrites(
  subject: Subject,
  groups: readonly (readonly WantedObject[])[],
  how: Applying,
): Writes {
  const found = new Map(groups.flat().map((wanted) => [wanted, findingsFor(wanted, subject)]));
  const findings = [...found.values()].flat();
  const takeovers: Takeover[] = [];
  const preamble: Operation[] = [];

  for (const [wanted, own] of found) {
    const { live, owner, terminating } = wanted;
    if (terminating) preamble.push({ type: 'await-gone', live: terminating });
    if (!live) continue;
    const write = writeOf(subject, wanted);
    const type = own
      .map((finding) => finding.type)
      .find((one) => one === 'adopt' || one === 'move' || one === 'mark');
    const from = owner.type === 'given' && owner.isListed ? owner.from : undefined;
    if (type) takeovers.push({ live, object: write.object, from });
    if (from !== undefined && !isConfigId(from))
      preamble.push({ type: 'unlist', release: from, keys: [wanted.key] });
    // Config still bears a release's marks if a pass died while it moved the object.
    const isMismarked =
      markedRelease(live) !== markedRelease(write.object) ||
      annotationOf(live, LET_GO) !== undefined ||
      (!isConfigId(subject.id) && live.metadata.labels?.[MANAGED_BY] !== 'Helm');
    // The fields of a stranger stay theirs, so adopting an object by name removes nothing from it.
    const hadOwner = (markedRelease(live) ?? annotationOf(live, FLEET)) !== undefined;
    const fieldsFrom = hadOwner ? [MANAGER, ...RELEASE_MANAGERS] : [];
    const inherits = wanted.isInherited === true;
    if (type ?? isMismarked) preamble.push({ type: type ?? 'mark', live, write, fieldsFrom, inherits });
  }

  const operations = groups.flatMap((group): Operation[] => {
    const steps = group.map((wanted) => stepsFor(subject, wanted, found.get(wanted) ?? [], how));
    const writes = steps.flatMap(({ write }) => write ?? []);
    return [
      ...steps.flatMap(({ first }) => first ?? []),
      ...(writes.length > 0 ? [{ type: 'apply', writes } as const] : []),
    ];
  });
  return {
    blocks: findings.flatMap(({ type, text }) => (type === 'block' ? [text] : [])),
    notes: [...new Set(findings.flatMap(({ type, text }) => (type === 'block' ? [] : (text ?? []))))],
    recreated: findings.flatMap((finding) => (finding.type === 'recreate' ? [finding.deletion.object] : [])),
    takeovers,
    preamble,
    operations,
  };
}

function writeOf(subject: Subject, { object, previous }: Pick<WantedObject, 'object' | 'previous'>): Write {
  return { object: withOwnerMarks(subject, object), writer: subject.writer, previous };
}

function stepsFor(
  subject: Subject,
  wanted: WantedObject,
  findings: readonly Finding[],
  how: Applying,
): { first?: Operation | undefined; write?: Write | undefined } {
  const { live, comparison, object, owner, previous, pins } = wanted;
  const write = writeOf(subject, wanted);
  const recreate = findings.find((finding) => finding.type === 'recreate');
  if (recreate) {
    // Running pods may need these at once, and a Secret may hold the only copy of a generated value.
    const isDue = how !== 'by-flux' || ['ConfigMap', 'Secret'].includes(object.kind);
    return { first: { type: 'recreate', deletion: recreate.deletion, write: isDue ? write : undefined } };
  }
  // Flux runs hooks before it applies, so until then a clash is mended with what the release had.
  const old = how === 'by-flux' ? previous.at(-1) : undefined;
  const restored = old && live ? withOwnerMarks(subject, withPins(old, live, pins)) : write.object;
  const takesFields = owner.type === 'self' && subject.writer.serverSide;
  const first = live && preparing(subject, { live, object: restored, comparison }, object, takesFields);
  // A value that was set by hand and then committed is applied too, or a revert could not remove it.
  const isSame = comparison?.type === 'same' && !comparison.gainsFields && !first && owner.type === 'self';
  return { first, write: how === 'by-flux' || (how === 'changes' && isSame) ? undefined : write };
}

/** Nothing if a plain apply of `next` will do. `object` is what overwrites a clash. */
export function preparing(
  { id, writer: { manager } }: Subject,
  { live, object, comparison }: Pick<WantedObject, 'object' | 'comparison'> & { live: KubeObject },
  next: KubeObject,
  takesFields: boolean,
): Operation | undefined {
  // Helm 3 wrote with updates, the other engine under another name, and a person may have set the same.
  const givers = isConfigId(id) ? [] : RELEASE_MANAGERS;
  const fieldsFrom = takesFields && fieldsToTake(live, givers, manager) ? givers : undefined;
  const overwriteWith = comparison?.type === 'differs' && comparison.clashes ? object : undefined;
  const patch = strategySwitch(next, live)?.patch;
  return (
    (fieldsFrom ?? overwriteWith ?? patch) && {
      type: 'prepare',
      live,
      manager,
      fieldsFrom,
      overwriteWith,
      patch,
    }
  );
}
