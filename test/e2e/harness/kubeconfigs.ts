import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { writeFolder } from '../../charts/charts.ts';
import { one } from '../../testbed/shared-clusters.ts';
import type { World } from './world.ts';

export const data = (pem: string) => Buffer.from(pem).toString('base64');

/** A kubeconfig for the context `one`. By default it is the administrator's. */
export const kubeconfig = (cluster: object = {}, user: object = { token: one.token }) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    contexts: [{ name: 'one', context: { cluster: 'one', user: 'one' } }],
    clusters: [
      {
        name: 'one',
        cluster: { server: one.server, 'certificate-authority-data': data(one.ca), ...cluster },
      },
    ],
    users: [{ name: 'one', user }],
  });

export const execApi = (version: string) => `client.authentication.k8s.io/${version}`;

/**
 * A credential plugin beside the world's kubeconfig. It notes what it is told, and answers in the version that it is
 * asked in. `status` is the body of an async function, which is given the number of the run.
 */
export async function writePlugin(w: World, status: string) {
  const log = join(w.directory, 'plugin.log');
  await writeFolder(w.directory, {
    'plugin.log': '',
    'plugin.mjs': `import fs from 'node:fs';
const info = JSON.parse(process.env.KUBERNETES_EXEC_INFO);
fs.appendFileSync('${log}', JSON.stringify({ info, args: process.argv.slice(2), own: process.env.OWN }) + '\\n');
const run = fs.readFileSync('${log}', 'utf8').trim().split('\\n').length;
const status = await (async (run) => { ${status} })(run);
console.log(JSON.stringify({ apiVersion: process.env.ANSWER_IN ?? info.apiVersion, kind: 'ExecCredential', status }));`,
  });
  return {
    exec: (more: object = {}) => ({
      apiVersion: execApi('v1'),
      interactiveMode: 'IfAvailable',
      command: process.execPath,
      args: [join(w.directory, 'plugin.mjs'), 'an argument'],
      ...more,
    }),
    runs: async () =>
      (await readFile(log, 'utf8'))
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
  };
}

export const giving = (status: object) => `return ${JSON.stringify(status)};`;
