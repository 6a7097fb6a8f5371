import { isObject, type Json, type JsonObject } from '../json.ts';
import { REDACTED } from '../redactor.ts';
import type { ContentSource, Desired, DesiredConfig, DesiredRelease } from './desired-set.ts';
import { asResolved, type KnownObjects } from './known-objects.ts';
import { keyOf, kindOf, LAST_APPLIED, withMetadata, type KubeObject } from './objects.ts';
import { mergeValues } from './values.ts';

/** A desired set with its content, for people and scripts. Encrypted files and `valuesFrom` stay references. */
export async function describeDesired(
  { set: resolved, content }: Desired,
  built?: { known(): Promise<KnownObjects>; contentOf: ContentSource['config'] },
): Promise<JsonObject> {
  const { set, overlaps } = (await built?.known()) ?? asResolved(resolved);
  const describeRelease = async (release: DesiredRelease): Promise<JsonObject> => {
    const { id, namespace, name, profile, chart, needs, valuesFrom, policy } = release;
    const { files, values, patches } = await content.release(release);
    const plain = files.flatMap((file) => ('values' in file ? [file.values] : []));
    const encryptedValuesFiles = files.flatMap((file) => ('encrypted' in file ? [file.encrypted.path] : []));
    const merged = mergeValues([...plain, values]);
    return {
      id,
      namespace,
      name,
      profile,
      chart,
      needs,
      values: merged,
      encryptedValuesFiles,
      valuesFrom,
      patches: [...patches],
      ...policy,
    };
  };
  const describeConfig = async (config: DesiredConfig): Promise<JsonObject> => {
    const { id, path, namespace, profile, needs, policy } = config;
    const { objects, encrypted, sealed = [] } = await (built?.contentOf(config) ?? content.config(config));
    const yields = overlaps.get(id)?.yields ?? [];
    return {
      id,
      path,
      namespace,
      profile,
      needs,
      ...(config.built && { sources: config.built.remotes }),
      objects: objects.filter((object) => !yields.includes(keyOf(object))).map(withoutSecretValues),
      encryptedFiles: [...encrypted, ...sealed].map((file) => file.path),
      ...policy,
    };
  };
  const { fleet, cluster, engine, connection, suspend, decommission, digest } = set;
  const [config, releases] = await Promise.all([
    Promise.all(set.configs.map(describeConfig)),
    Promise.all(set.releases.map(describeRelease)),
  ]);
  return { fleet, cluster, engine, connection, suspend, decommission, digest, config, releases };
}

function withoutSecretValues(object: KubeObject): KubeObject {
  if (kindOf(object) !== 'Secret') return object;
  const keysOnly = (data: Json | undefined): Json | undefined =>
    isObject(data) ? Object.fromEntries(Object.keys(data).map((key) => [key, REDACTED])) : data && REDACTED;
  // An exported Secret holds its values once more, in kubectl's annotation.
  const hidden = object.metadata.annotations?.[LAST_APPLIED] !== undefined;
  const shown = hidden ? withMetadata(object, 'annotations', { [LAST_APPLIED]: REDACTED }) : object;
  return { ...shown, data: keysOnly(object.data), stringData: keysOnly(object.stringData) };
}
