import { createServer, type IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listenOnLoopback } from '../testbed/loopback.ts';
import { ACCOUNT, REGION } from './moto.ts';

/** One request to AWS, in the terms of IAM. */
export interface AwsCall {
  /** The access key that signed it. */
  caller: string;
  action: string;
  resource: string;
  /** Its JSON or form. */
  input: any;
  /** moto's answer, once there is one. */
  output?: string;
}

export interface AwsAnswer {
  status: number;
  body: string | object;
}
export type AwsInterceptor = (call: AwsCall) => AwsAnswer | undefined | Promise<AwsAnswer | undefined>;
export type Gateway = Awaited<ReturnType<typeof startGateway>>;

/** An error in the protocol of the service that `call` is for. */
export function awsError({ action }: AwsCall, status: number, code: string): AwsAnswer {
  const error = `<Error><Code>${code}</Code><Message>intercepted</Message></Error>`;
  if (action.startsWith('s3:')) return { status, body: error };
  if (action.startsWith('sts:')) return { status, body: `<ErrorResponse>${error}</ErrorResponse>` };
  return { status, body: { __type: code, message: 'intercepted' } };
}

/** Stands before moto. It records each call, and lets a test answer in moto's place. */
export async function startGateway(moto: string) {
  const calls: AwsCall[] = [];
  const interceptors = new Set<AwsInterceptor>();

  async function answer(incoming: IncomingMessage): Promise<Response> {
    const body = await buffer(incoming);
    const call = describe(incoming, body.toString());
    calls.push(call);
    for (const interceptor of [...interceptors]) {
      const own = await interceptor(call);
      if (own)
        return typeof own.body === 'string' ? new Response(own.body, own) : Response.json(own.body, own);
    }
    const {
      expect,
      connection,
      'content-length': length,
      ...headers
    } = incoming.headers as Record<string, string>;
    const { method, url } = incoming;
    const response = await fetch(moto + url, { method, headers, body: body.length > 0 ? body : undefined });
    if (!call.action.startsWith('s3:')) call.output = await response.clone().text();
    return response;
  }

  const server = createServer((incoming, outgoing) => {
    answer(incoming)
      .then(async (response) => {
        const headers = [...response.headers].filter(([name]) => !['connection', 'date'].includes(name));
        const body = Buffer.from(await response.arrayBuffer());
        outgoing.writeHead(response.status, Object.fromEntries(headers)).end(body);
      })
      .catch(() => outgoing.destroy());
  });
  server.keepAliveTimeout = 0;
  const { port, close } = await listenOnLoopback(server);
  return {
    url: `http://127.0.0.1:${port}`,
    calls,
    close,
    /** Gives a function that removes the interceptor. */
    intercept(interceptor: AwsInterceptor) {
      interceptors.add(interceptor);
      return () => void interceptors.delete(interceptor);
    },
  };
}

export const arnOf = (service: string, resource: string, region = REGION) =>
  `arn:aws:${service}:${region}:${ACCOUNT}:${resource}`;
/** Secrets Manager adds six characters to a name. */
export const secretArn = (name: string) => arnOf('secretsmanager', `secret:${name}-AbCdEf`);

function describe({ method, url = '', headers }: IncomingMessage, body: string): AwsCall {
  const [, caller, region, service] =
    /Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)/.exec(headers.authorization ?? '') ?? [];
  const path = decodeURIComponent(url.split('?')[0]).replace(/^\/|\/$/g, '');
  const call = (operation: string, resource: string, input?: object) => ({
    caller,
    action: `${service}:${operation}`,
    resource,
    input,
  });

  if (service === 's3') {
    const verb = { GET: 'Get', PUT: 'Put', DELETE: 'Delete' }[method ?? ''];
    return call(path.includes('/') ? `${verb}Object` : 'ListBucket', `arn:aws:s3:::${path}`);
  }
  if (service === 'eks')
    return call('DescribeCluster', arnOf('eks', path.replace('clusters', 'cluster'), region));
  if (service === 'sts') {
    const input = Object.fromEntries(new URLSearchParams(body));
    return call(input.Action, input.RoleArn, input);
  }
  const input = JSON.parse(body);
  const operation = String(headers['x-amz-target']).replace(/^.*\.|Batch$/g, '');
  if (service === 'sqs') return call(operation, arnOf('sqs', input.QueueUrl.split('/').at(-1)), input);
  return call(
    operation,
    service === 'secretsmanager' ? secretArn(input.SecretId) : (input.KeyId ?? '*'),
    input,
  );
}
