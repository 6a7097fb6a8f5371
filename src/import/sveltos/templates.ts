import type { KubeObject } from '../../fleet/objects.ts';
import { refuse, type Place } from '../../fleet/problem.ts';
import { resolvePlain } from '../../fleet/yaml/scalars.ts';
import { fillSimply, renderTemplates } from '../read/go-templates.ts';
import type { Reading } from '../read/reading.ts';
import { reference } from '../references.ts';

/** Thrown by a template that has to be rendered for each cluster, when there is none in hand. */
export class NeedsCluster extends Error {}

/** Gives a template's text. */
export type Instantiate = (text: string, place: Place) => Promise<string>;

/**
 * A template that only names the cluster or its labels becomes references. Any other is rendered for `cluster`, which
 * is one of the `matching`.
 */
export function instantiator(
  reading: Reading,
  matching: readonly KubeObject[],
  cluster: KubeObject | undefined,
): Instantiate {
  const lookUp = (path: readonly string[]): string | undefined => {
    const [top, field, part, key] = path;
    if (top !== 'Cluster' || field !== 'metadata') return undefined;
    if (part === 'name' && key === undefined) return reference('name');
    // A reference to a label is always text, where a template's 3 or true would not be.
    const isText = ({ metadata }: KubeObject): boolean =>
      typeof resolvePlain(metadata.labels?.[key ?? ''] ?? '').value === 'string';
    return part === 'labels' && key !== undefined && matching.every(isText)
      ? reference(`labels.${key}`)
      : undefined;
  };
  return async (text, place) => {
    const simple = fillSimply(text, lookUp);
    if (simple !== undefined) return simple;
    if (
      /\{\{[^}]*(MgmtResources|InfrastructureProvider|KubeadmControlPlane|\.Cluster\.status|\b(getResource|copy|getField|setField|removeField|chain\w+)\b)/.test(
        text,
      )
    )
      refuse(
        place,
        'its template reads objects of the management cluster',
        "Write those values as the Cluster's vars, or read them with valuesFrom.",
      );
    if (!cluster && /\{\{[^}]*\.Cluster\b/.test(text)) {
      if (matching.length > 0) throw new NeedsCluster();
      refuse(
        place,
        'its template reads a cluster, and git has none that it matches',
        'Save the SveltosCluster or Cluster objects beside this file, and import again.',
      );
    }
    return (await renderTemplates(reading, [{ text, data: { Cluster: cluster } }], place)).join('');
  };
}
