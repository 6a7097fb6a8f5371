import { createPrivateKey } from 'node:crypto';

import { variable, type Environment } from '../environment.ts';
import { forgeOf, forgeSetting, misconfigured } from './settings.ts';

export interface AppLogin {
  readonly appId: string;
  readonly privateKey: string;
}

/** A token, or a GitHub App. Nothing if there is neither. Half of an App is an error. */
export function readLogin(env: Environment): string | AppLogin | undefined {
  const token = forgeSetting(env, 'TOKEN');
  const [appId, key] = ['APP_ID', 'PRIVATE_KEY'].map((name) =>
    forgeOf(env) === 'github' ? variable(env, `FERMATA_GITHUB_${name}`)?.trim() || undefined : undefined,
  );
  if (token) {
    if ((appId ?? key) !== undefined)
      throw misconfigured(`both ${token.name} and a GitHub App are set`, 'Keep one of the two.');
    // `fetch` would quote a header that it refuses.
    if (/[^!-~]/.test(token.value))
      throw misconfigured(`${token.name} is not a token`, 'Set it to the token alone, on one line.');
    return token.value;
  }
  if (appId === undefined && key === undefined) return undefined;
  if (appId === undefined || key === undefined) {
    throw misconfigured(
      `FERMATA_GITHUB_${appId === undefined ? 'APP_ID' : 'PRIVATE_KEY'} is not set`,
      'A GitHub App needs both FERMATA_GITHUB_APP_ID and FERMATA_GITHUB_PRIVATE_KEY.',
    );
  }
  try {
    const parsed = createPrivateKey(key.replaceAll('\\n', '\n'));
    return { appId, privateKey: parsed.export({ type: 'pkcs8', format: 'pem' }).toString() };
  } catch {
    throw misconfigured(
      'FERMATA_GITHUB_PRIVATE_KEY is not a private key',
      "Set it to the whole text of the App's .pem file, not to its path.",
    );
  }
}
