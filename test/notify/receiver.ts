import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { listenOnLoopback } from '../testbed/loopback.ts';

export type Reply = number | 'hang' | 'drop' | { status: number; headers: Record<string, string> };

/** The part of its address that must appear in no log. */
export const HOOK_PATH = '/services/T0SECRET/B0SECRET';

/** Something that takes webhooks. It gives `replies` first, and then `otherwise`. */
export async function startReceiver() {
  const receiver = {
    replies: [] as Reply[],
    otherwise: 200 as Reply,
    /** Every body that arrived, and those that it took. */
    tried: [] as any[],
    taken: [] as any[],
    logins: [] as (string | undefined)[],
    /** The summaries of what it has taken since the last call. */
    news: () => receiver.taken.slice(seen, (seen = receiver.taken.length)).map(({ summary }) => summary),
  };
  let seen = 0;
  const server = createServer(async (incoming, outgoing) => {
    const body = JSON.parse(await text(incoming));
    const reply = receiver.replies.shift() ?? receiver.otherwise;
    receiver.tried.push(body);
    receiver.logins.push(incoming.headers.authorization);
    if (reply === 200) receiver.taken.push(body);
    if (reply === 'drop') incoming.socket.destroy();
    else if (reply !== 'hang') {
      const { status, headers = {} } = typeof reply === 'number' ? { status: reply } : reply;
      outgoing.writeHead(status, headers).end(`about ${incoming.url}`);
    }
  });
  const { port, close } = await listenOnLoopback(server);
  onTestFinished(close);
  return Object.assign(receiver, { url: `http://127.0.0.1:${port}${HOOK_PATH}`, port, close });
}
