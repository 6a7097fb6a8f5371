import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

import { afterAll, describe, expect, it } from 'vitest';

import { Kubeconfigs } from '../../src/kube/kubeconfig.ts';
import { ownCluster } from '../../src/kube/own-cluster.ts';

const root = mkdtempSync(join(tmpdir(), 'fermata-kubeconfig-'));
afterAll(() => rmSync(root, { recursive: true }));

function file(path: string, text: string) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), text);
  return join(root, path);
}

/** Each context has a cluster and a user of its own name. Nothing listens on the ports, and nothing asks. */
const kubeconfig = (ports: Record<string, number>, current?: string, user: object = { token: 'token' }) =>
  JSON.stringify({
    'current-context': current,
    contexts: Object.keys(ports).map((name) => ({ name, context: { cluster: name, user: name } })),
    clusters: Object.entries(ports).map(([name, port]) => ({ name, cluster: { server: at(port) } })),
    users: Object.keys(ports).map((name) => ({ name, user })),
  });
const at = (port: number) => `https://127.0.0.1:${port}`;
const listing = (...files: string[]) => ({ KUBECONFIG: files.join(delimiter) });

const single = file('single', kubeconfig({ prod: 1 }));
const several = file('several', kubeconfig({ prod: 2, dev: 3 }, 'dev'));

describe('merging kubeconfigs', () => {
  const alias = file('alias', 'contexts: [{name: alias, context: {cluster: dev, user: dev}}]');
  const home = dirname(dirname(file('home/.kube/config', kubeconfig({ prod: 4 }))));

  it.each<[string, Record<string, string>, string, number]>([
    ['two files define a name', listing(single, several), 'prod', 1],
    ['only the later file does', listing(single, several), 'dev', 3],
    ['a context and its cluster are in different files', listing(alias, several), 'alias', 3],
    [
      'the list has a gap, a missing file and an empty one',
      listing('', join(root, 'none'), file('empty', ''), several),
      'prod',
      2,
    ],
    ['KUBECONFIG is not set', { HOME: home }, 'prod', 4],
    ['KUBECONFIG is set', { HOME: home, ...listing(single) }, 'prod', 1],
  ])('%s', (_, env, context, port) => {
    expect(Kubeconfigs.fromEnvironment(env).context(context).cluster.server).toBe(at(port));
  });

  it('a misspelt context is refused, and the current one is not taken', () => {
    expect(() => Kubeconfigs.fromEnvironment(listing(several)).context('prodd')).toThrow(
      expect.objectContaining({ code: 'connection', hint: expect.stringContaining('prod') }),
    );
  });

  it('a broken file is refused, not skipped', () => {
    expect(() => Kubeconfigs.fromEnvironment(listing(file('broken', 'users: ['), single))).toThrow(
      'not readable',
    );
  });
});

describe('the context of a kubeconfig in a secret', () => {
  it.each([
    ["one has the cluster's name", kubeconfig({ admin: 1, prod: 2 }, 'admin'), 'prod'],
    ['one is current', kubeconfig({ viewer: 1, admin: 2 }, 'admin'), 'admin'],
    ['there is only one', kubeconfig({ admin: 1 }), 'admin'],
  ])('%s', (_, text, context) => {
    expect(Kubeconfigs.fromText(text, 'the secret').defaultContext('prod')).toBe(context);
  });
});

describe("an agent's own cluster", () => {
  const account = dirname(file('account/token', 'token'));
  const pod = { HOME: root, KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: '6' };

  it.each<[string, Record<string, string>, string, string | undefined, string]>([
    ['it runs in a pod', pod, 'edge', undefined, at(6)],
    ['its pod has IPv6', { ...pod, KUBERNETES_SERVICE_HOST: '::1' }, 'edge', undefined, 'https://[::1]:6'],
    ['its pod has a kubeconfig with one context', { ...pod, ...listing(single) }, 'edge', undefined, at(1)],
    ["one of several contexts has the cluster's name", listing(several), 'prod', undefined, at(2)],
    ['a context is given', listing(several), 'prod', 'dev', at(3)],
  ])('%s', (_, env, cluster, context, server) => {
    expect(ownCluster(env, cluster, context, account).cluster.server).toBe(server);
  });

  it.each<[string, Record<string, string>, string | undefined, string]>([
    ["none of several contexts has the cluster's name", { ...pod, ...listing(several) }, undefined, account],
    ['the given context does not exist', pod, 'other', account],
    ['its pod has no token', pod, undefined, root],
  ])('is refused when %s', (_, env, context, folder) => {
    expect(() => ownCluster(env, 'edge', context, folder)).toThrow('has no usable context');
  });

  it('names the flag that picks among several contexts', () => {
    expect(() => ownCluster(listing(several), 'edge', undefined, account)).toThrow(
      expect.objectContaining({ hint: expect.stringContaining('--context') }),
    );
  });
});

it.each([
  ['YAML', 'users:\n- user: {token: hunter2}', true],
  ['JSON', '{"users": [{"user": {"token": "hunter2"}}]}', true],
  ['base64', Buffer.from('token: hunter2\n'.repeat(30)).toString('base64'), true],
  ['a long list of files', Array(30).fill('a-cluster.yaml').join(':'), false],
])('a KUBECONFIG that holds %s is told from a path', (_, KUBECONFIG, isText) => {
  expect(() => Kubeconfigs.fromEnvironment({ KUBECONFIG }).context('one')).toThrow(
    isText ? "KUBECONFIG holds a file's text and not its path, so it has no usable" : 'a-cluster.yaml',
  );
});
