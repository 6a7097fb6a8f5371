import { createInterface } from 'node:readline';

import { execa, type Result } from 'execa';
import * as z from 'zod';

import { remember } from '../collections.ts';
import type { Environment } from '../environment.ts';
import { toJson } from '../json.ts';
import type { Logger } from '../log.ts';
import type { UserAccess } from './access.ts';
import type { Exec } from './context.ts';
import { LoginFailure } from './login-failure.ts';
import { renewable, type Expiring, type Renewable } from './renewable.ts';

/** How a plugin is heard, and stopped. */
export interface PluginConsole {
  /** A line of what it prints beside its credential, such as the address at which to sign in. */
  print(line: string): void;
  /** Runs one plugin at a time, with the terminal to itself. Absent if nobody could answer it. */
  readonly lendTerminal?: (<T>(run: () => Promise<T>) => Promise<T>) | undefined;
  readonly signal: AbortSignal;
}

/** For a process that nobody sits at. */
export function consoleInLog(log: Logger, signal: AbortSignal): PluginConsole {
  return { print: (line) => log.warn({ line }, 'a credential plugin printed'), signal };
}

/** Time for a person to sign in from another device. At a terminal there is no limit. */
const TIMEOUT_MINUTES = 5;
/** A credential that is handed to helm must outlive its start. */
const RENEW_BEFORE = 5000;

const credential = z.object({
  apiVersion: z.string().optional(),
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
    })
    .refine((status) => !status.clientCertificateData === !status.clientKeyData)
    .refine((status) => [status.token, status.clientKeyData].some(Boolean)),
});

/** Runs kubeconfigs' credential plugins as kubectl does. Clusters that have the same one share a sign-in. */
export class ExecPlugins {
  readonly #env: Environment;
  readonly #console: PluginConsole;
  readonly #credentials = new Map<string, Renewable<UserAccess>>();

  constructor(env: Environment, console: PluginConsole) {
    this.#env = env;
    this.#console = console;
  }

  /** `cluster` is what a plugin with `provideClusterInfo` is told. */
  credentialOf(exec: Exec, cluster: object): Renewable<UserAccess> {
    const told = exec.provideClusterInfo ? cluster : undefined;
    return remember(this.#credentials, toJson([exec, told]), () =>
      renewable(async () => readCredential(exec, await this.#run(exec, told))),
    );
  }

  async #run(exec: Exec, cluster: object | undefined): Promise<string> {
    const { apiVersion, command, args = [], env = [], interactiveMode, installHint } = exec;
    const lend = interactiveMode === 'Never' ? undefined : this.#console.lendTerminal;
    if (interactiveMode === 'Always' && !lend) {
      throw new LoginFailure(
        `${command} has interactiveMode: Always, and standard input is not a terminal`,
        'Run this from a terminal, or use a login that asks no questions.',
      );
    }
    const info = { apiVersion, kind: 'ExecCredential', spec: { cluster, interactive: lend !== undefined } };
    const options = {
      env: {
        ...this.#env,
        ...Object.fromEntries(env.map(({ name, value = '' }) => [name, value])),
        KUBERNETES_EXEC_INFO: toJson(info),
      },
      extendEnv: false,
      reject: false,
      cancelSignal: this.#console.signal,
    } as const;
    const said: string[] = [];
    const unattended = async (): Promise<Result<typeof options>> => {
      const plugin = execa(command, args, { ...options, stdin: 'ignore', timeout: TIMEOUT_MINUTES * 60_000 });
      createInterface(plugin.stderr).on('line', (line) => {
        said.push(line);
        this.#console.print(line);
      });
      return plugin;
    };
    const result = await (lend?.(() =>
      execa(command, args, { ...options, stdin: 'inherit', stderr: 'inherit' }),
    ) ?? unattended());

    this.#console.signal.throwIfAborted();
    if (!result.failed) return result.stdout;
    if (result.timedOut)
      throw new LoginFailure(`${command} did not finish within ${TIMEOUT_MINUTES} minutes`);
    if (result.code !== undefined)
      throw new LoginFailure(
        `${command} cannot be run`,
        installHint?.trim() ?? 'Install it, and put it on PATH.',
      );
    const end = `${command} ended with ${result.signal ?? `code ${String(result.exitCode)}`}`;
    throw new LoginFailure([end, said.slice(-5).join(' ').trim()].filter(Boolean).join(': '));
  }
}

/** No error quotes the output, which may hold a token. */
function readCredential({ command, apiVersion }: Exec, output: string): Expiring<UserAccess> {
  let printed: z.output<typeof credential>;
  try {
    printed = credential.parse(JSON.parse(output));
  } catch {
    throw new LoginFailure(`${command} printed no credential, or other text beside it`);
  }
  if (printed.apiVersion !== apiVersion) {
    throw new LoginFailure(
      `${command} answered in ${printed.apiVersion ?? 'no version'}, and the kubeconfig asks for ${apiVersion}`,
      "Upgrade the plugin, or change the kubeconfig's exec.apiVersion.",
    );
  }
  const { token, clientCertificateData, clientKeyData, expirationTimestamp } = printed.status;
  const data = (pem: string | null | undefined): string | undefined =>
    pem ? Buffer.from(pem).toString('base64') : undefined;
  return {
    value: {
      token: token || undefined,
      'client-certificate-data': data(clientCertificateData),
      'client-key-data': data(clientKeyData),
    },
    expires: expirationTimestamp ? Date.parse(expirationTimestamp) - RENEW_BEFORE : Infinity,
  };
}
