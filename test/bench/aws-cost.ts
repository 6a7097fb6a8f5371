/** What one job used: the worker's time, its invocations, and its calls to AWS by IAM action. */
export interface Usage {
  seconds: number;
  invocations: number;
  logBytes: number;
  calls: Record<string, number>;
}

export interface Measured {
  /** For one cluster. */
  sweep: Usage;
  upgrade: Usage;
  /** For the whole fleet: the job that asks for the passes. */
  round: Usage;
}

/** List prices in US dollars, for x86 in us-east-1, with no free tier. */
const PRICE = {
  gibSecond: 0.0000166667,
  invocation: 0.2e-6,
  sqsRequest: 0.5e-6,
  s3Write: 5e-6,
  s3Read: 0.4e-6,
  secretRead: 5e-6,
  logByte: 0.5e-9,
  secret: 0.4,
};
/** Each minute, a schedule starts a function of 256 MiB, which is taken to read its two objects in a tenth of a second. */
const WAKING = 43_200 * (1e-6 + PRICE.invocation + 0.25 * 0.1 * PRICE.gibSecond + 2 * PRICE.s3Read);
/** Four secrets, four metrics, alarms on nine metrics, and five pollers that ask an idle queue every 20 s. */
const FIXED = 4 * PRICE.secret + 4 * 0.3 + 9 * 0.1 + 5 * 3 * 43_200 * PRICE.sqsRequest + WAKING;
const [WORKER_GIB, CONCURRENCY, SWEEPS, PUSHES] = [2, 20, 6 * 24 * 30, 100];

function priceOfCall(action: string): number {
  if (action.startsWith('sqs:')) return PRICE.sqsRequest;
  if (action.startsWith('secretsmanager:')) return PRICE.secretRead;
  return action === 's3:GetObject' ? PRICE.s3Read : PRICE.s3Write;
}

const compute = ({ seconds, invocations }: Usage) =>
  seconds * WORKER_GIB * PRICE.gibSecond + invocations * PRICE.invocation;

/** Lambda receives and deletes each message with two requests of its own. */
const requests = ({ calls, invocations, logBytes }: Usage) =>
  Object.entries(calls).reduce((sum, [action, count]) => sum + count * priceOfCall(action), 0) +
  2 * invocations * PRICE.sqsRequest +
  logBytes * PRICE.logByte;

/** A month with the stack's defaults, in which each of 100 pushes upgrades one release on every cluster. */
export function monthOf(clusters: number, { sweep, upgrade, round }: Measured) {
  const total = (cost: (usage: Usage) => number) =>
    clusters * (SWEEPS * cost(sweep) + PUSHES * cost(upgrade)) + (SWEEPS + PUSHES) * cost(round);
  const across = ({ seconds }: Usage) => round.seconds + Math.ceil(clusters / CONCURRENCY) * seconds;
  const dollars = (amount: number) => `$${amount.toFixed(2)}`;
  return {
    Clusters: clusters,
    'A sweep takes': `${across(sweep).toFixed(0)} s`,
    'A push takes': `${across(upgrade).toFixed(0)} s`,
    Lambda: dollars(total(compute)),
    'Requests and logs': dollars(total(requests)),
    Fixed: dollars(FIXED),
    'A month': dollars(total(compute) + total(requests) + FIXED),
  };
}
