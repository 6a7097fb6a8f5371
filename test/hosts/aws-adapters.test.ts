import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { S3Store } from '../../src/hosts/aws/s3-store.ts';
import { SecretsManager } from '../../src/hosts/aws/secrets-manager.ts';
import { groupId, SqsQueue } from '../../src/hosts/aws/sqs-queue.ts';
import { usingEks } from '../../src/kube/eks.ts';
import { EcrLogins } from '../../src/secrets/ecr-login.ts';
import { createAccount, passJob } from './account.ts';
import { awsError, type Gateway } from './gateway.ts';
import { ACCOUNT, startMoto, type Moto } from './moto.ts';

let moto: Moto;
beforeAll(async () => void (moto = await startMoto()), 120_000);
afterAll(() => moto.close());
afterEach(() => void vi.useRealTimers());

const later = (minutes: number) => vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + minutes * 60_000 });
const callsTo = (gateway: Gateway, action: string) => gateway.calls.filter((call) => call.action === action);

describe('S3', () => {
  test('after a 409 the write is asked again, so that false always means that the key is there', async () => {
    const { env, gateway } = await createAccount(moto);
    gateway.intercept((call) =>
      gateway.calls.length < 3 ? awsError(call, 409, 'ConditionalRequestConflict') : undefined,
    );
    const store = new S3Store(env);

    expect(await store.put('bundles/a', Buffer.from('a'), null)).toBe(true);
    expect(await store.get('bundles/a')).toBeDefined();
  });

  test.each([
    [404, 'NoSuchBucket'],
    [403, 'AccessDenied'],
  ])('a %i %s is neither a missing key, a lost race nor an empty list', async (status, code) => {
    const { env, gateway } = await createAccount(moto);
    gateway.intercept((call) => awsError(call, status, code));
    const store = new S3Store(env);

    await expect(store.get('key')).rejects.toThrow(`cannot read key from the bucket: ${code}`);
    await expect(store.put('key', Buffer.from(''), '"1"')).rejects.toThrow(code);
    await expect(store.list('a/')).rejects.toThrow(code);
  });

  test('a list goes on past its first page', async () => {
    const { env, gateway } = await createAccount(moto);
    const page = (key: string, more = '') =>
      `<ListBucketResult><Contents><Key>${key}</Key><LastModified>2026-01-01T00:00:00Z</LastModified></Contents>${more}</ListBucketResult>`;
    const pages = [page('a/1', '<NextContinuationToken>next</NextContinuationToken>'), page('a/2')];
    gateway.intercept(() => ({ status: 200, body: pages.shift() }));

    expect((await new S3Store(env).list('a/')).map(({ key }) => key)).toEqual(['a/1', 'a/2']);
  });
});

describe('SQS', () => {
  test.each(['plan/a b', 'plan/é', 'x'.repeat(129)])(
    'the group %s gets an id that fits, and is its own',
    (group) => {
      expect(groupId(group)).toMatch(/^[!-~]{1,128}$/);
      expect(groupId(group)).not.toBe(groupId(`${group}x`));
    },
  );

  test('entries that a batch refused are sent again under the same id, and reported if they never go', async () => {
    const { env, gateway } = await createAccount(moto);
    const refusal = {
      status: 200,
      body: { Successful: [], Failed: [{ Id: '1', Code: 'InternalError', SenderFault: false }] },
    };
    gateway.intercept(() => (gateway.calls.length === 2 ? undefined : refusal));
    const send = () => new SqsQueue(env).send([passJob('one'), passJob('two')]);

    await send();
    const [first, second] = gateway.calls.map(({ input }) => input.Entries);
    expect(second).toEqual([first[1]]);
    await expect(send()).rejects.toThrow('cannot enqueue a job: InternalError');
  });
});

describe("the hub's own secrets", () => {
  test('are kept for a minute, and then a rotation or a deletion takes effect', async () => {
    const { env, putSecret, secrets: api, name } = await createAccount(moto);
    const secrets = new SecretsManager(env);
    await putSecret('webhook', 'old\n');
    expect(await secrets.required('webhook')).toBe('old');
    await putSecret('webhook', 'new');
    expect(await secrets.required('webhook')).toBe('old');
    later(1);
    expect(await secrets.required('webhook')).toBe('new');
    await api.deleteSecret({ SecretId: `${name}/webhook` });
    later(1);
    expect(await secrets.optional('webhook')).toBeUndefined();
  });

  test('are not taken for absent when they cannot be read, and a blank one signs nothing', async () => {
    const { env, gateway, putSecret } = await createAccount(moto);
    await putSecret('webhook', ' \n');
    await expect(new SecretsManager(env).required('webhook')).rejects.toMatchObject({ code: 'secret' });
    gateway.intercept((call) => awsError(call, 400, 'AccessDeniedException'));
    await expect(new SecretsManager(env).optional('worker/github-token')).rejects.toThrow(
      'AccessDeniedException',
    );
  });
});

describe('ECR', () => {
  test("one login serves a region's registries, until its last hour", async () => {
    const { env, gateway } = await createAccount(moto);
    const grant = () => ({
      authorizationToken: btoa('AWS:pass:word'),
      expiresAt: Date.now() / 1000 + 12 * 3600,
    });
    gateway.intercept(() => ({ status: 200, body: { authorizationData: [grant()] } }));
    const logins = new EcrLogins(env);
    const host = `${ACCOUNT}.dkr.ecr.us-east-2.amazonaws.com`;

    expect(await logins.loginTo(host)).toEqual({ username: 'AWS', password: 'pass:word' });
    later(10 * 60);
    await logins.loginTo('210987654321.dkr-ecr.us-east-2.on.aws');
    expect(gateway.calls).toHaveLength(1);
    later(61);
    await logins.loginTo(host);
    expect(gateway.calls).toHaveLength(2);
  });

  test("reads moto's login, and gives it to no other host", async () => {
    const logins = new EcrLogins((await createAccount(moto)).env);
    const host = `${ACCOUNT}.dkr.ecr.eu-west-1.amazonaws.com`;

    expect((await logins.loginTo(host)).username).toBe('AWS');
    for (const other of ['registry.example.com', `${host}.example.com`, 'public.ecr.aws'])
      await expect(logins.loginTo(other)).rejects.toThrow('is not a private registry of Amazon ECR');
  });
});

describe('EKS', () => {
  test("a long pass gets new tokens, from a new session before the role's last one ends", async () => {
    const { env, gateway } = await createAccount(moto);
    const cluster = { endpoint: 'https://127.0.0.1:1', certificateAuthority: { data: btoa('authority') } };
    gateway.intercept(({ action }) =>
      action === 'eks:DescribeCluster' ? { status: 200, body: { cluster } } : undefined,
    );
    const eks = { name: 'prod', region: 'cn-north-1', roleArn: `arn:aws:iam::${ACCOUNT}:role/prod` };

    await usingEks(eks, env, async (endpoint) => {
      const signed = async () => {
        const { token = '' } = (await endpoint.access()).user;
        return new URL(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());
      };
      const first = await signed();
      later(20);
      const second = await signed();
      expect(first.host).toBe('sts.cn-north-1.amazonaws.com.cn');
      expect(second.searchParams.get('X-Amz-Date')).not.toBe(first.searchParams.get('X-Amz-Date'));
      expect(callsTo(gateway, 'sts:AssumeRole')).toHaveLength(1);
      later(36);
      expect((await signed()).searchParams.get('X-Amz-Credential')).not.toBe(
        first.searchParams.get('X-Amz-Credential'),
      );
      expect(callsTo(gateway, 'sts:AssumeRole')).toHaveLength(2);
    });
  });
});
