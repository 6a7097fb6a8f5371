import { createHash, randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { chartFiles, writeFolder } from '../charts/charts.ts';
import { startOciRegistry } from '../charts/oci-registry.ts';
import { startFakeGitHub, TOKEN } from '../forges/github/fake-github.ts';
import { arnOf, awsError, startGateway, type Gateway } from '../hosts/gateway.ts';
import { ACCOUNT, awsVariables, REGION, startMoto, type Moto } from '../hosts/moto.ts';
import { FUNCTIONS, type FunctionName } from '../infra/template.ts';
import { one, two } from '../testbed/shared-clusters.ts';
import { createAwsWorld } from './harness/aws/aws-world.ts';
import { startEks } from './harness/aws/eks.ts';
import { covers } from './harness/aws/provision.ts';
import { configMap } from './harness/objects.ts';
import { AGENT_TOKEN, createWorld, MODES } from './harness/world.ts';

let moto: Moto;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto.close());

const ROLE = `arn:aws:iam::${ACCOUNT}:role/fermata-prod`;

/** A real registry that takes only the login that ECR hands out, with the chart `app` in it. */
async function startEcr(gateway: Gateway, directory: string) {
  const auth = { username: 'AWS', password: 'an-ecr-password' };
  const registry = await startOciRegistry({ auth });
  onTestFinished(registry.close);
  await registry.publish(await writeFolder(join(directory, 'app'), chartFiles('app')));
  const grant = {
    authorizationToken: btoa(`AWS:${auth.password}`),
    expiresAt: Date.now() / 1000 + 12 * 3600,
    proxyEndpoint: `https://127.0.0.1:${registry.port}`,
  };
  gateway.intercept(({ action }) =>
    action === 'ecr:GetAuthorizationToken'
      ? { status: 200, body: { authorizationData: [grant] } }
      : undefined,
  );
  return {
    fleet: { registries: [{ url: registry.url, ecr: true, plainHttp: true }] },
    chart: { repo: registry.url, name: 'app', version: '1.0.0' },
  };
}

async function createWorldWithAws(mode: (typeof MODES)[number]) {
  const [w, gateway] = await Promise.all([createWorld(mode), startGateway(moto.url)]);
  onTestFinished(gateway.close);
  Object.assign(w.env, awsVariables(gateway.url));
  return { w, gateway };
}

test('the command and serve reach an EKS cluster with their own credentials, or with a role', async () => {
  const { w, gateway } = await createWorldWithAws('push');
  const [eks, { fleet, chart }] = await Promise.all([
    startEks(one, 'prod', gateway),
    startEcr(gateway, w.directory),
  ]);
  const state = (names: string[], more: object = {}) => ({
    fleet,
    cluster: { connection: { eks: { name: 'prod', region: 'us-east-2', ...more } } },
    releases: names.map((name) => w.release(name, [configMap(name)], name === 'app' ? { chart } : {})),
  });
  const seen = () =>
    new Set(
      eks.accepted
        .splice(0)
        .map(
          ({ signer, client, host }) => `${signer.slice(0, 4)} ${client.slice(0, 4).toLowerCase()} ${host}`,
        ),
    );
  const through = (signer: string) =>
    new Set(['ferm', 'helm'].map((client) => `${signer} ${client} sts.us-east-2.amazonaws.com`));

  const result = await w.converge(state(['app']));
  expect(await w.revisions('app')).toEqual(['deployed']);
  expect(seen()).toEqual(through('test'));
  expect(result.output).not.toMatch(/k8s-aws-v1|an-ecr-password/);

  await w.commit(state(['app', 'web'], { roleArn: ROLE }));
  await w.serve();
  expect(await w.revisions('web')).toEqual(['deployed']);
  expect(seen()).toEqual(through('ASIA'));
  expect(gateway.calls.filter(({ action }) => action === 'sts:AssumeRole')).toHaveLength(1);

  gateway.intercept((call) =>
    call.action === 'sts:AssumeRole' ? awsError(call, 403, 'AccessDenied') : undefined,
  );
  expect(await w.apply()).toMatchObject({
    code: 1,
    reason: expect.stringContaining(`cannot assume ${ROLE}: AccessDenied`),
  });
  expect((await w.apply(state([], { name: 'absent' }))).reason).toContain(
    'cannot look up the EKS cluster absent in us-east-2',
  );
});

test('the agent logs in to ECR with its own credentials', async () => {
  const { w, gateway } = await createWorldWithAws('pull');
  const { fleet, chart } = await startEcr(gateway, w.directory);
  await w.converge({ fleet, releases: [w.release('app', [], { chart })] });

  expect(await w.revisions('app')).toEqual(['deployed']);
});

/** Lambda or a registry makes these calls in the role's name, so no handler does. */
const ON_ITS_BEHALF =
  /^(logs:|sqs:(ReceiveMessage|DeleteMessage|GetQueueAttributes)$|ecr:(BatchGetImage|GetDownloadUrlForLayer)$)/;

test('the roles allow all that the handlers do, for push and pull clusters, and nothing that they do not', async () => {
  const github = await startFakeGitHub();
  onTestFinished(github.close);
  const key = await createKmsKey();
  const w = await createAwsWorld(moto, {
    settings: {
      FERMATA_GITHUB_API_URL: github.url,
      FERMATA_EKS_ROLES: ROLE,
      FERMATA_ECR_REPOSITORIES: arnOf('ecr', 'repository/charts/*'),
      FERMATA_KMS_KEYS: key,
    },
  });
  const { cloud } = w;
  await cloud.addSecret('worker/github-token', TOKEN);
  const [{ fleet, chart }] = await Promise.all([
    startEcr(cloud.gateway, w.directory),
    startEks(two, 'prod', cloud.gateway),
  ]);
  await writeFile(join(w.directory, 'clear.yaml'), 'word: sealed-by-kms\n');
  const sealed = await execa(
    w.env.FERMATA_SOPS,
    ['--encrypt', '--kms', key, join(w.directory, 'clear.yaml')],
    {
      env: awsVariables(moto.url),
      extendEnv: false,
    },
  );

  const on = (name: string, ...releases: object[]) => ({
    clusterSelector: { matchLabels: { name } },
    releases,
  });
  const state = {
    fleet,
    cluster: {
      connection: { agent: { tokenSha256: createHash('sha256').update(AGENT_TOKEN).digest('hex') } },
    },
    profiles: {
      pull: on('one', w.release('big', [], { chart: { path: 'charts/big' } })),
      push: on(
        'two',
        w.release('app', [], { chart }),
        w.release('kms', [configMap('kms', { word: '{{ .Values.word }}' })], {
          valuesFiles: ['values/kms.yaml'],
        }),
      ),
    },
    files: {
      'values/kms.yaml': sealed.stdout,
      // Random bytes do not shrink, so this bundle is more than a function may answer with. A subchart's
      // files are not in Helm's record, which could not hold them.
      ...prefixed('charts/big/', chartFiles('big')),
      ...prefixed('charts/big/charts/ballast/', {
        ...chartFiles('ballast'),
        a: randomBytes(3.5e6),
        b: randomBytes(3.5e6),
      }),
    },
  };
  const eks = { eks: { name: 'prod', region: REGION, roleArn: ROLE } };
  await w.push(state, {
    two: eks,
    own: { eks: { name: 'absent', region: REGION } },
    gone: { secret: 'gone' },
  });
  expect((await two.get('ConfigMap', w.ns, 'kms')).data.word).toBe('sealed-by-kms');
  expect(await two.helmHistory(w.ns, 'app')).toHaveLength(1);

  const agent = (token = AGENT_TOKEN) =>
    w.start(['agent', '--hub', cloud.hubUrl, '--cluster', 'one', '--once'], { FERMATA_AGENT_TOKEN: token })
      .done;
  const { Contents: bundles = [] } = await cloud.s3.listObjectsV2({
    Bucket: cloud.bucket,
    Prefix: 'bundles/',
  });
  const largest = bundles.find(({ Size = 0 }) => Size > 6 * 1024 * 1024);
  await cloud.s3.putObject({ Bucket: cloud.bucket, Key: largest.Key, Body: 'damaged' });
  expect((await agent('a-wrong-token')).stderr).toContain('the token is not that of cluster one');
  expect((await agent()).code).toBe(1);
  await w.commit(state, { two: eks });
  await cloud.wake();
  await w.sweep();
  expect(await agent()).toMatchObject({ code: 0 });
  await cloud.drain();

  expect(await w.revisions('big')).toEqual(['deployed']);
  const status = await w.start(['status', '--hub', cloud.hubUrl, '--output', 'json'], {
    FERMATA_STATUS_TOKEN: await cloud.secret('status'),
  }).done;
  expect(status.json.clusters).toMatchObject([
    { cluster: 'one', items: [{ state: 'ready' }] },
    { cluster: 'two' },
  ]);

  const metrics = await fetch(new URL('metrics', cloud.hubUrl), {
    headers: { authorization: `Bearer ${await cloud.secret('status')}` },
  });
  expect(await metrics.text()).toContain('fermata_queue_jobs{state="waiting"} 0');

  expect(cloud.denied).toEqual([]);
  const unused = (Object.keys(FUNCTIONS) as FunctionName[]).flatMap((name) =>
    cloud
      .grantsOf(name)
      .filter((grant) => !ON_ITS_BEHALF.test(grant.action))
      .filter((grant) => !cloud.gateway.calls.some((call) => call.caller === name && covers(grant, call)))
      .map(({ action }) => `${name} ${action}`),
  );
  // S3 checks this one on a read of a missing key, to choose between 404 and 403.
  expect(unused).toEqual(['sweep s3:ListBucket']);
});

async function createKmsKey(): Promise<string> {
  const authorization = `AWS4-HMAC-SHA256 Credential=tester/20260101/${REGION}/kms/aws4_request`;
  const headers = {
    authorization,
    'x-amz-target': 'TrentService.CreateKey',
    'content-type': 'application/x-amz-json-1.1',
  };
  const answer: any = await (await fetch(moto.url, { method: 'POST', headers, body: '{}' })).json();
  return answer.KeyMetadata.Arn;
}

function prefixed(folder: string, files: object) {
  return Object.fromEntries(Object.entries(files).map(([path, content]) => [folder + path, content]));
}
