import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Http } from '../../src/http/http.ts';
import { BODIES } from '../../src/notify/bodies.ts';
import { noticeSchema, type Notice } from '../../src/notify/notice.ts';
import { send } from '../../src/notify/send.ts';
import { folderSecrets } from '../../src/secrets/folder-secrets.ts';
import { HOOK_PATH, startReceiver } from './receiver.ts';

const documented = /```json\n([^`]*)```/.exec(readFileSync('docs/notifications.md', 'utf8'))?.[1] ?? '';
const NOTICE: Notice = JSON.parse(documented);

const HOSTILE =
  '<!channel> <@U123> <#C1> <!subteam^S1> <https://evil.example|bank> @here <at>Everyone</at> [bank](https://evil.example) ' +
  'www.evil.example evil.example/login *bold* {{DATE(2020-01-01T00:00:00Z)}} <img src=x> &lt;!here&gt; \u202e\u001b[2J';

function everywhere(text: string, causes: number): Notice {
  const cause = {
    type: 'release',
    id: text,
    state: text,
    reason: text,
    next: text,
    commitSubject: text,
    commit: 'a'.repeat(40),
    clusters: [text, text],
    clusterCount: 2,
  } as const;
  return { ...NOTICE, fleet: text, summary: text, causes: Array(causes).fill(cause), causeCount: causes };
}

function objectsIn(value: any): any[] {
  if (typeof value !== 'object') return [];
  return [value, ...Object.values(value).flatMap(objectsIn)];
}
const textsIn = (body: object) => objectsIn(body).filter(({ text }) => typeof text === 'string');

test('the documented body has every field, and no other', () => {
  expect(noticeSchema.parse(NOTICE)).toEqual(NOTICE);
  expect(Object.keys(NOTICE.causes[0]).sort()).toEqual(
    Object.keys(noticeSchema.shape.causes.unwrap().element.shape).sort(),
  );
});

test.each(['slack', 'teams'] as const)(
  '%s is told what failed, where, why, by which commit, and what to run',
  (type) => {
    const texts = textsIn(BODIES[type](NOTICE)).map(({ text }) => text.replace('🔴 ', ''));
    expect([...new Set(texts)]).toEqual([
      'acme: shop/api failed on 2 clusters',
      'On prod-eu: Deployment/shop/api is not ready: ImagePullBackOff. Tried once; the next pass tries again',
      'Clusters: prod-eu, prod-us',
      'Commit: 3f9c2ab Upgrade the API',
      'Next: fermata apply --cluster prod-eu',
    ]);
  },
);

test.each([
  ['slack', 'plain_text', /[<>]|&(?!amp;|lt;|gt;)/],
  ['teams', 'TextRun', /<[\w/!]/],
] as const)(
  'in %s, all text is in %s, and has nothing that could be a mention, a link or a tag',
  (type, plain, markup) => {
    const body = BODIES[type](everywhere(HOSTILE, 2));
    const texts = textsIn(body);
    expect(texts.length).toBeGreaterThan(8);
    for (const holder of texts) {
      expect(holder).toMatchObject(
        holder === body ? { mrkdwn: false, unfurl_links: false } : { type: plain },
      );
      expect(holder.text).toContain('evil.example');
      expect(holder.text).not.toMatch(markup);
      expect(holder.text).not.toMatch(/@\w|:\/\/|www\.|\.example\/|\]\(|\{\{|\p{Cc}|\u202e/u);
    }
  },
);

test.each(['&', '語', '"', '@'])(
  "a message of any length, made of %s, fits Slack's and Teams' limits",
  (character) => {
    const notice = { ...everywhere(character.repeat(5000), 20), awaited: 3 };
    const slack: any = BODIES.slack(notice);
    expect(slack.blocks.length).toBeLessThanOrEqual(50);
    for (const { text } of textsIn(slack)) expect(text.length).toBeLessThanOrEqual(3000);
    expect(Buffer.byteLength(JSON.stringify(BODIES.teams(notice)))).toBeLessThan(28_000);
  },
);

const sendTo = (address: string | undefined) =>
  send(NOTICE, { type: 'webhook', secret: 'ops-channel' } as any, {
    http: new Http({}),
    secrets: folderSecrets({ FERMATA_SECRET_OPS_CHANNEL: address }),
    signal: new AbortController().signal,
  });

test('an address may be saved with a mark and a line end, and may have a login', async () => {
  const receiver = await startReceiver();
  expect(await sendTo(`\ufeff${receiver.url}\r\n`)).toBeUndefined();
  expect(await sendTo(receiver.url.replace('//', '//me:p%40ss@'))).toBeUndefined();
  expect(receiver.logins).toEqual([undefined, `Basic ${btoa('me:p@ss')}`]);
});

test('no failure repeats the address', async () => {
  const [closed, plain] = await Promise.all([startReceiver(), startReceiver()]);
  await closed.close();
  const addresses = [
    closed.url,
    plain.url.replace('http', 'https'),
    `"${plain.url}"`,
    `hooks.example${HOOK_PATH}`,
    undefined,
  ];
  const reasons = await Promise.all(addresses.map(async (address) => (await sendTo(address))?.reason));
  expect(reasons).toEqual([
    'it cannot be reached',
    'it cannot be reached',
    ...Array(2).fill(
      'the secret ops-channel does not hold an address. Put only the URL in it, beginning with https://, as UTF-8 and with no quotes.',
    ),
    expect.stringContaining('or put this one in FERMATA_SECRET_OPS_CHANNEL'),
  ]);
});
