import type { PassResult } from '../../decide/outcome.ts';
import type { Environment } from '../../environment.ts';
import { stackVariable } from './stack-resources.ts';

export const NAMESPACE = 'Fermata';
/** The only one, because each value of a dimension is billed as a metric of its own. */
export const DIMENSION = 'Hub';

const UNITS = {
  /** Jobs and requests that ended with an error. */
  Failures: 'Count',
  Sweeps: 'Count',
  PassDuration: 'Milliseconds',
  /** Passes that could not run, or left something failed, blocked or held. */
  UnconvergedPasses: 'Count',
} as const;

export type Metric = keyof typeof UNITS;
export type Measurements = Partial<Record<Metric, number>>;

/** `about` can be searched in the log, and is no dimension. */
export type Measure = (measurements: Measurements, about?: object) => void;

/** Metrics in CloudWatch's embedded format: a line of the log, which needs no call and no permission. */
export function embeddedMetrics(env: Environment, write: (line: string) => void): Measure {
  const hub = stackVariable(env, 'FERMATA_HUB_NAME');
  return (measurements, about) => {
    const Metrics = Object.entries(UNITS).flatMap(([Name, Unit]) =>
      Name in measurements ? [{ Name, Unit }] : [],
    );
    const _aws = {
      Timestamp: Date.now(),
      CloudWatchMetrics: [{ Namespace: NAMESPACE, Dimensions: [[DIMENSION]], Metrics }],
    };
    write(`${JSON.stringify({ _aws, [DIMENSION]: hub, ...about, ...measurements })}\n`);
  };
}

export function measurementsOf({ status }: PassResult, milliseconds: number): Measurements {
  return {
    PassDuration: milliseconds,
    UnconvergedPasses: Number(status === 'unconverged' || status === 'error'),
  };
}
