import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as sqs from 'aws-cdk-lib/aws-sqs';
import { Duration, Size, type Stack } from 'aws-cdk-lib/core';

import { SCRATCH, SECRETS } from '../../src/hosts/aws/stack-resources.ts';
import type { HubFunction, HubFunctionProps } from './hub-function.ts';
import type { StackSettings } from './settings.ts';

export interface WorkerParts {
  readonly stack: Stack;
  readonly settings: StackSettings;
  readonly layer: string;
  readonly bucket: s3.IBucket;
  readonly queue: sqs.IQueue;
}

const CACHE = '/tmp/fermata';
const NETWORK_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** The one function that reads git and reaches clusters. */
export function addWorker(
  add: (props: Omit<HubFunctionProps, 'dist'>) => HubFunction,
  parts: WorkerParts,
): HubFunction {
  const { stack, settings, layer, bucket, queue } = parts;
  const programs = new lambda.LayerVersion(stack, 'Programs', {
    description: 'helm, sops and kustomize',
    code: lambda.Code.fromAsset(layer),
  });
  const worker = add({
    bundle: 'worker',
    layers: [programs],
    memorySize: settings.FERMATA_WORKER_MEMORY,
    timeout: Duration.minutes(settings.FERMATA_WORKER_TIMEOUT),
    ephemeralStorageSize: Size.gibibytes(2),
    // A pass goes on by enqueueing itself, which Lambda would stop after 16 hops. It has a bound of its own.
    recursiveLoop: lambda.RecursiveLoop.ALLOW,
    environment: {
      ...settings.variables.hub,
      ...settings.variables.github,
      FERMATA_BUCKET: bucket.bucketName,
      FERMATA_HELM: '/opt/bin/helm',
      FERMATA_SOPS: '/opt/bin/sops',
      FERMATA_KUSTOMIZE: '/opt/bin/kustomize',
      FERMATA_CACHE_DIR: CACHE,
      TMPDIR: `${CACHE}/${SCRATCH}`,
      HOME: `${CACHE}/${SCRATCH}`,
    },
  });
  grantWorker(worker, parts);
  if (settings.FERMATA_SUBNETS.length > 0) placeInVpc(worker, settings);

  // A cap on the queue's side leaves messages waiting. Reserved concurrency would count them as failed.
  worker.function.addEventSourceMapping('Jobs', {
    eventSourceArn: queue.queueArn,
    batchSize: 1,
    maxConcurrency: settings.FERMATA_CONCURRENCY,
    reportBatchItemFailures: true,
  });
  return worker;
}

function grantWorker(worker: HubFunction, { stack, settings, bucket, queue }: WorkerParts): void {
  const { partition, region, account, stackName } = stack;
  worker.allow(
    ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes', 'sqs:ChangeMessageVisibility'],
    [queue.queueArn],
  );
  worker.allow(['s3:ListBucket'], [bucket.bucketArn]);
  worker.allowWildcard(
    ['s3:GetObject', 's3:PutObject', 's3:DeleteObject'],
    [bucket.arnForObjects('*')],
    'The bucket is its store, and the keys come from the repository.',
  );
  worker.allowWildcard(
    ['secretsmanager:GetSecretValue'],
    [SECRETS.worker, SECRETS.named].map(
      (folder) => `arn:${partition}:secretsmanager:${region}:${account}:secret:${stackName}/${folder}*`,
    ),
    "A secret can be added without a deployment. The webhook's secret and the status token are out of reach.",
  );
  worker.allowWildcard(
    ['eks:DescribeCluster'],
    [`arn:${partition}:eks:*:${account}:cluster/*`],
    "It gives only a cluster's address. The cluster's own access entry decides who gets in.",
  );

  const asListed = 'Whoever deploys the stack lists these.';
  worker.allowWildcard(['sts:AssumeRole'], settings.FERMATA_EKS_ROLES, asListed);
  worker.allowWildcard(['kms:Decrypt'], settings.FERMATA_KMS_KEYS, asListed);
  if (settings.FERMATA_ECR_REPOSITORIES.length === 0) return;
  worker.allowWildcard(
    ['ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer'],
    settings.FERMATA_ECR_REPOSITORIES,
    asListed,
  );
  worker.allowWildcard(['ecr:GetAuthorizationToken'], ['*'], 'ECR has no narrower resource for a login.');
}

/** By ids alone, since the library's own way needs to look the VPC up. */
function placeInVpc(worker: HubFunction, settings: StackSettings): void {
  (worker.function.node.defaultChild as lambda.CfnFunction).vpcConfig = {
    subnetIds: settings.FERMATA_SUBNETS,
    securityGroupIds: settings.FERMATA_SECURITY_GROUPS,
  };
  worker.allowWildcard(
    NETWORK_ACTIONS,
    ['*'],
    "Lambda attaches to a VPC with these. The function's own code is denied them.",
  );
  worker.role.addToPolicy(
    new iam.PolicyStatement({
      effect: iam.Effect.DENY,
      actions: NETWORK_ACTIONS,
      resources: ['*'],
      conditions: { Null: { 'lambda:SourceFunctionArn': 'false' } },
    }),
  );
}
