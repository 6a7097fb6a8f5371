import { FermataError } from '../../errors.ts';
import type { SshAddress } from '../../fleet/addresses.ts';

/** One run of a command on a git server: all input is sent, and all output is read. */
export interface Exchange {
  readonly address: SshAddress;
  readonly command: string;
  readonly input: Uint8Array;
  readonly maxBytes: number;
  readonly signal: AbortSignal;
}

/** A key that Fermata was given. */
export interface SshKey {
  readonly privateKey: string;
  readonly passphrase?: string | undefined;
  readonly knownHosts: string | undefined;
  /** Where the known hosts are set, for messages. */
  readonly setting: string;
}

export const CONNECT_SECONDS = 15;

/** Trying again would not help. */
export class SshRefusal extends FermataError {
  constructor(message: string, hint: string) {
    super('git', message, { hint });
  }
}
