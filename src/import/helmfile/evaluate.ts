import { sortedBy } from '../../collections.ts';
import { InvalidRepository, Problems, type Place } from '../../fleet/problem.ts';
import { objectsAt, sameJson, textAt, valueAt, type Json, type JsonObject } from '../../json.ts';
import type { Findings } from '../findings.ts';
import { idOfRelease, type Release } from '../model.ts';
import { mapTexts } from '../references.ts';
import type { Helmfile, State } from './helmfile-program.ts';
import { secretNames } from './secrets.ts';

/** Texts that YAML 1.1 and 1.2 read differently. */
export const AMBIGUOUS = /^(y|n|yes|no|on|off|\d{4}-\d\d-\d\dT.*)$/i;

/** One release of one environment, as helmfile sees it. */
export interface Evaluated {
  readonly state: State;
  readonly identity: Pick<Release, 'name' | 'namespace'>;
  readonly isInstalled: boolean;
  /** With the paths of its values. */
  readonly spec: JsonObject;
  /** With their contents. */
  readonly embedded: JsonObject;
  /** The same in YAML 1.1, if that may differ. */
  readonly inOldYaml: JsonObject | undefined;
  readonly usesSecretsOfEnvironment: boolean;
  /** The names of the environment's values that are secret. */
  readonly secrets: readonly string[];
}

export interface Environment {
  readonly entry: string;
  readonly environment: string;
  /** Where a release of that name is written. */
  readonly placeOf: (name: string) => Place;
}

export async function evaluate(
  helmfile: Helmfile,
  findings: Findings,
  { entry, environment, placeOf }: Environment,
): Promise<Evaluated[]> {
  const installed = (await helmfile.list(entry, environment)).filter(
    (one) => one.enabled === true && one.installed === true,
  );
  const ids = new Set(installed.map((one) => idOfRelease(identityOf(one))));

  const build = async (selector?: string): Promise<Evaluated[]> => {
    const withValues = { environment, selector, embedsValues: true };
    const [states, contents] = await Promise.all([
      helmfile.build(entry, { environment, selector }),
      helmfile.build(entry, withValues),
    ]);
    const hasSecrets = states.some(({ spec }) => valueAt(spec, 'environments', environment, 'secrets'));
    // What comes out differently with another stand-in depends on a secret.
    const others = hasSecrets ? await helmfile.build(entry, { ...withValues, standIn: 1 }) : contents;
    const isOldNeeded = contents.some(({ spec }) =>
      objectsAt(spec, 'releases').some(({ values }) => isAmbiguous(values)),
    );
    const old =
      (isOldNeeded &&
        (await new Problems().settle(helmfile.build(entry, { ...withValues, isOldYaml: true })))) ||
      [];
    const secrets = contents.flatMap(({ spec }, at) =>
      secretNames(spec.renderedvalues, others[at]?.spec.renderedvalues),
    );
    return states.flatMap((state, at) =>
      objectsAt(state.spec, 'releases').map((spec, index) => {
        const [embedded = {}, other, inOldYaml] = [contents, others, old].map(
          (all): JsonObject | undefined => objectsAt(all[at]?.spec, 'releases')[index],
        );
        const identity = identityOf({
          ...spec,
          namespace: textAt(state.spec, 'namespace') || spec.namespace,
        });
        const isListed = [identity, identityOf(spec)].some((one) => ids.has(idOfRelease(one)));
        const isInstalled = spec.installed !== false && isListed;
        const usesSecretsOfEnvironment = !sameJson(
          { ...embedded, secrets: null, chartPath: null },
          { ...other, secrets: null, chartPath: null },
        );
        return { state, identity, isInstalled, spec, embedded, inOldYaml, usesSecretsOfEnvironment, secrets };
      }),
    );
  };
  try {
    return await build();
  } catch (error) {
    if (!(error instanceof InvalidRepository)) throw error;
  }
  // One release that helmfile cannot prepare must not take the others with it.
  const each: Evaluated[] = [];
  for (const one of installed) {
    const { name, namespace } = identityOf(one);
    const subject = { id: `${namespace}/${name}`, place: placeOf(name), cluster: environment };
    each.push(
      ...((await findings.attempt(
        () => build(`name=${name}${one.namespace ? `,namespace=${namespace}` : ''}`),
        subject,
      )) ?? []),
    );
  }
  // A helmfile's nested ones come first.
  const depthOf = ({ state }: Evaluated): string => `${state.file === entry ? 1 : 0} ${state.file}`;
  return sortedBy(each, depthOf);
}

function identityOf(release: JsonObject): Evaluated['identity'] {
  return { name: textAt(release, 'name') ?? '', namespace: textAt(release, 'namespace') || 'default' };
}

export function isAmbiguous(values: Json = null): boolean {
  return !sameJson(
    values,
    mapTexts(values, (text) => (AMBIGUOUS.test(text) ? null : text)),
  );
}
