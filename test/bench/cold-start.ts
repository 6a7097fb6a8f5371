import { createHash, createHmac } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { listenOnLoopback } from '../testbed/loopback.ts';
import { createSandbox } from '../testbed/sandbox.ts';
import { pushPayload, ZERO_SHA } from '../testbed/webhook.ts';
import { inSeconds, Samples, timed, type Part } from './measure.ts';

const SECRET = 'bench';

/** A process that loads the webhook's bundle, reads its secret, enqueues a push and answers 202. AWS answers at once. */
export const coldStart: Part = async ({ dist, rounds }) => {
  const aws = createServer(async (request, response) => {
    const { Entries = [] } = (await json(request)) as any;
    const Successful = Entries.map(({ Id, MessageBody }: any) => ({
      Id,
      MessageId: Id,
      MD5OfMessageBody: createHash('md5').update(MessageBody).digest('hex'),
    }));
    response
      .writeHead(200, { 'content-type': 'application/x-amz-json-1.0' })
      .end(JSON.stringify({ SecretString: SECRET, Successful }));
  });
  const [{ port, close }, sandbox] = [await listenOnLoopback(aws), createSandbox()];
  const url = `http://127.0.0.1:${port}`;
  const env = {
    AWS_ENDPOINT_URL: url,
    AWS_REGION: 'eu-west-1',
    AWS_ACCESS_KEY_ID: 'bench',
    AWS_SECRET_ACCESS_KEY: 'bench',
    AWS_EC2_METADATA_DISABLED: 'true',
    FERMATA_REPO_URL: `${url}/acme/fleet.git`,
    FERMATA_QUEUE_URL: `${url}/1/jobs.fifo`,
    FERMATA_HUB_NAME: 'bench',
  };
  const body = JSON.stringify(
    pushPayload({
      repo: 'acme/fleet',
      cloneUrl: env.FERMATA_REPO_URL,
      ref: 'refs/heads/main',
      before: ZERO_SHA,
      after: 'a'.repeat(40),
    }),
  );
  const headers = {
    'x-github-event': 'push',
    'x-hub-signature-256': `sha256=${createHmac('sha256', SECRET).update(body).digest('hex')}`,
  };
  const event = {
    version: '2.0',
    rawPath: '/webhook',
    headers,
    body,
    isBase64Encoded: false,
    requestContext: { http: { method: 'POST' } },
  };
  const [invoke, bare] = [join(sandbox.directory, 'invoke.mjs'), join(sandbox.directory, 'bare.mjs')];
  await writeFile(bare, 'process.exit(0);');
  await writeFile(
    invoke,
    `import { handler } from ${JSON.stringify(join(dist, 'functions/webhook/index.mjs'))};
const { statusCode, body } = await handler(${JSON.stringify(event)}, { awsRequestId: 'bench', getRemainingTimeInMillis: () => 9000 });
process.exit(statusCode === 202 && body.includes('queued') ? 0 : 1);`,
  );

  const samples = new Samples();
  try {
    for (let n = 0; n < rounds * 5; n++) {
      samples.add('cold start', await timed(process.execPath, [invoke], { env }));
      samples.add('bare node', await timed(process.execPath, [bare], { env }));
    }
  } finally {
    await Promise.all([close(), sandbox.close()]);
  }
  const ratio = samples.seconds('cold start') / samples.seconds('bare node');
  const measured = `${ratio.toFixed(1)} times a bare node: ${inSeconds(samples.seconds('cold start'))}`;
  return [{ work: 'Webhook function, cold start to 202', measured, target: '4 or less', holds: ratio <= 4 }];
};
