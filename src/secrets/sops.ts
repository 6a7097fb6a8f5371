import { extname } from 'node:path';

import { execa } from 'execa';
import pLimit from 'p-limit';

import { variable, type Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import type { EncryptedFile } from '../fleet/desired-set.ts';
import type { SealedFile } from '../fleet/recipe.ts';
import { tokenOf } from '../fleet/sealed-values.ts';
import { isCiphertext, withoutSopsMarks } from '../fleet/sops-marks.ts';
import { childOf, type YamlNode } from '../fleet/yaml/nodes.ts';
import { parseYaml } from '../fleet/yaml/parse-yaml.ts';
import { STDIN, THROUGH_A_PIPE } from '../supervised.ts';

const TIMEOUT = 60_000;
const INSTALL = 'Install sops (https://getsops.io), and put it on PATH or name it in FERMATA_SOPS.';
/** How sops tells a file's format. Any other is binary. */
const FORMATS: Readonly<Record<string, string>> = {
  '.yaml': 'yaml',
  '.yml': 'yaml',
  '.json': 'json',
  '.env': 'dotenv',
  '.ini': 'ini',
};

/** Decrypts through the `sops` program, on pipes: clear text never touches the disk. */
export class Sops {
  readonly #program: string;
  readonly #env: Environment;
  readonly #running = pLimit(4);

  constructor(env: Environment) {
    this.#program = variable(env, 'FERMATA_SOPS') ?? 'sops';
    this.#env = env;
  }

  async version(): Promise<string> {
    // Without the flag, sops asks GitHub for its latest release.
    const options = {
      env: this.#env,
      extendEnv: false,
      reject: false,
      stdin: 'ignore',
      timeout: TIMEOUT,
    } as const;
    const { failed, stdout } = await execa(this.#program, ['--version', '--disable-version-check'], options);
    if (failed) throw new FermataError('missing-tool', `${this.#program} cannot be run`, { hint: INSTALL });
    return /\d\S*/.exec(stdout)?.[0] ?? stdout;
  }

  /** The file's documents, and each value in them that was encrypted, by its ciphertext. */
  async decrypt(
    file: EncryptedFile,
    signal: AbortSignal,
  ): Promise<{ documents: YamlNode[]; secrets: [string, YamlNode][] }> {
    const type = file.text.trimStart().startsWith('{') ? 'json' : 'yaml';
    const documents = parseYaml((await this.#run(file, type, signal)).toString(), `${file.path} (decrypted)`);
    const sealed = parseYaml(file.text, file.path).map(withoutSopsMarks);
    return {
      documents,
      secrets: documents.flatMap((document, index) => encryptedIn(document, sealed[index])),
    };
  }

  /** What a generator reads from the file, by the ciphertext that stands for it in a build. */
  async decryptData(file: SealedFile, signal: AbortSignal): Promise<Map<string, Buffer>> {
    if (file.use === 'whole') {
      const type = FORMATS[extname(file.path)] ?? 'binary';
      return new Map([[tokenOf(file), await this.#run(file, type, signal)]]);
    }
    const clear = new Map(variablesIn((await this.#run(file, 'dotenv', signal)).toString()));
    const sealed = variablesIn(file.text).filter(([name, value]) => clear.has(name) && isCiphertext(value));
    return new Map(sealed.map(([name, ciphertext]) => [ciphertext, Buffer.from(clear.get(name) ?? '')]));
  }

  async #run(file: EncryptedFile, type: string, signal: AbortSignal): Promise<Buffer> {
    const args = [
      this.#program,
      '--config',
      '/dev/null',
      '--decrypt',
      '--input-type',
      type,
      '--output-type',
      type,
      STDIN,
    ];
    const result = await this.#running(() =>
      execa('/bin/sh', [...THROUGH_A_PIPE, ...args], {
        input: file.text,
        env: this.#env,
        extendEnv: false,
        encoding: 'buffer',
        stripFinalNewline: false,
        reject: false,
        timeout: TIMEOUT,
        cancelSignal: signal,
      }),
    );
    signal.throwIfAborted();
    if (result.failed) throw this.#explain(file.path, result.timedOut ? 'timeout' : result.exitCode);
    return Buffer.from(result.stdout);
  }

  /** From the exit code alone, since what sops prints can quote the file. */
  #explain(path: string, exit: number | 'timeout' | undefined): FermataError {
    const failure = (why: string, hint: string): FermataError =>
      new FermataError('secret', `cannot decrypt ${path}: ${why}`, { hint });
    switch (exit) {
      case 126:
      case 127:
        return failure(`${this.#program} cannot be run`, INSTALL);
      case 128:
        return failure(
          'no key that it was encrypted for is available',
          'The end of the file lists its keys. Give one in SOPS_AGE_KEY or SOPS_AGE_KEY_FILE, or grant access to its KMS key.',
        );
      case 24:
      case 25:
      case 51:
      case 52:
        return failure('it was changed after it was encrypted', 'Restore it, and edit it only with sops.');
      case 'timeout':
        return failure('sops did not answer within a minute', 'Check that its key service can be reached.');
      default:
        return failure(`sops ended with code ${exit ?? 'none'}`, `Run sops --decrypt on it to see why.`);
    }
  }
}

/** As Kustomize reads them: with no quotes or escapes. */
function variablesIn(text: string): [string, string][] {
  return [...text.matchAll(/^([^#=\n]+)=(.*)/gm)].map(([, name = '', value = '']) => [name, value]);
}

/** What SOPS left readable, such as names, is no secret, and hiding it would make messages useless. */
function encryptedIn(clear: YamlNode, sealed: YamlNode | undefined): [string, YamlNode][] {
  if (clear.kind === 'map')
    return clear.entries.flatMap(({ text, value }) => encryptedIn(value, childOf(sealed, text)));
  if (clear.kind === 'scalar') {
    if (sealed?.kind !== 'scalar') return [['', clear]];
    return isCiphertext(sealed.text) ? [[sealed.text, clear]] : [];
  }
  const aligned = sealed?.kind === 'list' && sealed.items.length === clear.items.length;
  return clear.items.flatMap((item, index) => encryptedIn(item, aligned ? sealed.items[index] : undefined));
}
