import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Message } from '@aws-sdk/client-sqs';
import { awsError, startGateway, type AwsCall } from '../../../hosts/gateway.ts';
import { awsVariables, type Moto } from '../../../hosts/moto.ts';
import { FUNCTIONS, resources, synthesize, type FunctionName } from '../../../infra/template.ts';
import { ensureTools } from '../../../testbed/tools.ts';
import { scheduledEvent, sqsEvent, startFunctionUrl } from './events.ts';
import { startInstance, type Instance, type Placement } from './lambda.ts';
import { covers, provision } from './provision.ts';

export interface CloudOptions {
  moto: Moto;
  dist: string;
  directory: string;
  /** The variables that the stack is deployed with. */
  settings: Record<string, string>;
  /** Node 24 unless given, as on Lambda. */
  node?: string;
}

/** One invocation of the worker. */
export interface Delivery {
  /** The message's body, parsed if it can be. */
  job: any;
  began: number;
  ended?: number;
  outcome?: 'done' | 'failed' | 'crashed';
  kill(): Promise<unknown>;
}

export type Cloud = Awaited<ReturnType<typeof deploy>>;

/**
 * The stack, deployed to moto. Each function is its built bundle in a confined process, with the template's
 * variables, timeout and layer. A call that its role does not allow is refused.
 */
export async function deploy({ moto, dist, directory, settings, node }: CloudOptions) {
  const name = `hub-${randomBytes(4).toString('hex')}`;
  const { helm, sops, kustomize, bwrap, node24 } = await ensureTools([
    'helm',
    'sops',
    'kustomize',
    'bwrap',
    'node24',
  ]);
  const { template } = await synthesize({ ...settings, FERMATA_HUB_NAME: name });
  const aws = await provision(template, moto, name);
  const gateway = await startGateway(moto.url);
  const denied: AwsCall[] = [];
  gateway.intercept((call) => {
    if (
      !(call.caller in FUNCTIONS) ||
      aws.grantsOf(call.caller as FunctionName).some((grant) => covers(grant, call))
    )
      return;
    denied.push(call);
    return awsError(call, 403, 'AccessDenied');
  });

  const lines: string[] = [];
  /** Like Lambda's, a slot keeps its disk when its process ends. */
  const slots: { name: FunctionName; placement: Placement; instance?: Instance; busy?: boolean }[] = [];

  async function invoke(name: FunctionName, event: unknown, onStart?: (instance: Instance) => void) {
    const [{ Environment, Handler, Timeout, Layers }] = resources(
      template,
      'Lambda::Function',
      FUNCTIONS[name],
    );
    let slot = slots.find((one) => one.name === name && !one.busy);
    if (!slot) {
      const [task, tmp] = [join(dist, 'functions', name), join(directory, `${name}-${slots.length}`)];
      const placement = {
        bwrap,
        node: node ?? node24,
        task,
        tmp,
        layer: Layers ? { helm, sops, kustomize } : {},
      };
      slots.push((slot = { name, placement }));
    }
    slot.busy = true;
    try {
      await mkdir(slot.placement.tmp, { recursive: true });
      const own = Object.entries(Environment.Variables).map(([key, value]) => [key, aws.resolve(value)]);
      const env = { ...Object.fromEntries(own), ...awsVariables(gateway.url, name), _HANDLER: Handler };
      slot.instance ??= startInstance(slot.placement, env, (line) => lines.push(line));
      onStart?.(slot.instance);
      return await slot.instance.invoke(event, Timeout * 1000);
    } catch (error) {
      await slot.instance?.kill();
      slot.instance = undefined;
      throw error;
    } finally {
      slot.busy = false;
    }
  }

  const deliveries: Delivery[] = [];
  const QueueUrl = aws.queue.url;

  /** A message that is not done comes back at once, as if its visibility timeout had passed. */
  async function deliver(message: Message) {
    const delivery = { job: parsed(message.Body), began: Date.now() } as Delivery;
    deliveries.push(delivery);
    const outcome = await invoke(
      'worker',
      sqsEvent(message, aws.queue.arn),
      ({ kill }) => (delivery.kill = kill),
    ).then(
      ({ batchItemFailures }) => (batchItemFailures.length === 0 ? 'done' : 'failed'),
      (error) => (lines.push(error.message), 'crashed'),
    );
    Object.assign(delivery, { outcome, ended: Date.now() });
    const handle = { QueueUrl, ReceiptHandle: message.ReceiptHandle };
    if (outcome === 'done') await aws.sqs.deleteMessage(handle);
    else await aws.sqs.changeMessageVisibility({ ...handle, VisibilityTimeout: 0 }).catch(() => undefined);
  }
  const receive = async (QueueUrl: string) =>
    (await aws.sqs.receiveMessage({ QueueUrl, MessageSystemAttributeNames: ['All'] })).Messages?.[0];

  /** The event source mapping's part, until the queue is empty. */
  async function drain(concurrency = 2) {
    const running = new Set<Promise<void>>();
    for (let empty = 0; empty < 2;) {
      const wasIdle = running.size === 0;
      const message = running.size < concurrency ? await receive(QueueUrl) : undefined;
      empty = wasIdle && !message ? empty + 1 : 0;
      if (message) {
        const delivered: Promise<void> = deliver(message).finally(() => running.delete(delivered));
        running.add(delivered);
      } else if (running.size > 0) await Promise.race([...running, sleep(250)]);
    }
  }

  const urls = await Promise.all(
    (['webhook', 'agent-api'] as const).map((name) => startFunctionUrl((event) => invoke(name, event))),
  );
  const restart = () =>
    Promise.all(slots.map(async (slot) => void (await slot.instance?.kill(), (slot.instance = undefined))));
  return {
    ...aws,
    name,
    template,
    gateway,
    denied,
    deliveries,
    lines,
    slots,
    drain,
    receive,
    deliver,
    webhookUrl: urls[0].url,
    hubUrl: urls[1].url,
    /** One tick of the schedule. */
    tick: () => invoke('sweep', scheduledEvent()),
    /** One tick of the schedule that ends soaks. */
    wake: () =>
      invoke('sweep', JSON.parse(resources(template, 'Scheduler::Schedule', 'Wake')[0].Target.Input)),
    logs: () => lines.map(parsed).filter((line) => typeof line === 'object'),
    secret: async (id: string) =>
      (await aws.secrets.getSecretValue({ SecretId: `${name}/${id}` })).SecretString,
    addSecret: (id: string, SecretString: string) =>
      aws.secrets.createSecret({ Name: `${name}/${id}`, SecretString }),
    /** Ends every process, so that the next invocations are cold. */
    restart,
    close: () => Promise.all([restart(), gateway.close(), ...urls.map(({ close }) => close())]),
  };
}

function parsed(text: string): any {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
