import * as iam from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import * as s3 from 'aws-cdk-lib/aws-s3';
import * as scheduler from 'aws-cdk-lib/aws-scheduler';
import * as secretsmanager from 'aws-cdk-lib/aws-secretsmanager';
import * as sqs from 'aws-cdk-lib/aws-sqs';
import { CfnOutput, Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib/core';
import type { Construct } from 'constructs';

import { count } from '../../src/collections.ts';
import { SECRETS, WAKE_EVENT } from '../../src/hosts/aws/stack-resources.ts';
import { WAKE_KEYS } from '../../src/hub/alarm-clock.ts';
import { BUNDLES } from '../../src/hub/pull/publication.ts';
import { addAlarms } from './alarms.ts';
import { HubFunction, type HubFunctionProps } from './hub-function.ts';
import type { StackSettings } from './settings.ts';
import { addWorker } from './worker.ts';

export interface HubStackProps {
  readonly settings: StackSettings;
  /** The folder that `npm run build` makes. */
  readonly dist: string;
  /** A folder with `bin/helm`, `bin/sops` and `bin/kustomize`. */
  readonly layer: string;
}

/** The hub, with nothing always on. It looks nothing up, so it synthesises offline and fits any account. */
export class HubStack extends Stack {
  constructor(scope: Construct, { settings, dist, layer }: HubStackProps) {
    super(scope, settings.FERMATA_HUB_NAME, { description: 'A Fermata hub' });
    const bucket = this.#bucket();
    const { queue, deadLetters } = this.#queues(settings);
    const webhookSecret = this.#secret(
      'WebhookSecret',
      SECRETS.webhook,
      "The secret of the repository's webhook",
    );
    const statusToken = this.#secret(
      'StatusToken',
      SECRETS.status,
      'FERMATA_STATUS_TOKEN, for fermata status --hub',
    );

    const add = (id: string, props: Omit<HubFunctionProps, 'dist'>): HubFunction => {
      const added = new HubFunction(this, id, {
        dist,
        architecture:
          settings.FERMATA_ARCHITECTURE === 'arm64' ? lambda.Architecture.ARM_64 : lambda.Architecture.X86_64,
        memorySize: 512,
        timeout: Duration.seconds(30),
        ...props,
        environment: {
          ...settings.variables.all,
          FERMATA_HUB_NAME: this.stackName,
          FERMATA_QUEUE_URL: queue.queueUrl,
          ...props.environment,
        },
      });
      added.allow(['sqs:SendMessage'], [queue.queueArn]);
      return added;
    };
    const reservedConcurrentExecutions = settings.FERMATA_URL_CONCURRENCY;

    // GitHub waits for ten seconds.
    const webhook = add('Webhook', {
      bundle: 'webhook',
      environment: settings.variables.hub,
      timeout: Duration.seconds(10),
      reservedConcurrentExecutions,
    });
    webhook.allow(['secretsmanager:GetSecretValue'], [webhookSecret.secretArn]);

    const environment = { ...settings.variables.hub, FERMATA_BUCKET: bucket.bucketName };
    const agentApi = add('AgentApi', { bundle: 'agent-api', environment, reservedConcurrentExecutions });
    agentApi.allow(['secretsmanager:GetSecretValue'], [statusToken.secretArn]);
    agentApi.allow(['sqs:GetQueueAttributes'], [queue.queueArn]);
    // Without the right to list, S3 answers 403 for a key that does not exist.
    agentApi.allow(['s3:ListBucket'], [bucket.bucketArn]);
    agentApi.allowWildcard(
      ['s3:GetObject'],
      [bucket.arnForObjects('*')],
      'It serves indexes, bundles, the status and the fleet page.',
    );
    agentApi.allowWildcard(
      ['s3:PutObject'],
      ['result', 'capabilities', 'history'].map((record) =>
        bucket.arnForObjects(`clusters/*/${record}.json`),
      ),
      "It records any pull cluster's report. It cannot write what an agent applies.",
    );
    agentApi.allowWildcard(
      ['s3:DeleteObject'],
      [bucket.arnForObjects(`${BUNDLES}*`)],
      'It removes a damaged bundle, so that the next sweep publishes it again.',
    );

    const sweep = add('Sweep', {
      bundle: 'sweep',
      memorySize: 256,
      environment: { FERMATA_BUCKET: bucket.bucketName },
    });
    sweep.allow(['s3:ListBucket'], [bucket.bucketArn]);
    sweep.allow(
      ['s3:GetObject'],
      Object.values(WAKE_KEYS).map((key) => bucket.arnForObjects(key)),
    );
    this.#schedule(sweep.function, settings.FERMATA_SWEEP_INTERVAL);

    const worker = addWorker((props) => add('Worker', props), {
      stack: this,
      settings,
      layer,
      bucket,
      queue,
    });
    const functions = [webhook, agentApi, sweep, worker].map((one) => one.function);
    const topic = addAlarms(this, { settings, queue, deadLetters, functions });

    const outputs = {
      WebhookUrl: webhook.publish(),
      HubUrl: agentApi.publish(),
      WorkerRoleArn: worker.role.roleArn,
      WorkerLog: worker.logGroup.logGroupName,
      SweepFunction: sweep.function.functionName,
      BucketName: bucket.bucketName,
      DeadLetterQueueUrl: deadLetters.queueUrl,
      DeadLetterQueueArn: deadLetters.queueArn,
      AlarmTopicArn: topic.topicArn,
    };
    for (const [name, value] of Object.entries(outputs)) new CfnOutput(this, name, { value });
  }

  #bucket(): s3.Bucket {
    const bucket = new s3.Bucket(this, 'Store', {
      encryption: s3.BucketEncryption.S3_MANAGED,
      blockPublicAccess: s3.BlockPublicAccess.BLOCK_ALL,
      enforceSSL: true,
      versioned: true,
      // Age says nothing about use: an index or a bundle can serve for years unchanged. So only what the hub
      // has replaced or deleted expires.
      lifecycleRules: [
        {
          noncurrentVersionExpiration: Duration.days(3),
          expiredObjectDeleteMarker: true,
          abortIncompleteMultipartUploadAfter: Duration.days(1),
        },
      ],
      removalPolicy: RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
    });
    Validations.of(bucket).acknowledge({
      id: 'AwsSolutions-S1',
      reason: 'It holds no secret, only two roles use it, and each poll of each agent would add a line.',
    });
    return bucket;
  }

  #queues(settings: StackSettings): { queue: sqs.Queue; deadLetters: sqs.Queue } {
    const common = { fifo: true, enforceSSL: true, encryption: sqs.QueueEncryption.SQS_MANAGED };
    const deadLetters = new sqs.Queue(this, 'DeadLetters', { ...common, retentionPeriod: Duration.days(14) });
    const queue = new sqs.Queue(this, 'Jobs', {
      ...common,
      deduplicationScope: sqs.DeduplicationScope.MESSAGE_GROUP,
      fifoThroughputLimit: sqs.FifoThroughputLimit.PER_MESSAGE_GROUP_ID,
      // Lambda refuses less than the function's timeout. The worker shortens it for each message that it takes.
      visibilityTimeout: Duration.seconds(settings.FERMATA_WORKER_TIMEOUT * 60 + 30),
      deadLetterQueue: { queue: deadLetters, maxReceiveCount: 5 },
    });
    return { queue, deadLetters };
  }

  /** Secrets Manager makes the value, so no template or terminal ever holds it. */
  #secret(id: string, name: string, description: string): secretsmanager.Secret {
    const secret = new secretsmanager.Secret(this, id, {
      secretName: `${this.stackName}/${name}`,
      description,
      generateSecretString: { passwordLength: 48, excludePunctuation: true },
    });
    Validations.of(secret).acknowledge({
      id: 'AwsSolutions-SMG4',
      reason: 'Its other holder is outside AWS, and would be locked out. docs/aws.md says how to rotate it.',
    });
    return secret;
  }

  #schedule(target: lambda.IFunction, minutes: number): void {
    const role = new iam.Role(this, 'ScheduleRole', {
      assumedBy: new iam.ServicePrincipal('scheduler.amazonaws.com', {
        conditions: { StringEquals: { 'aws:SourceAccount': this.account } },
      }),
    });
    role.addToPolicy(
      new iam.PolicyStatement({ actions: ['lambda:InvokeFunction'], resources: [target.functionArn] }),
    );
    const add = (id: string, every: number, input?: string): void => {
      const schedule = new scheduler.CfnSchedule(this, id, {
        scheduleExpression: `rate(${count(every, 'minute')})`,
        flexibleTimeWindow: { mode: 'OFF' },
        // The next tick is the retry.
        target: {
          arn: target.functionArn,
          roleArn: role.roleArn,
          input,
          retryPolicy: { maximumRetryAttempts: 0 },
        },
      });
      schedule.node.addDependency(role);
    };
    add('Schedule', minutes);
    // A FIFO queue cannot delay one message, so this is what ends a soak, and tries a notification again.
    add('Wake', 1, JSON.stringify(WAKE_EVENT));
  }
}
