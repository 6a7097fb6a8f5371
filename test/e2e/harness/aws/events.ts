import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import type { Message } from '@aws-sdk/client-sqs';
import type { LambdaFunctionURLEvent, SQSEvent, SQSRecordAttributes } from 'aws-lambda';
import { ACCOUNT, REGION } from '../../../hosts/moto.ts';
import { listenOnLoopback } from '../../../testbed/loopback.ts';

const LARGEST_PAYLOAD = 6 * 1024 * 1024;

export function sqsEvent(message: Message, queueArn: string): SQSEvent {
  const record = {
    messageId: message.MessageId,
    receiptHandle: message.ReceiptHandle,
    body: message.Body,
    attributes: message.Attributes as SQSRecordAttributes,
    messageAttributes: {},
    md5OfBody: message.MD5OfBody,
    eventSource: 'aws:sqs',
    eventSourceARN: queueArn,
    awsRegion: REGION,
  };
  return { Records: [record] };
}

/** What EventBridge Scheduler sends to a target that has no input of its own. */
export const scheduledEvent = () => ({
  version: '0',
  id: randomUUID(),
  'detail-type': 'Scheduled Event',
  source: 'aws.scheduler',
  account: ACCOUNT,
  time: new Date().toISOString(),
  region: REGION,
  resources: [`arn:aws:scheduler:${REGION}:${ACCOUNT}:schedule/default/sweep`],
  detail: '{}',
});

/** A function URL on loopback. As on AWS, a body that is not JSON arrives in base64, and a response is bounded. */
export async function startFunctionUrl(invoke: (event: LambdaFunctionURLEvent) => Promise<any>) {
  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming);
    const [rawPath, rawQueryString = ''] = (incoming.url ?? '/').split('?');
    const { cookie, ...headers } = incoming.headers as Record<string, string>;
    const isBase64Encoded = body.length > 0 && headers['content-type'] !== 'application/json';
    const http = {
      method: incoming.method,
      path: rawPath,
      protocol: 'HTTP/1.1',
      sourceIp: '127.0.0.1',
      userAgent: headers['user-agent'],
    };
    const result = await invoke({
      version: '2.0',
      routeKey: '$default',
      rawPath,
      rawQueryString,
      headers,
      cookies: cookie?.split('; '),
      isBase64Encoded,
      body: body.length > 0 ? body.toString(isBase64Encoded ? 'base64' : 'utf8') : undefined,
      requestContext: {
        accountId: 'anonymous',
        apiId: 'url',
        domainName: headers.host,
        domainPrefix: 'url',
        http,
        requestId: randomUUID(),
        routeKey: '$default',
        stage: '$default',
        time: new Date().toUTCString(),
        timeEpoch: Date.now(),
      },
    }).catch(() => undefined);
    if (!result || JSON.stringify(result).length > LARGEST_PAYLOAD) return void outgoing.writeHead(502).end();
    outgoing
      .writeHead(result.statusCode, { ...result.headers, 'set-cookie': result.cookies ?? [] })
      .end(Buffer.from(result.body, result.isBase64Encoded ? 'base64' : 'utf8'));
  });
  server.keepAliveTimeout = 0;
  const { port, close } = await listenOnLoopback(server);
  return { url: `http://127.0.0.1:${port}/`, close };
}
