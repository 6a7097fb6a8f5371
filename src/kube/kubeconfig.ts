import { existsSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';

import { someOf } from '../collections.ts';
import { variable, type Environment } from '../environment.ts';
import { FermataError, messageOf } from '../errors.ts';
import { suggest } from '../fleet/suggest.ts';
import { decodeText } from '../fleet/yaml/decode-text.ts';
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
  /** Where they are from, for an error. */
  readonly #origin: string;
  #current: string | undefined;

  private constructor(origin: string) {
    this.#origin = origin;
  }

  static fromEnvironment(env: Environment): Kubeconfigs {
    const path = variable(env, 'KUBECONFIG') ?? join(env.HOME ?? '', '.kube', 'config');
    // An easy slip in CI. The value has credentials, so no error may quote it.
    if (/\n|^\s*\{|[^/:]{256}/.test(path))
      return new Kubeconfigs("KUBECONFIG holds a file's text and not its path, so it");
    const files = path.split(delimiter).flatMap((file) => (file ? [resolve(file)] : []));
    const found = files.filter(existsSync);
    const merged = new Kubeconfigs(
      `${files.join(delimiter)}${found.length > 0 ? '' : ', which does not exist,'}`,
    );
    for (const file of found) merged.#add(() => decodeText(readFileSync(file), file), file, dirname(file));
    return merged;
  }

  static fromText(text: string, origin: string): Kubeconfigs {
    const single = new Kubeconfigs(origin);
    single.#add(() => text, origin, '/');
    return single;
  }

  get contexts(): string[] {
    return [...this.#entries.keys()].flatMap((key) => /^context\/(.*)/.exec(key)?.[1] ?? []);
  }

  /** The context that a kubeconfig made for one cluster means. */
  defaultContext(cluster: string): string {
    return this.contexts.includes(cluster) ? cluster : (this.#current ?? this.contexts[0] ?? cluster);
  }

  /** `fix` is the hint for a name that is missing, and unlike any other. */
  context(name: string, fix = "Add it, set KUBECONFIG, or set the Cluster's connection."): Context {
    const context = this.#entries.get(`context/${name}`)?.fields;
    const cluster = this.#entries.get(`cluster/${textAt(context, 'cluster') ?? ''}`);
    const [server, userName] = [textAt(cluster?.fields, 'server'), textAt(context, 'user')];
    if (!cluster || !server) {
      const others = this.contexts.filter((other) => other !== name);
      const known = others.length > 0 ? ` Its contexts: ${someOf(others)}.` : '';
      throw new FermataError('connection', `${this.#origin} has no usable context ${name}`, {
        hint: context
          ? 'Give the context a cluster with a server.'
          : (suggest(name, others) ?? `${fix}${known}`),
      });
    }
    const user = this.#entries.get(`user/${userName ?? ''}`) ?? { fields: {}, folder: '/' };
    if (userName && !this.#entries.has(`user/${userName}`) && server.startsWith('https:')) {
      throw new FermataError('connection', `${this.#origin} has no user ${userName}`, {
        hint: `Add it, or name another in the context ${name}.`,
      });
    }
    const single = { cluster: withAbsolutePaths(cluster), user: withAbsolutePaths(user) };
    return parseContext(single, `the context ${name}`);
  }

  #add(read: () => string, origin: string, folder: string): void {
    let config: unknown;
    try {
      config = parseYaml(read(), origin).map((document) => valueOf(document))[0];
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
