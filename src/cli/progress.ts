import pLimit from 'p-limit';

import type { PassEvent, PassResult } from '../decide/outcome.ts';
import { headline } from '../report/items.ts';
import { tally } from '../report/pass-text.ts';
import type { Tone } from '../report/terminal.ts';
import { paintFor, printNotice, type Host } from './console.ts';
import type { Screen } from './screen.ts';

export interface ClusterTask {
  readonly cluster: string;
  run(onEvent: (event: PassEvent) => void): Promise<PassResult>;
}

/** Passes mostly wait, so this many cost little, and a few dead clusters do not hold up the rest. */
const CLUSTERS_AT_ONCE = 16;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;

/** Runs the passes, with live progress on a terminal and plain lines elsewhere. */
export function runWithProgress(
  host: Host,
  screen: Screen,
  tasks: readonly ClusterTask[],
  dryRun: boolean,
): Promise<PassResult[]> {
  const isLive = host.stderr.isTTY && host.env.TERM !== 'dumb' && tasks.length <= host.stderr.rows / 2;
  return isLive ? runLive(host, screen, tasks, dryRun) : runPlain(host, tasks, dryRun);
}

function runPlain(host: Host, tasks: readonly ClusterTask[], dryRun: boolean): Promise<PassResult[]> {
  return pLimit(CLUSTERS_AT_ONCE).map(tasks, (task) =>
    task.run((event) => {
      if (event.type === 'activity')
        printNotice(host, [task.cluster, event.id, event.text].filter(Boolean).join(': '));
      else if (event.type === 'warning') printNotice(host, `${task.cluster}: warning: ${event.text}`);
      else if (event.item.action ?? event.item.state !== 'ready')
        printNotice(host, `${task.cluster}: ${event.item.id}: ${headline(event.item, dryRun)}`);
    }),
  );
}

async function runLive(
  host: Host,
  screen: Screen,
  tasks: readonly ClusterTask[],
  dryRun: boolean,
): Promise<PassResult[]> {
  const paint = paintFor(host.stderr, host.env);
  const rows: { task: ClusterTask; text: string; end?: readonly [Tone, string] }[] = tasks.map((task) => ({
    task,
    text: '',
  }));
  const warnings: string[] = [];
  const show = await screen.live();
  const drawing = setInterval(() => {
    const spinner = ['warn', SPINNER.charAt((Date.now() / FRAME_MS) % SPINNER.length)] as const;
    show(
      rows.map(({ task, text, end: [tone, mark] = spinner }) => {
        const title = [task.cluster, text]
          .filter(Boolean)
          .join(': ')
          .slice(0, host.stderr.columns - 3);
        return `${paint(tone, mark)} ${paint('plain', title)}`;
      }),
    );
  }, FRAME_MS);
  try {
    return await pLimit(CLUSTERS_AT_ONCE).map(rows, async (row) => {
      const active = new Map<string, string>();
      const result = await row.task.run((event) => {
        if (event.type === 'warning')
          return void warnings.push(`${row.task.cluster}: warning: ${event.text}`);
        if (event.type === 'result') active.delete(event.item.id);
        else active.set(event.id ?? '', [event.id, event.text].filter(Boolean).join(' '));
        if (event.type === 'result' || event.id !== undefined) active.delete('');
        const more = active.size > 2 ? `, and ${active.size - 2} more` : '';
        row.text = `${[...active.values()].slice(0, 2).join(', ')}${more}`;
      });
      row.text = tally(result.items, dryRun) || result.status;
      row.end = result.status === 'error' || result.status === 'unconverged' ? ['bad', '✖'] : ['good', '✔'];
      return result;
    });
  } finally {
    clearInterval(drawing);
    screen.clear();
    for (const warning of warnings) printNotice(host, warning);
  }
}
