import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

import { expect, it, onTestFinished } from 'vitest';

import type { Host } from '../../src/cli/console.ts';
import { HubReader } from '../../src/cli/hub-reader.ts';
import { sha256 } from '../../src/json.ts';

const STATUS = JSON.parse(readFileSync(new URL('fixtures/hub-status.v1.json', import.meta.url), 'utf8'));

async function read(status: object) {
  const body = JSON.stringify(status);
  const hub = createServer((_, response) => response.setHeader('etag', `"${sha256(body)}"`).end(body));
  onTestFinished(() => void hub.close());
  await once(hub.listen(0, '127.0.0.1'), 'listening');
  const host: Partial<Host> = {
    env: { FERMATA_STATUS_TOKEN: 'token' },
    signal: new AbortController().signal,
  };
  return new HubReader(`http://127.0.0.1:${(hub.address() as AddressInfo).port}`, host as Host).status();
}

it("a hub's status opens with every field", async () => {
  expect(await read(STATUS)).toMatchObject(STATUS);
});

it.each([
  ['a later Fermata wrote it', { ...STATUS, version: 2 }, 'Upgrade Fermata.'],
  ['it is damaged', { version: 1 }, 'Check that --hub names a Fermata hub.'],
])("a hub's status is refused if %s", async (_, status, hint) => {
  await expect(read(status)).rejects.toMatchObject({ hint });
});
