import { CRD, isBuiltIn, kindDefinedBy } from '../fleet/kinds.ts';
import { adoptionOf } from '../fleet/object-ref.ts';
import { idOf, kindOf, nameOf, type KubeObject } from '../fleet/objects.ts';
import { describeRecreate, judgeDeletion, type Deletion } from './deletion.ts';
import type { Comparison, Subject, WantedObject } from './observations.ts';
import { RUN_TAKEOVER } from './ownership.ts';

export type Finding =
  | { readonly type: 'block' | 'unchecked' | 'adopt' | 'move'; readonly text: string }
  | { readonly type: 'mark'; readonly text?: undefined }
  | { readonly type: 'recreate'; readonly text: string; readonly deletion: Deletion };

type Rules = Pick<Subject, 'policy' | 'aliasesOf' | 'ownNamespaces'>;

/** What must happen to one object before it can be written, or why it cannot be. Findings add up. */
export function findingsFor(wanted: WantedObject, rules: Rules): Finding[] {
  const ownership = ownershipFinding(wanted, rules);
  // Another's object is not ours to recreate, so advice on that would mislead.
  return wanted.owner.type === 'other' ? ownership : [...ownership, ...changeFinding(wanted, rules)];
}

function ownershipFinding({ object, owner }: WantedObject, rules: Rules): Finding[] {
  const name = nameOf(object);
  switch (owner.type) {
    case 'self':
      return [];
    case 'given':
      return [{ type: 'move', text: `moves ${name} here from ${owner.from}` }];
    case 'other': {
      const still = owner.id === undefined ? '' : ', which still has it';
      const fix = owner.isTool ? RUN_TAKEOVER : 'Remove it there, or here';
      return [{ type: 'block', text: `${name} belongs to ${owner.name}${still}. ${fix}` }];
    }
    case 'nobody':
      if (object.kind === 'Namespace' && rules.ownNamespaces.has(object.metadata.name))
        return [{ type: 'mark' }];
      if (adoptionOf(rules.policy.adopt, idOf(object), rules.aliasesOf))
        return [{ type: 'adopt', text: `adopts ${name}` }];
      return [
        { type: 'block', text: `${name} exists and has no owner. To take it over, add adopt: [${name}]` },
      ];
  }
}

function changeFinding({ object, comparison, toReplace }: WantedObject, rules: Rules): Finding[] {
  const name = nameOf(object);
  if (comparison?.type === 'immutable' && toReplace) {
    const ruling = judgeDeletion(toReplace, { type: 'recreate', replacement: object }, rules);
    const text = describeRecreate(object, comparison.fields, ruling);
    return [
      ruling.type === 'delete'
        ? { type: 'recreate', text, deletion: ruling.deletion }
        : { type: 'block', text },
    ];
  }
  if (comparison?.type === 'invalid')
    return [{ type: 'block', text: `${name} is invalid: ${comparison.detail}` }];
  if (comparison?.type === 'unchecked') {
    const text = comparison.lacksNamespace
      ? `what goes into Namespace/${idOf(object).namespace} is unchecked, since that namespace is new`
      : `${name} is unchecked: ${comparison.detail}`;
    return [{ type: 'unchecked', text }];
  }
  if (comparison?.type !== 'unserved') return [];
  const fix = 'Correct the apiVersion, or name the release that brings its CRD in dependsOn or after';
  return [
    {
      type: 'block',
      text: `${name}: the cluster does not serve ${object.kind} in ${object.apiVersion}. ${fix}`,
    },
  ];
}

/**
 * A dry run of a custom resource counts only if its CRD is already as it will be. `isEarly` says that another
 * release or config entry comes first and is not applied yet, so kinds and ports may still change.
 */
export function withoutEarlyVerdicts(
  wanted: readonly WantedObject[],
  hooks: readonly KubeObject[],
  isEarly: boolean,
): WantedObject[] {
  const changing = [
    ...hooks,
    ...wanted.flatMap((one) => (one.comparison?.type === 'same' ? [] : [one.object])),
  ];
  const kinds = new Set(changing.filter((object) => kindOf(object) === CRD).map(kindDefinedBy));
  const trusted = ({ object, comparison }: WantedObject): Comparison | undefined => {
    const isRefused = comparison?.type === 'unserved' || comparison?.type === 'invalid';
    if (isRefused && !isBuiltIn(idOf(object)) && (isEarly || kinds.has(kindOf(object))))
      return { type: 'unchecked', detail: 'its CRD may arrive or change first' };
    const isContended = comparison?.type === 'invalid' && comparison.contended;
    return isContended && isEarly ? { type: 'unchecked', detail: comparison.detail } : comparison;
  };
  return wanted.map((one) => ({ ...one, comparison: trusted(one) }));
}
