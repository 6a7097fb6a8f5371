import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

import { variable, type Environment } from '../environment.ts';
import { FermataError, messageOf, systemCode } from '../errors.ts';
import { secretName } from '../fleet/fields.ts';
import type { NamedSecrets } from './named-secrets.ts';

/** Named secrets as variables, or as files in `FERMATA_SECRETS_DIR`. A file is read anew, so a rotation needs no restart. */
export function folderSecrets(env: Environment): NamedSecrets {
  const folder = variable(env, 'FERMATA_SECRETS_DIR');
  return {
    async read(name) {
      const fail = (why: string, hint: string): FermataError =>
        new FermataError('secret', `cannot read the secret ${name}: ${why}`, { hint });
      if (!secretName.safeParse(name).success) throw fail('that is not a valid name', 'Correct it.');
      const own = `FERMATA_SECRET_${name.toUpperCase().replace(/\W/g, '_')}`;
      const value = variable(env, own);
      if (value !== undefined) return value;
      if (folder === undefined)
        throw fail(
          'FERMATA_SECRETS_DIR is not set',
          `Set it to a folder with one file for each secret, or put this one in ${own}.`,
        );
      return readFile(join(folder, name), 'utf8').catch((error: unknown) => {
        throw fail(
          systemCode(error) === 'ENOENT' ? `${folder} has no such file` : messageOf(error),
          'Add the file, and make it readable.',
        );
      });
    },
  };
}
