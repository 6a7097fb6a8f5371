import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

import { execa } from 'execa';
import pLimit, { type LimitFunction } from 'p-limit';
import coerce from 'semver/functions/coerce.js';
import gte from 'semver/functions/gte.js';

import { inTurn } from '../async.ts';
import { variable, type Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import { formatDuration } from '../fleet/duration.ts';
import { toJson, type JsonObject } from '../json.ts';
import { kubeconfigOf } from '../kube/access.ts';
import type { Endpoint } from '../kube/endpoint.ts';
import { supervise, type Supervision } from '../supervised.ts';
import { maxHelmProcesses, QUICK_START, thisMachine } from './budget.ts';
import { errorOfHelm } from './interruption.ts';

export interface HelmCall extends Pick<Supervision, 'signal' | 'memoryMiB'> {
  readonly command: 'install' | 'upgrade' | 'template' | 'package';
  /** A value is joined to its flag, so it can never be read as another flag. */
  readonly flags: Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;
  readonly operands: readonly string[];
  /** Sent on standard input. */
  readonly values?: JsonObject;
  /** Milliseconds in which helm must end. Its own timeout does not cover a template. */
  readonly renderWithin?: number;
  /**
   * Without one, helm gets no cluster and none of this process's variables. `history` is all that it knows of
   * the release: it keeps that in memory, and in that mode has no client with which it could write.
   */
  readonly cluster?: {
    readonly endpoint: Endpoint;
    readonly history: readonly JsonObject[];
    /** Is told the paths that helm read there, before its result or error is given. */
    readonly onReads: (paths: string[]) => Promise<void>;
  };
}

/** At this level Kubernetes' client logs the address of each request, and neither headers nor bodies. */
const LOGS_REQUESTS = 6;
const LOG_LINE = /^[IW]\d{4} \d\d:\d\d:.*\n/gm;

/** The oldest that the tests run. Its release candidates are older still. */
const OLDEST = '4.0.0';
const INSTALL =
  'Install Helm 4 (https://helm.sh/docs/intro/install/), and put it on PATH or name it in FERMATA_HELM.';

/** The `helm` binary, cut off from the user's own Helm settings, plugins and repositories. */
export class HelmProgram {
  readonly #program: string;
  readonly #env: Environment;
  readonly #home: string;
  readonly #running: LimitFunction;
  #checked: Promise<string> | undefined;

  constructor(env: Environment, cacheDir: string, machine = thisMachine()) {
    this.#running = pLimit(maxHelmProcesses(machine));
    this.#program = variable(env, 'FERMATA_HELM') ?? 'helm';
    this.#env = env;
    this.#home = join(cacheDir, 'helm');
  }

  /** Checks the version, until that has succeeded once, and gives it. Call it before a write that a render would have to follow. */
  ready(): Promise<string> {
    return (this.#checked ??= this.#checkVersion().catch((error: unknown) => {
      this.#checked = undefined;
      throw error;
    }));
  }

  /** A limit for the renders of one cluster: half of the whole, so that one which hangs leaves room for the others. */
  share(): LimitFunction {
    return pLimit(Math.ceil(this.#running.concurrency / 2));
  }

  /** What helm printed. Its error is thrown as it is, and may quote secret values. */
  async run(call: HelmCall): Promise<string> {
    await this.ready();
    return inTurn(this.#running, call.signal, () => this.#run(call));
  }

  async #run(call: HelmCall): Promise<string> {
    const { command, operands, values, cluster, renderWithin, memoryMiB } = call;
    const slow = renderWithin === undefined ? [] : [AbortSignal.timeout(renderWithin)];
    const scratch = cluster && mkdtempSync(join(tmpdir(), 'fermata-'));
    try {
      const access = cluster && scratch ? await accessTo(cluster, scratch) : { KUBECONFIG: '/dev/null' };
      const flags: HelmCall['flags'] = {
        ...call.flags,
        v: cluster && LOGS_REQUESTS,
        values: values && '-',
      };
      const args = Object.entries(flags).flatMap(([name, value]) =>
        [value ?? []].flat().map((one) => `--${name}=${String(one)}`),
      );
      // The line end matters: without one, Helm 4.2.0 drops input whose size is a multiple of its buffer.
      const input = values ? `${toJson(values)}\n` : '';
      const { code, stdout, stderr } = await supervise(
        [this.#program, command, ...args, '--', ...operands],
        input,
        { ...this.#environment(cluster !== undefined), ...access },
        { signal: AbortSignal.any([call.signal, ...slow]), memoryMiB, scratch },
      );
      if (code !== 0) call.signal.throwIfAborted();
      await cluster?.onReads(pathsRead(stderr));
      if (code === 0) return stdout;
      if (slow[0]?.aborted)
        throw new FermataError('helm', `it did not finish rendering in ${formatDuration(renderWithin ?? 0)}`);
      throw errorOfHelm(errorIn(stderr));
    } finally {
      if (scratch) rmSync(scratch, { recursive: true, force: true });
    }
  }

  async package(folder: string, destination: string): Promise<void> {
    const signal = AbortSignal.timeout(120_000);
    await this.run({ command: 'package', flags: { destination }, operands: [folder], signal });
  }

  async #checkVersion(): Promise<string> {
    const options = {
      env: this.#environment(false),
      extendEnv: false,
      reject: false,
      stdin: 'ignore',
      timeout: 60_000,
    } as const;
    const { failed, stdout, stderr } = await execa(this.#program, ['version', '--short'], options);
    if (failed && stderr.includes(this.#home)) {
      throw new FermataError('missing-tool', `helm cannot use ${this.#home}: ${stderr}`, {
        hint: 'Set FERMATA_CACHE_DIR to a writable folder.',
      });
    }
    if (failed) throw new FermataError('missing-tool', `${this.#program} cannot be run`, { hint: INSTALL });
    if (!gte(coerce(stdout, { includePrerelease: true }) ?? '0.0.0', OLDEST)) {
      throw new FermataError(
        'missing-tool',
        `${this.#program} is ${stdout}, and Fermata needs Helm ${OLDEST} or later`,
        {
          hint: INSTALL,
        },
      );
    }
    return stdout;
  }

  /** A cluster may be behind the user's proxy. Any `HELM_*` among them could point helm at another cluster. */
  #environment(inherit: boolean): Environment {
    const own = Object.entries(this.#env).filter(([name]) =>
      inherit ? !/^(HELM|SOPS|FERMATA)_/.test(name) : name === 'PATH',
    );
    return {
      ...Object.fromEntries(own),
      HELM_CACHE_HOME: this.#home,
      HELM_CONFIG_HOME: this.#home,
      HELM_DATA_HOME: this.#home,
      HELM_PLUGINS: join(this.#home, 'plugins'),
      HELM_QPS: '100',
      HELM_BURST_LIMIT: '300',
      ...QUICK_START,
    };
  }
}

/**
 * The variables by which helm finds the cluster and the release's history. It gets the credential that this process
 * has, so no plugin runs again for each render, where it could not ask its questions.
 */
async function accessTo(
  { endpoint, history }: NonNullable<HelmCall['cluster']>,
  scratch: string,
): Promise<Environment> {
  const [kubeconfig, records] = [join(scratch, 'kubeconfig'), join(scratch, 'history.json')];
  writeFileSync(kubeconfig, kubeconfigOf(await endpoint.access()), { mode: 0o600 });
  writeFileSync(records, toJson(history));
  return { KUBECONFIG: kubeconfig, HELM_DRIVER: 'memory', HELM_MEMORY_DRIVER_DATA: records };
}

function pathsRead(stderr: string): string[] {
  const logged = stderr.match(LOG_LINE)?.join('') ?? '';
  return [...logged.matchAll(/\bGET\b.*?https?:\/\/[^/\s]+([^\s"?]*)/g)].map(([, path = '']) => path);
}

function errorIn(printed: string): string {
  const stderr = printed.replace(LOG_LINE, '');
  const start = stderr.search(/^Error: /m);
  const said = (start < 0 ? stderr : stderr.slice(start + 'Error: '.length))
    .replace(/\s*Use --debug flag.*/, '')
    .trim();
  if (/^(fatal error|runtime): .*(out of memory|cannot allocate)/m.test(said))
    return 'helm ran out of memory';
  return said.replace(/^(UPGRADE|INSTALLATION) FAILED: /, '') || 'helm was stopped before it finished';
}
