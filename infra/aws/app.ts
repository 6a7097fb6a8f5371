import { join } from 'node:path';

import { App } from 'aws-cdk-lib/core';

import { variable } from '../../src/environment.ts';
import { explain, FermataError } from '../../src/errors.ts';
import { SECRETS, WORKER_SECRETS } from '../../src/hosts/aws/stack-resources.ts';
import { installPrograms } from '../programs.ts';
import { HubStack } from './hub-stack.ts';
import { readStackSettings } from './settings.ts';

// What the CDK's command runs, from the root of the checkout. Tests name a build and a cache of their own.

const [dist = 'dist', cache = '.cache/deploy'] = process.argv.slice(2);
const { env } = process;
const SECRET_VARIABLES = {
  ...WORKER_SECRETS,
  FERMATA_WEBHOOK_SECRET: SECRETS.webhook,
  FERMATA_STATUS_TOKEN: SECRETS.status,
};

try {
  const settings = readStackSettings(env);
  for (const [name, id] of Object.entries(SECRET_VARIABLES)) {
    if (variable(env, name) !== undefined)
      console.error(
        `${name} is not deployed. The hub reads the secret ${settings.FERMATA_HUB_NAME}/${id} instead.`,
      );
  }
  const layer = join(cache, 'layer');
  const { leftOut } = await installPrograms(join(layer, 'bin'), {
    env,
    architecture: settings.FERMATA_ARCHITECTURE,
    cacheDir: cache,
  });
  if (leftOut.length > 0)
    console.error('The layer has no kustomize. If the fleet needs it, name it in FERMATA_KUSTOMIZE.');
  const app = new App();
  new HubStack(app, { settings, dist, layer });
  app.synth();
} catch (error) {
  if (!(error instanceof FermataError)) throw error;
  console.error(explain(error));
  process.exitCode = 2;
}
