import { availableParallelism, totalmem } from 'node:os';

// What helm processes may take of the machine. A pass starts one for each release that it renders.

/** A small chart takes 50 MiB. The rest is room for a large one. */
const MIB_EACH = 256;
/** A render also waits for the cluster, so one for each core would leave them idle. */
const FOR_EACH_CORE = 4;

export interface Machine {
  readonly cores: number;
  readonly bytes: number;
}

/** In a container, its own share. */
export function thisMachine(): Machine {
  return {
    cores: availableParallelism(),
    bytes: Math.min(totalmem(), process.constrainedMemory() || Infinity),
  };
}

/** How many helm processes may run at once, over all clusters. They get half of the memory. */
export function maxHelmProcesses({ cores, bytes }: Machine): number {
  const byMemory = Math.floor(bytes / 2 / (MIB_EACH * 1024 ** 2));
  return Math.max(2, Math.min(FOR_EACH_CORE * cores, byMemory));
}

/** Together these halve the time of a small render, and change nothing that it prints. */
export const QUICK_START = {
  // Go collects garbage seldom, until the process nears its share of memory.
  GOGC: '800',
  GOMEMLIMIT: `${MIB_EACH}MiB`,
  // Helm asks the cluster for its APIs each time, and would then write them to a cache that it never reads.
  KUBECACHEDIR: '/dev/null',
  // Helm has kubectl's code in it, which unpacks the help texts of its commands at every start. They are 350 kB in
  // English, and 6 kB in French. Helm's own messages are not translated.
  LC_ALL: undefined,
  LC_MESSAGES: undefined,
  LANG: 'fr_FR.UTF-8',
};
