import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';

import { variable, type Environment } from '../environment.ts';
import { FermataError, messageOf } from '../errors.ts';
import { suggest } from '../fleet/suggest.ts';
import { valueOf } from '../fleet/yaml/nodes.ts';
import { parseYaml } from '../fleet/yaml/parse-yaml.ts';
import { isObject, objectsAt, textAt, toJson, type JsonObject } from '../json.ts';
import { parseContext, type Context } from './context.ts';

interface Entry {
  readonly fields: JsonObject;
  /** Relative paths are relative to the file that holds the entry. */
  readonly folder: string;
}

/** Several kubeconfigs as one. As in kubectl, the first to define a name wins. */
export class Kubeconfigs {
  readonly #entries = new Map<string, Entry>();
  readonly #path: string | undefined;
  #current: string | undefined;

  private constructor(path: string | undefined) {
    this.#path = path;
  }

  static fromEnvironment(env: Environment): Kubeconfigs {
    const path = variable(env, 'KUBECONFIG') ?? join(env.HOME ?? '', '.kube', 'config');
    const files = path.split(delimiter).flatMap((file) => (file ? [resolve(file)] : []));
    const merged = new Kubeconfigs(files.join(delimiter));
    for (const file of files.filter(existsSync)) merged.#add(readFileSync(file, 'utf8'), file, dirname(file));
    return merged;
  }

  static fromText(text: string, origin: string): Kubeconfigs {
    const single = new Kubeconfigs(undefined);
    single.#add(text, origin, '/');
    return single;
  }

  get contexts(): string[] {
    return [...this.#entries.keys()].flatMap((key) => /^context\/(.*)/.exec(key)?.[1] ?? []);
  }

  /** The context that a kubeconfig made for one cluster means. */
  defaultContext(cluster: string): string {
    return this.contexts.includes(cluster) ? cluster : (this.#current ?? this.contexts[0] ?? cluster);
  }

  context(name: string): Context {
    const context = this.#entries.get(`context/${name}`)?.fields;
    const cluster = this.#entries.get(`cluster/${textAt(context, 'cluster') ?? ''}`);
    if (!cluster || !textAt(cluster.fields, 'server')) {
      throw new FermataError(
        'connection',
        `${this.#path ?? 'the kubeconfig'} has no usable context ${name}`,
        {
          hint:
            suggest(
              name,
              this.contexts.filter((c) => c !== name),
            ) ?? "Add it, set KUBECONFIG, or set the Cluster's connection.",
        },
      );
    }
    const user = this.#entries.get(`user/${textAt(context, 'user') ?? ''}`) ?? { fields: {}, folder: '/' };
    const single = { cluster: withAbsolutePaths(cluster), user: withAbsolutePaths(user) };
    return parseContext(single, `the context ${name}`);
  }

  #add(text: string, origin: string, folder: string): void {
    let config: unknown;
    try {
      config = parseYaml(text, origin).map((document) => valueOf(document))[0];
    } catch (cause) {
      throw new FermataError('connection', `the kubeconfig is not readable: ${messageOf(cause)}`, { cause });
    }
    this.#current ??= textAt(config, 'current-context') || undefined;
    for (const type of ['context', 'cluster', 'user']) {
      for (const { name, [type]: fields } of objectsAt(config, `${type}s`)) {
        const key = `${type}/${typeof name === 'string' ? name : toJson(name)}`;
        if (isObject(fields) && !this.#entries.has(key)) this.#entries.set(key, { fields, folder });
      }
    }
  }
}

function withAbsolutePaths({ fields, folder }: Entry): JsonObject {
  const absolute = { ...fields };
  for (const key of ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile']) {
    const path = textAt(fields, key);
    if (path) absolute[key] = resolve(folder, path);
  }
  const command = textAt(fields, 'exec', 'command');
  if (isObject(fields.exec) && command?.includes('/'))
    absolute.exec = { ...fields.exec, command: resolve(folder, command) };
  return absolute;
}
