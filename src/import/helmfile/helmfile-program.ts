import { cp, mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, delimiter, isAbsolute, join, posix, relative } from 'node:path';

import { variable } from '../../environment.ts';
import { FermataError } from '../../errors.ts';
import { refuse } from '../../fleet/problem.ts';
import { valueOf } from '../../fleet/yaml/nodes.ts';
import { parseYaml } from '../../fleet/yaml/parse-yaml.ts';
import { isObject, jsonIn, objectsAt, textAt, type JsonObject } from '../../json.ts';
import { supervise } from '../../supervised.ts';
import type { Reading } from '../read/reading.ts';

const SECONDS = 300;
const INSTALL =
  'Install helmfile 1.3 or later (https://helmfile.readthedocs.io), and put it on PATH or name it in FERMATA_HELMFILE.';

/**
 * What helmfile gets for `helm`. It gives an empty chart for a download, and in place of an environment's decrypted secrets it gives the
 * file as it is, with each ciphertext replaced by a stand-in of its type.
 */
const HELM = `#!/bin/sh
case "$1" in
  version) echo v4.0.0 ;;
  pull) while [ $# -gt 0 ]; do [ "$1" != --destination ] || { mkdir -p "$2/chart" && : >"$2/chart/Chart.yaml"; }; shift; done ;;
  secrets) sed -e "s/ENC[^ ]*,type:bool]/$FERMATA_BOOL/g" -e "s/ENC[^ ]*,type:[if][a-z]*]/$FERMATA_NUMBER/g" -e "s/ENC[^ ]*,type:[a-z]*]/$FERMATA_TEXT/g" "$3" ;;
esac
`;
const STAND_INS = [
  { FERMATA_TEXT: 'fermata-secret', FERMATA_NUMBER: '1', FERMATA_BOOL: 'true' },
  { FERMATA_TEXT: 'another-fermata-secret', FERMATA_NUMBER: '23', FERMATA_BOOL: 'false' },
] as const;

/** One helmfile, as helmfile has evaluated it for one environment. */
export interface State {
  /** From the top of the repository. */
  readonly file: string;
  readonly spec: JsonObject;
}

export interface Evaluation {
  readonly environment: string;
  /** Only this release. */
  readonly selector?: string | undefined;
  readonly embedsValues?: boolean;
  readonly standIn?: 0 | 1;
  /** Read YAML 1.1, as Helm does, and not 1.2. */
  readonly isOldYaml?: boolean;
}

/** The real helmfile, with no cluster, no key and no hooks. */
export class Helmfile {
  readonly #reading: Reading;
  readonly #scratch: string;
  /** The repository, or a copy of it. */
  readonly #root: string;

  private constructor(reading: Reading, scratch: string, root: string) {
    this.#reading = reading;
    this.#scratch = scratch;
    this.#root = root;
  }

  /** `texts` are the repository's YAML files and templates. */
  static async using<T>(
    reading: Reading,
    texts: ReadonlyMap<string, string>,
    use: (helmfile: Helmfile) => Promise<T>,
  ): Promise<T> {
    const scratch = await realpath(await mkdtemp(join(tmpdir(), 'fermata-')));
    try {
      await mkdir(join(scratch, 'plugins/secrets'), { recursive: true });
      await writeFile(join(scratch, 'plugins/secrets/plugin.yaml'), 'name: secrets\nversion: 4.0.0\n');
      await writeFile(join(scratch, 'helm'), HELM, { mode: 0o755 });
      // Even `helmfile build` runs the hooks of two events, and has no switch for that. In a copy, they have other names.
      const disarmed = [...texts]
        .map(([path, text]) => [path, withoutEarlyHooks(text)] as const)
        .filter(([path, text]) => text !== texts.get(path));
      const root = disarmed.length > 0 ? join(scratch, 'repository') : reading.repository.root;
      if (disarmed.length > 0)
        await cp(reading.repository.root, root, {
          recursive: true,
          verbatimSymlinks: true,
          filter: (path) => !['.git', 'node_modules'].includes(basename(path)),
        });
      for (const [path, text] of disarmed) {
        await rm(join(root, path));
        await writeFile(join(root, path), text);
      }
      return await use(new Helmfile(reading, scratch, root));
    } finally {
      await rm(scratch, { recursive: true, force: true });
    }
  }

  async build(entry: string, evaluation: Evaluation): Promise<State[]> {
    const printed = await this.#run(entry, evaluation, [
      'build',
      ...(evaluation.embedsValues ? ['--embed-values'] : []),
    ]);
    return printed
      .split(/^---\n# {2}Source: /m)
      .slice(1)
      .map((text) => {
        const source = text.slice(0, text.indexOf('\n'));
        const [spec] = parseYaml(text.slice(source.length), `${entry} (as helmfile built it)`).map((node) =>
          valueOf(node),
        );
        // For a file of helmfile.d, the comment has the folder twice.
        const path =
          [textAt(spec, 'filepath') ?? '', source].find(isAbsolute) ??
          join(this.#root, posix.dirname(entry), source);
        return { file: this.inRepository(path), spec: isObject(spec) ? spec : {} };
      });
  }

  /** Unlike a build, this prepares no chart. */
  async list(entry: string, environment: string): Promise<JsonObject[]> {
    return objectsAt(
      jsonIn(await this.#run(entry, { environment }, ['list', '--skip-charts', '--output=json'])),
    );
  }

  inRepository(absolute: string): string {
    return relative(this.#root, absolute);
  }

  async #run(
    entry: string,
    { environment, selector, isOldYaml, standIn = 0 }: Evaluation,
    command: readonly string[],
  ): Promise<string> {
    const { env, signal } = this.#reading;
    const program = variable(env, 'FERMATA_HELMFILE') ?? 'helmfile';
    const flags = [
      `--file=${join(this.#root, entry)}`,
      `--environment=${environment}`,
      `--helm-binary=${join(this.#scratch, 'helm')}`,
      '--allow-no-matching-release',
      '--sequential-helmfiles',
      '--log-level=error',
    ];
    const own = {
      ...Object.fromEntries(Object.entries(env).filter(([name]) => !/^(SOPS|FERMATA)_/.test(name))),
      PATH: [this.#scratch, env.PATH].join(delimiter),
      KUBECONFIG: '/dev/null',
      HELM_PLUGINS: join(this.#scratch, 'plugins'),
      HELMFILE_CACHE_HOME: join(this.#scratch, 'cache'),
      HELMFILE_UPGRADE_NOTICE_DISABLED: 'true',
      ...STAND_INS[standIn],
      ...(isOldYaml && { HELMFILE_GO_YAML_V3: 'false' }),
    };
    const slow = AbortSignal.timeout(SECONDS * 1000);
    const args = [...flags, ...(selector === undefined ? [] : [`--selector=${selector}`]), ...command];
    const { code, stdout, stderr } = await supervise([program, ...args], '', own, {
      signal: AbortSignal.any([signal, slow]),
    });
    signal.throwIfAborted();
    if (code === 0) return stdout;
    if (code === 126 || code === 127)
      throw new FermataError('missing-tool', `${program} cannot be run`, { hint: INSTALL });
    const said = slow.aborted
      ? `it did not finish in ${SECONDS} s`
      : stderr.replaceAll(`${this.#root}/`, '').replace(/\s+/g, ' ').trim().slice(-500);
    const line = Number(/(?:line |stringTemplate:)(\d+)/.exec(said)?.[1]) || 1;
    return refuse(
      { file: entry, line },
      `helmfile cannot evaluate the environment ${environment}: ${said}`,
      'Have helmfile build succeed there, and import again.',
    );
  }
}

function withoutEarlyHooks(text: string): string {
  if (!/\b(command|kubectlApply)"?:/.test(text)) return text;
  return text.replace(/\bevents"?:\s*(\[[^\]]*\]|(?:\s*-[ \t]*["']?\w+["']?)+)/g, (events) =>
    events.replace(/\b(prepare|cleanup)\b/g, 'never-$1'),
  );
}
