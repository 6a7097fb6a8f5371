import { FermataError, messageOf } from '../errors.ts';
import { connectionHint } from '../http/no-answer.ts';
import type { Right, User } from '../kube/self-review.ts';
import { quoted } from '../redactor.ts';

export type Finding =
  | { readonly status: 'ok' | 'skipped'; readonly message: string }
  | { readonly status: 'failed'; readonly message: string; readonly fix: string };

/** One line of `fermata doctor`. */
export type Check = Finding & {
  readonly type:
    'program' | 'variable' | 'cluster' | 'registry' | 'source' | 'sops' | 'forge' | 'notification';
  readonly subject: string;
  /** Of a cluster that was reached. */
  readonly user?: User | undefined;
  readonly missingRights?: readonly Right[];
};

export const ok = (message: string): Finding => ({ status: 'ok', message });
export const skipped = (message: string): Finding => ({ status: 'skipped', message });
export const failed = (message: string, fix: string): Finding => ({ status: 'failed', message, fix });

/** Turns an error into a finding. `fix` is for one that has no hint of its own. */
export function failedOr(fix: string): (error: unknown) => Finding {
  return (error) =>
    error instanceof FermataError
      ? failed(error.quoting, error.hint ?? fix)
      : failed(quoted(messageOf(error)), connectionHint(error) ?? fix);
}
