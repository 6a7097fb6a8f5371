import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

import { variable, type Environment } from '../environment.ts';
import { certificatesIn } from '../http/trust.ts';
import { failed, skipped, type Check, type Finding } from './check.ts';

/** A line for each variable that is set, and does not do what its user will think. */
export function checkVariables(env: Environment): Check[] {
  return Object.keys(env)
    .sort()
    .flatMap((name): Check[] => {
      const value = variable(env, name);
      const found = value === undefined ? undefined : troubleWith(name, value);
      return found ? [{ type: 'variable', subject: name, ...found }] : [];
    });
}

function troubleWith(name: string, value: string): Finding | undefined {
  if (name.startsWith('HELM_KUBE'))
    return skipped('Fermata ignores it, so helm by hand may reach another cluster, or be another user');
  if (name === 'SSL_CERT_FILE' && certificatesIn(value).length === 0)
    return failed(
      `${value} cannot be read, or holds no PEM certificate`,
      'Name a file that has a BEGIN CERTIFICATE line.',
    );
  if (name === 'FERMATA_CACHE_DIR' && !canHoldFiles(resolve(value)))
    return failed(`${value} is no folder that can be written`, 'Name one that is, or unset it.');
  return undefined;
}

function canHoldFiles(folder: string): boolean {
  if (!existsSync(folder)) return canHoldFiles(dirname(folder));
  try {
    accessSync(folder, constants.W_OK);
    return statSync(folder).isDirectory();
  } catch {
    return false;
  }
}
