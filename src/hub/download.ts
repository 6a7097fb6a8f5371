import { LARGEST_RESPONSE } from '../agent/protocol.ts';
import { sha256 } from '../json.ts';
import { reply, type HttpRequest, type HttpResponse } from './http.ts';

/** The ETag is the SHA-256 of the whole body, by which the client checks what it has put together. */
export function download({ headers }: HttpRequest, body: Uint8Array, type: string): HttpResponse {
  const common = {
    etag: `"${sha256(body)}"`,
    'content-type': type,
    'cache-control': 'private, no-cache, no-transform',
  };
  if (headers['if-none-match']?.includes(common.etag)) return { status: 304, headers: common, body: '' };
  const start = Number(/^bytes=(\d+)-/.exec(headers.range ?? '')?.[1] ?? 0);
  if (start >= body.length) return reply(416, 'the range starts past the end');
  const part = body.subarray(start, start + LARGEST_RESPONSE);
  if (part.length === body.length) return { status: 200, headers: common, body };
  return {
    status: 206,
    headers: { ...common, 'content-range': `bytes ${start}-${start + part.length - 1}/${body.length}` },
    body: part,
  };
}
