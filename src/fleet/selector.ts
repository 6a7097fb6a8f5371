import { FermataError } from '../errors.ts';

export type Labels = Readonly<Record<string, string>>;

export interface Requirement {
  readonly key: string;
  readonly operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  readonly values?: readonly string[] | undefined;
}

/** A Kubernetes label selector. The empty one matches everything. */
export interface Selector {
  readonly matchLabels?: Labels | undefined;
  readonly matchExpressions?: readonly Requirement[] | undefined;
}

const NAME = '[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?';
export const LABEL_KEY = new RegExp(`^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?${NAME}$`);
export const LABEL_VALUE = new RegExp(`^(?:${NAME})?$`);

export function selects({ matchLabels = {}, matchExpressions = [] }: Selector, labels: Labels): boolean {
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels).every(([key, value]) => valueOf(key) === value) &&
    matchExpressions.every((requirement) => meets(requirement, valueOf(requirement.key)))
  );
}

function requirementsOf({ matchLabels = {}, matchExpressions = [] }: Selector): Requirement[] {
  return Object.entries(matchLabels)
    .map(([key, value]): Requirement => ({ key, operator: 'In', values: [value] }))
    .concat(matchExpressions);
}

export function isEmptySelector(selector: Selector): boolean {
  return requirementsOf(selector).length === 0;
}

/** In kubectl's form. */
export function formatSelector(selector: Selector): string {
  const terms = requirementsOf(selector).map(({ key, operator, values = [] }) =>
    operator.endsWith('In')
      ? `${key} ${operator.toLowerCase()} (${values.join()})`
      : `${operator === 'Exists' ? '' : '!'}${key}`,
  );
  return terms.join();
}

/** Such as `it asks for tier=data, and the cluster has tier=dta`. */
export function describeMismatch(selector: Selector, labels: Labels): string {
  const unmet = requirementsOf(selector).find(
    (requirement) => !selects({ matchExpressions: [requirement] }, labels),
  );
  const { key = '', operator = 'Exists', values = [] } = unmet ?? {};
  const asked = {
    In: `${key}=${values.join(' or ')}`,
    NotIn: `no ${key}=${values.join(' or ')}`,
    Exists: `a label ${key}`,
    DoesNotExist: `no label ${key}`,
  }[operator];
  const has = Object.hasOwn(labels, key) ? `${key}=${labels[key] ?? ''}` : `no label ${key}`;
  return `it asks for ${asked}, and the cluster has ${has}`;
}

function meets({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In' || operator === 'NotIn') return values.includes(value) === (operator === 'In');
  return operator === 'Exists';
}

/** Reads kubectl's form: `env=prod,tier in (a,b),!canary`. */
export function parseSelector(text: string): Selector {
  const terms = text.split(/,(?![^(]*\))/).map((term) => term.trim());
  return {
    matchExpressions: terms.map((term) => {
      const requirement = parseTerm(term);
      if (LABEL_KEY.test(requirement.key) && (requirement.values ?? []).every((v) => LABEL_VALUE.test(v))) {
        return requirement;
      }
      throw new FermataError('usage', `"${term}" is not a label selector`, {
        hint: 'Write it as for kubectl: env=prod, env!=prod, "env in (a,b)", env or !env.',
      });
    }),
  };
}

function parseTerm(term: string): Requirement {
  const [, key, sign, value = ''] = /^([^\s=!]+)\s*(==?|!=)\s*(\S*)$/.exec(term) ?? [];
  if (key !== undefined) return { key, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] };
  const [, setKey, word, list = ''] = /^(\S+)\s+(in|notin)\s*\((.+)\)$/.exec(term) ?? [];
  if (setKey !== undefined) {
    return {
      key: setKey,
      operator: word === 'in' ? 'In' : 'NotIn',
      values: list.split(',').map((v) => v.trim()),
    };
  }
  if (term.startsWith('!')) return { key: term.slice(1).trim(), operator: 'DoesNotExist' };
  return { key: term, operator: 'Exists' };
}
