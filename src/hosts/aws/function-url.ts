import type { LambdaFunctionURLResult } from 'aws-lambda';
import * as z from 'zod';

import { explain } from '../../errors.ts';
import { deliveryOf } from '../../forges/events.ts';
import { reply, type HttpRequest, type HttpResponse } from '../../hub/http.ts';
import type { Call } from './lambda.ts';

export type UrlResult = Exclude<LambdaFunctionURLResult, string>;

const urlEvent = z.object({
  rawPath: z.string(),
  headers: z.record(z.string(), z.string()),
  /** A function URL keeps cookies apart from the headers, both ways. */
  cookies: z.array(z.string()).optional(),
  requestContext: z.object({ http: z.object({ method: z.string() }) }),
  body: z.string().default(''),
  isBase64Encoded: z.boolean().default(false),
});

/** Answers one request to a function URL. A caller never sees an error's text. */
export async function answerUrl(
  event: unknown,
  { log, measure }: Call,
  handle: (request: HttpRequest) => Promise<HttpResponse>,
): Promise<UrlResult> {
  const { rawPath, headers, cookies, requestContext, body, isBase64Encoded } = urlEvent.parse(event);
  const response = await handle({
    method: requestContext.http.method,
    path: rawPath,
    headers: {
      ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
      cookie: cookies?.join('; '),
    },
    body: Buffer.from(body, isBase64Encoded ? 'base64' : 'utf8'),
  }).catch((error: unknown) => {
    log.error({ delivery: deliveryOf(headers) }, `a request failed: ${explain(error)}`);
    measure({ Failures: 1 });
    return reply(500, "the hub's log says what went wrong");
  });
  const { 'set-cookie': cookie, ...others } = response.headers;
  const isText = typeof response.body === 'string';
  return {
    statusCode: response.status,
    headers: others,
    ...(cookie !== undefined && { cookies: [cookie] }),
    body: isText ? response.body : Buffer.from(response.body).toString('base64'),
    isBase64Encoded: !isText,
  };
}
