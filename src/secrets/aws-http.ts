import { Readable } from 'node:stream';

import type { Environment } from '../environment.ts';
import { Http } from '../http/http.ts';
import { NoAnswer } from '../http/no-answer.ts';
import { awsClientSettings, type AwsClientSettings, type AwsService } from './aws-client.ts';

interface SdkRequest {
  readonly method: string;
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body?: string;
}

type SdkSettings = Omit<AwsClientSettings, 'requestHandler'> & {
  readonly requestHandler: Record<string, unknown>;
};

/** For the services that a laptop or a pod calls too. The SDK's own HTTP client would go past a proxy. */
export function sdkSettings(env: Environment, service: AwsService, region: string): SdkSettings {
  const { requestHandler: limits, ...settings } = awsClientSettings(env, service, region);
  const http = new Http(env, { connectMs: limits.connectionTimeout });
  const handle = async ({
    protocol,
    hostname,
    port,
    path,
    method,
    headers,
    body,
  }: SdkRequest): Promise<object> => {
    const url = new URL(`${protocol}//${hostname}:${port ?? ''}${path}`);
    const answer = await http
      .request(url, { method, headers, body, silenceMs: limits.socketTimeout })
      .catch((error: unknown) => {
        // This name is how the SDK knows what to try again.
        throw error instanceof NoAnswer && error.isTransient
          ? Object.assign(error, { name: 'TimeoutError' })
          : error;
      });
    return {
      response: { statusCode: answer.status, headers: answer.headers, body: Readable.from([answer.body]) },
    };
  };
  return { ...settings, requestHandler: { handle, destroy: () => http.close() } };
}
