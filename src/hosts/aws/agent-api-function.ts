import type { Environment } from '../../environment.ts';
import { FleetReader } from '../../hub/fleet-reader.ts';
import { handleRequest } from '../../hub/routes.ts';
import { readSettings } from '../../hub/settings.ts';
import { answerUrl, type UrlResult } from './function-url.ts';
import { lambda, type LambdaHandler } from './lambda.ts';
import { S3Store } from './s3-store.ts';
import { SecretsManager } from './secrets-manager.ts';
import { SqsQueue } from './sqs-queue.ts';
import { SECRETS } from './stack-resources.ts';

/** The hub's URL: the agents' routes, the fleet page and the metrics. */
export function agentApiFunction(env: Environment): LambdaHandler<UrlResult> {
  return lambda(env, () => {
    const [secrets, store, queue] = [new SecretsManager(env), new S3Store(env), new SqsQueue(env)];
    const context = {
      ...readSettings(env),
      store,
      queue,
      reader: new FleetReader(store),
      statusToken: () => secrets.required(SECRETS.status),
    };
    return (event, call) =>
      answerUrl(event, call, (request) => handleRequest(request, { ...context, log: call.log }));
  });
}
