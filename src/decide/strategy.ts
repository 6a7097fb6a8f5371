import { kindOf, type KubeObject } from '../fleet/objects.ts';
import { isObject, textAt, valueAt, type JsonObject } from '../json.ts';

const STRATEGY_FIELDS: Readonly<Record<string, string>> = {
  'Deployment.apps': 'strategy',
  'StatefulSet.apps': 'updateStrategy',
};

export interface StrategySwitch {
  /** The merge patch to send before the apply. */
  readonly patch: JsonObject;
  /** The object with its old strategy, which a dry run accepts. */
  readonly standIn: KubeObject;
}

/**
 * Server-side apply cannot leave the rolling strategy. The server defaulted `rollingUpdate`, nobody owns it,
 * so no apply removes it, and it is invalid beside any other type.
 */
export function strategySwitch(object: KubeObject, live: KubeObject): StrategySwitch | undefined {
  const field = STRATEGY_FIELDS[kindOf(object)];
  if (field === undefined || !isObject(object.spec)) return undefined;
  const type = textAt(object.spec, field, 'type') ?? 'RollingUpdate';
  const isLeaving = type !== 'RollingUpdate' && !valueAt(object.spec, field, 'rollingUpdate');
  if (!isLeaving || !valueAt(live.spec, field, 'rollingUpdate')) return undefined;
  return {
    patch: { spec: { [field]: { type, rollingUpdate: null } } },
    standIn: { ...object, spec: { ...object.spec, [field]: valueAt(live.spec, field) } },
  };
}
