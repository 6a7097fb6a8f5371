import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { Logins } from '../../src/charts/remote/access.ts';
import { registryFor } from '../../src/fleet/addresses.ts';
import { parseLogin } from '../../src/charts/remote/login.ts';

it.each([
  ['oci://a.test/team/app', 'oci://a.test/team/'],
  ['oci://A.test/team', 'oci://a.test/team/'],
  ['oci://a.test/team-two/app', 'oci://a.test'],
  ['oci://a.test/team/../app', 'oci://a.test'],
  ['oci://a.test.other.test/team', undefined],
  ['oci://a.test:5000/team', undefined],
  ['https://b.test:443/charts', 'https://b.test'],
  ['http://b.test/charts', undefined],
])('the registries entry for %s is %s', (address, expected) => {
  const registries = ['oci://a.test', 'oci://a.test/team/', 'https://b.test'].map((url) => ({ url }));
  expect(registryFor(address, registries)?.url).toBe(expected);
});

it("knows where Docker Hub's API is", async () => {
  const { origin } = await new Logins({}).accessTo('oci://docker.io/team/app', []);
  expect(origin).toBe('https://registry-1.docker.io');
});

describe('a login secret', () => {
  const dockerConfig = (auths) => JSON.stringify({ auths, credsStore: 'desktop' }, null, '\t');

  it.each([
    ['JSON', '{"username":"me","password":"01:2","token":null}'],
    ['YAML', 'username: me\npassword: 01:2\nca:\n'],
    ['one line', 'me:01:2\r\n'],
    [
      'a Docker config',
      dockerConfig({ 'a.test': {}, 'https://index.docker.io/v1/': { auth: btoa('me:01:2') } }),
    ],
    ['a Docker config with fields', dockerConfig({ 'docker.io': { username: 'me', password: '01:2' } })],
  ])('may be %s', (_case, secret) => {
    expect(parseLogin(secret, 'login', 'docker.io')).toEqual({ username: 'me', password: '01:2' });
  });

  it('keeps the text of a password that looks like a number', () => {
    expect(parseLogin('password: 0123', 'login', 'a.test')).toEqual({ password: '0123' });
  });

  it.each([
    ['canary', 'neither'],
    ['{"password": "canary', 'neither'],
    ['password: *canary', 'neither'],
    ['password: !canary', 'neither'],
    ['canary: x', 'an unknown field'],
    ['password: [canary]', 'its password is malformed'],
    ['token: "canary\\nx"', 'its token is malformed'],
    ['ca: canary', 'its ca is malformed'],
    ['{cert: "-----BEGIN canary", key: "-----BEGIN canary"}', 'not a pair'],
    [dockerConfig({ 'b.test': { password: 'canary' } }), 'no login for a.test'],
  ])('is not quoted when it is %j', async (secret, reason) => {
    const error = await (async () => parseLogin(secret, 'login', 'a.test'))().catch((error) => error);
    expect(error.message).toMatch(reason);
    expect(inspect(error)).not.toMatch('canary');
  });
});
