import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Validations } from 'aws-cdk-lib/core';
import { AwsSolutionsChecks } from 'cdk-nag';
import { execa } from 'execa';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { readStackSettings } from '../../infra/aws/settings.ts';
import { ensureTools } from '../testbed/tools.ts';
import { resources, statementsOf, synthesize } from './template.ts';

const LEAST = { FERMATA_REPO_URL: 'https://git.example.com/acme/fleet.git' };
const MOST = {
  ...LEAST,
  FERMATA_REPO_PATH: 'fleet',
  FERMATA_BRANCH: 'live',
  FERMATA_SWEEP_INTERVAL: '1m',
  FERMATA_FORGE: 'github',
  FERMATA_FORGE_REPO: 'acme/fleet',
  FERMATA_FORGE_API_URL: 'https://git.example.com/api/v3',
  FERMATA_GITHUB_REPO: 'acme/fleet',
  FERMATA_GITHUB_API_URL: 'https://git.example.com/api/v3',
  FERMATA_GITHUB_APP_ID: '7',
  FERMATA_LOG_LEVEL: 'debug',
  FERMATA_HUB_NAME: 'acme-hub',
  FERMATA_ARCHITECTURE: 'arm64',
  FERMATA_WORKER_MEMORY: '4096',
  FERMATA_WORKER_TIMEOUT: '5m',
  FERMATA_CONCURRENCY: '100',
  FERMATA_URL_CONCURRENCY: '10',
  FERMATA_SUBNETS: 'subnet-0123abcd, subnet-4567abcd',
  FERMATA_SECURITY_GROUPS: 'sg-0123abcd',
  FERMATA_EKS_ROLES: 'arn:aws:iam::*:role/fermata',
  FERMATA_ECR_REPOSITORIES: 'arn:aws:ecr:eu-west-1:123456789012:repository/charts/*',
  FERMATA_KMS_KEYS: 'arn:aws:kms:eu-west-1:123456789012:key/0123',
  FERMATA_ALARM_EMAIL: 'on-call@example.com',
};

let least: any, most: any;
beforeAll(async () => void ([least, most] = [await synthesize(LEAST), await synthesize(MOST)]), 120_000);

test('cdk-nag finds nothing that is not acknowledged with a reason', () => {
  for (const { stack } of [least, most]) {
    expect(new AwsSolutionsChecks().validateScope(stack).violations).toEqual([]);
    const acknowledged = stack.node
      .findAll()
      .flatMap(({ node }: any) =>
        node.metadata.filter(({ type }: any) => type === Validations.ACKNOWLEDGED_RULES_METADATA_KEY),
      )
      .flatMap(({ data }: any) => Object.entries(data));
    expect(new Set(acknowledged.map(([id]: any) => /AwsSolutions-(\w+\[?)/.exec(id)?.[1]))).toEqual(
      new Set(['IAM5[', 'L1', 'S1', 'SMG4']),
    );
    for (const [, reason] of acknowledged) expect(reason).toMatch(/^[A-Z].{20,}\.$/);
  }
});

test('cfn-lint finds nothing', { timeout: 180_000 }, async () => {
  const folder = await mkdtemp(join(tmpdir(), 'fermata-lint-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [name, { template }] of Object.entries({ least, most }))
    await writeFile(join(folder, `${name}.json`), JSON.stringify(template, null, 1));
  // The CDK makes each function depend on its role twice over, which is all that W3005 is about.
  const args = ['--ignore-checks', 'W3005', '--', 'least.json', 'most.json'];
  const { 'cfn-lint': cfnLint } = await ensureTools(['cfn-lint']);

  expect(await execa(cfnLint, args, { cwd: folder, reject: false })).toMatchObject({
    stdout: '',
    exitCode: 0,
  });
});

test('the webhook can only read its secret, enqueue and log', () => {
  const statements = statementsOf(most.template, 'webhook').map(
    ({ actions, resources }) => `${actions} ${JSON.stringify(resources)}`,
  );
  expect(statements).toEqual([
    expect.stringMatching(/^logs:CreateLogStream,logs:PutLogEvents [^*]*WebhookLog[^*]*$/),
    expect.stringMatching(/^sqs:SendMessage \[\{"Fn::GetAtt":\["Jobs\w+","Arn"\]\}\]$/),
    expect.stringMatching(/^secretsmanager:GetSecretValue \[\{"Ref":"WebhookSecret\w+"\}\]$/),
  ]);
  for (const role of resources(most.template, 'IAM::Role'))
    expect(Object.keys(role)).toEqual(['id', 'AssumeRolePolicyDocument']);
});

test('the worker may assume, pull, decrypt and join a network only if the settings say so', () => {
  const services = ({ template }: any) =>
    new Set(
      statementsOf(template, 'worker').flatMap(({ actions }) =>
        actions.map((action) => action.split(':')[0]),
      ),
    );
  expect(services(least)).toEqual(new Set(['logs', 'sqs', 's3', 'secretsmanager', 'eks']));
  expect(services(most)).toEqual(new Set([...services(least), 'sts', 'kms', 'ecr', 'ec2']));
  const placed = resources(most.template, 'Lambda::Function').filter(({ VpcConfig }) => VpcConfig);
  expect(placed).toMatchObject([
    {
      id: expect.stringMatching(/^Worker/),
      VpcConfig: { SubnetIds: ['subnet-0123abcd', 'subnet-4567abcd'] },
    },
  ]);
});

test('the queue, the worker and the schedule fit each other', () => {
  const { template } = most;
  const [worker] = resources(template, 'Lambda::Function', 'Worker');
  expect(worker).toMatchObject({
    Runtime: 'nodejs24.x',
    Architectures: ['arm64'],
    Timeout: 300,
    MemorySize: 4096,
    RecursiveLoop: 'Allow',
  });
  expect(resources(template, 'SQS::Queue', 'Jobs')).toMatchObject([
    { FifoQueue: true, VisibilityTimeout: 330, SqsManagedSseEnabled: true },
  ]);
  expect(resources(template, 'Lambda::EventSourceMapping')).toMatchObject([
    {
      FunctionName: { Ref: worker.id },
      BatchSize: 1,
      ScalingConfig: { MaximumConcurrency: 100 },
      FunctionResponseTypes: ['ReportBatchItemFailures'],
    },
  ]);
  const [sweep] = resources(template, 'Lambda::Function', 'Sweep');
  expect(resources(template, 'Scheduler::Schedule')).toMatchObject([
    { ScheduleExpression: 'rate(1 minute)', Target: { Arn: { 'Fn::GetAtt': [sweep.id, 'Arn'] } } },
    { ScheduleExpression: 'rate(1 minute)', Target: { Input: '{"wake":true}' } },
  ]);
  expect(resources(least.template, 'Scheduler::Schedule')[0].ScheduleExpression).toBe('rate(10 minutes)');
});

test('only the webhook and the agent API are public, and only through their URLs', () => {
  const open = resources(least.template, 'Lambda::Permission').map(
    ({ id, Action, FunctionUrlAuthType, InvokedViaFunctionUrl }) =>
      `${/^(.*?)Function/.exec(id)?.[1]} ${Action} ${FunctionUrlAuthType ?? InvokedViaFunctionUrl}`,
  );
  expect(open).toEqual(
    ['Webhook', 'AgentApi'].flatMap((name) => [
      `${name} lambda:InvokeFunctionUrl NONE`,
      `${name} lambda:InvokeFunction true`,
    ]),
  );
});

test('the bucket is private and encrypted, and expires only what the hub has replaced or deleted', () => {
  const [bucket] = resources(least.template, 'S3::Bucket');
  expect(Object.values(bucket.PublicAccessBlockConfiguration)).toEqual([true, true, true, true]);
  expect(JSON.stringify(bucket.BucketEncryption)).toContain('AES256');
  expect(bucket.LifecycleConfiguration.Rules).toEqual([
    {
      Status: 'Enabled',
      NoncurrentVersionExpiration: { NoncurrentDays: 3 },
      ExpiredObjectDeleteMarker: true,
      AbortIncompleteMultipartUpload: { DaysAfterInitiation: 1 },
    },
  ]);
});

test('every alarm goes to the topic, which lets CloudWatch in', () => {
  const [[topic], alarms] = [
    resources(most.template, 'SNS::Topic'),
    resources(most.template, 'CloudWatch::Alarm'),
  ];
  expect(alarms.map(({ AlarmActions }) => AlarmActions)).toEqual(Array(6).fill([{ Ref: topic.id }]));
  expect(resources(most.template, 'SNS::TopicPolicy')[0].PolicyDocument.Statement).toContainEqual(
    expect.objectContaining({ Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } }),
  );
});

describe('settings', () => {
  test.each([
    [{ FERMATA_REPO_URL: '' }, 'FERMATA_REPO_URL is not set'],
    [{ FERMATA_REPO_URL: '/srv/fleet' }, 'FERMATA_REPO_URL must be an HTTP(S) URL'],
    [
      { FERMATA_REPO_URL: 'https://me:hunter2@git.example.com/a/b' },
      /^FERMATA_REPO_URL must be .* with no login[^2]*$/,
    ],
    [{ FERMATA_SWEEP_INTERVAL: '90s' }, 'FERMATA_SWEEP_INTERVAL must be whole minutes, from 1m to 24h'],
    [{ FERMATA_WORKER_TIMEOUT: '20m' }, 'FERMATA_WORKER_TIMEOUT must be whole minutes, from 1m to 15m'],
    [{ FERMATA_CONCURRENCY: '1' }, 'FERMATA_CONCURRENCY must be a whole number from 2 to 1000'],
    [{ FERMATA_WORKER_MEMORY: '2Gi' }, 'FERMATA_WORKER_MEMORY must be a whole number'],
    [{ FERMATA_SUBNETS: 'subnet-01' }, 'FERMATA_SUBNETS and FERMATA_SECURITY_GROUPS must be set together'],
    [
      { FERMATA_KMS_KEYS: '*', FERMATA_HUB_NAME: 'a/b' },
      /FERMATA_HUB_NAME must .*; FERMATA_KMS_KEYS must be ARNs/,
    ],
  ])('%o is refused', (env, message) => {
    expect(() => readStackSettings({ ...LEAST, ...env })).toThrow(message);
  });

  test('are all in the manual', async () => {
    const manual = await readFile('docs/aws.md', 'utf8');
    expect(Object.keys(MOST).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
  });
});
