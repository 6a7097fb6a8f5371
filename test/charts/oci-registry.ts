import { request as forward } from 'node:http';
import { join } from 'node:path';
import { sha256 } from '../../src/json.ts';
import { createSandbox } from '../testbed/sandbox.ts';
import { withFreePort } from '../testbed/loopback.ts';
import { ensureTools } from '../testbed/tools.ts';
import type { ChartHost, ChartHostOptions } from './chart-repository.ts';
import { helm, withPackage, writeFolder } from './charts.ts';
import { basic, htpasswd } from './credentials.ts';
import { startWebServer } from './web-server.ts';

const [MANIFEST, INDEX] = ['manifest', 'index'].map((kind) => `application/vnd.oci.image.${kind}.v1+json`);

export interface OciRegistry extends ChartHost {
  /** Makes a tag point to an index that lists a container image, and then the chart that had the tag. */
  wrapInIndex(name: string, tag: string): Promise<void>;
}

/**
 * The real docker-registry on loopback. Its `url` is a chart's `repo`. As in most deployments it stands
 * behind a proxy that ends TLS. That records the `requests`, which leave out those of `publish`.
 */
export async function startOciRegistry({ auth, tls }: ChartHostOptions = {}): Promise<OciRegistry> {
  const tools = await ensureTools(['docker-registry']);
  const sandbox = createSandbox();
  const path = (name: string) => join(sandbox.directory, name);
  if (auth) await writeFolder(sandbox.directory, { htpasswd: await htpasswd(auth) });

  const port = await withFreePort(async (port) => {
    const config = {
      version: 0.1,
      storage: { filesystem: { rootdirectory: path('data') } },
      http: { addr: `127.0.0.1:${port}`, relativeurls: true },
      auth: auth && { htpasswd: { realm: 'test', path: path('htpasswd') } },
    };
    await writeFolder(sandbox.directory, { 'config.yaml': JSON.stringify(config) });
    await sandbox.start({
      name: 'docker-registry',
      program: tools['docker-registry'],
      args: ['serve', path('config.yaml')],
      ready: (output) => output.includes('listening on'),
    });
    return port;
  });

  const server = await startWebServer((request, response) => {
    const { method, url: path, headers } = request;
    const upstream = forward({ host: '127.0.0.1', port, method, path, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    request.pipe(upstream.on('error', () => response.destroy()));
  }, tls);
  const login = auth ? ['--username', auth.username, '--password', auth.password] : [];
  return {
    ...server,
    url: `oci://127.0.0.1:${server.port}/charts`,
    async publish(chartFolder) {
      const target = `oci://127.0.0.1:${port}/charts`;
      await withPackage(chartFolder, (archive) => helm('push', archive, target, '--plain-http', ...login));
    },
    async wrapInIndex(name, tag) {
      const send = async (path: string, method = 'GET', body?: string, type = MANIFEST) => {
        const headers = {
          accept: MANIFEST,
          'content-type': type,
          ...(auth && { authorization: basic(auth) }),
        };
        const response = await fetch(new URL(path, `http://127.0.0.1:${port}/v2/charts/${name}/`), {
          method,
          headers,
          body,
        });
        if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
        return response;
      };
      const describe = (mediaType: string, text: string) => ({
        mediaType,
        digest: `sha256:${sha256(text)}`,
        size: Buffer.byteLength(text),
      });
      const upload = async (mediaType: string, text: string) => {
        const { headers } = await send('blobs/uploads/', 'POST');
        await send(
          `${headers.get('location')}&digest=sha256:${sha256(text)}`,
          'PUT',
          text,
          'application/octet-stream',
        );
        return describe(mediaType, text);
      };
      const image = JSON.stringify({
        schemaVersion: 2,
        mediaType: MANIFEST,
        config: await upload('application/vnd.oci.image.config.v1+json', '{}'),
        layers: [await upload('application/vnd.oci.image.layer.v1.tar', 'a layer')],
      });
      await send(`manifests/sha256:${sha256(image)}`, 'PUT', image);
      const manifests = [
        { ...describe(MANIFEST, image), platform: { os: 'linux', architecture: 'amd64' } },
        describe(MANIFEST, await (await send(`manifests/${tag}`)).text()),
      ];
      await send(
        `manifests/${tag}`,
        'PUT',
        JSON.stringify({ schemaVersion: 2, mediaType: INDEX, manifests }),
        INDEX,
      );
    },
    close: () => server.close().then(sandbox.close),
  };
}
