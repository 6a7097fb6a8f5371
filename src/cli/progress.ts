import pLimit from 'p-limit';

import type { PassEvent, PassResult } from '../decide/outcome.ts';
import { headline } from '../report/items.ts';
import { tally } from '../report/pass-text.ts';
import { printable } from '../report/terminal.ts';
import { printNotice, type Host } from './console.ts';

export interface ClusterTask {
  readonly cluster: string;
  run(onEvent: (event: PassEvent) => void): Promise<PassResult>;
}

/** Passes mostly wait, so this many cost little, and a few dead clusters do not hold up the rest. */
const CLUSTERS_AT_ONCE = 16;

/** Runs the passes, with live progress on a terminal and plain lines elsewhere. */
export function runWithProgress(
  host: Host,
  tasks: readonly ClusterTask[],
  dryRun: boolean,
): Promise<PassResult[]> {
  const isLive = host.stderr.isTTY && host.env.TERM !== 'dumb' && tasks.length <= host.stderr.rows / 2;
  return isLive ? runLive(host, tasks, dryRun) : runPlain(host, tasks, dryRun);
}

function runPlain(host: Host, tasks: readonly ClusterTask[], dryRun: boolean): Promise<PassResult[]> {
  return pLimit(CLUSTERS_AT_ONCE).map(tasks, (task) =>
    task.run((event) => {
      if (event.type === 'activity')
        printNotice(host, [task.cluster, event.id, event.text].filter(Boolean).join(': '));
      else if (event.item.action ?? event.item.state !== 'ready')
        printNotice(host, `${task.cluster}: ${event.item.id}: ${headline(event.item, dryRun)}`);
    }),
  );
}

async function runLive(host: Host, tasks: readonly ClusterTask[], dryRun: boolean): Promise<PassResult[]> {
  const { Listr, ListrLogger, ProcessOutput } = await import('listr2');
  const results: PassResult[] = [];
  const logger = Object.assign(new ListrLogger(), { process: new ProcessOutput(host.stderr, host.stderr) });
  const list = new Listr(
    tasks.map((task, index) => ({
      title: task.cluster,
      task: async (_: unknown, line: { title: string }): Promise<void> => {
        const active = new Map<string, string>();
        const result = await task.run((event) => {
          if (event.type === 'result') active.delete(event.item.id);
          else active.set(event.id ?? '', [event.id, event.text].filter(Boolean).join(' '));
          if (event.type === 'result' || event.id !== undefined) active.delete('');
          const more = active.size > 2 ? `, and ${active.size - 2} more` : '';
          line.title = printable(`${task.cluster}: ${[...active.values()].slice(0, 2).join(', ')}${more}`);
        });
        results[index] = result;
        line.title = `${task.cluster}: ${tally(result.items, dryRun) || result.status}`;
        if (result.status === 'error' || result.status === 'unconverged') throw new Error(line.title);
      },
    })),
    {
      concurrent: CLUSTERS_AT_ONCE,
      exitOnError: false,
      registerSignalListeners: false,
      forceTTY: true,
      rendererOptions: { logger, clearOutput: true, formatOutput: 'truncate' },
    },
  );
  await list.run();
  return results;
}
