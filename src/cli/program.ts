import { Argument, Command, InvalidArgumentError, Option } from 'commander';

import manifest from '../../package.json' with { type: 'json' };
import { parseDuration } from '../fleet/duration.ts';
import { FORGES } from '../forges/kinds.ts';
import { TOOLS, type Tool } from '../import/model.ts';
import type { AgentOptions } from './commands/agent.ts';
import type { ApplyOptions } from './commands/apply.ts';
import type { CiOptions } from './commands/ci.ts';
import type { HistoryOptions } from './commands/history.ts';
import type { ImportOptions } from './commands/import.ts';
import type { InitOptions } from './commands/init.ts';
import type { LockOptions } from './commands/lock.ts';
import type { PlanOptions } from './commands/plan.ts';
import type { PromoteOptions } from './commands/promote.ts';
import type { ServeOptions } from './commands/serve.ts';
import type { StatusOptions } from './commands/status.ts';
import type { SuspendOptions } from './commands/suspend.ts';
import type { ExitCode, Host, Output } from './console.ts';
import type { FleetOptions } from './fleet-options.ts';
import { HELP } from './help.ts';

/** A command's code is loaded only when it runs, which keeps start-up short. */
export type Run = (output: Output | undefined, command: () => Promise<ExitCode>) => Promise<void>;

export function buildProgram(host: Host, run: Run): Command {
  const program = new Command('fermata')
    .description(manifest.description)
    .version(manifest.version)
    .showHelpAfterError('Run it with --help to see its usage.')
    .configureOutput({
      writeOut: (text) => host.stdout.write(text),
      writeErr: (text) => host.stderr.write(text),
    })
    .addHelpText('after', HELP.program)
    .exitOverride();

  const command = (usage: string, summary: string): Command => {
    const added = program.command(usage).description(summary);
    return added.addHelpText('after', HELP[added.name()] ?? '');
  };
  const onFleet = (usage: string, summary: string, ref: string, ...formats: Output[]): Command =>
    command(usage, summary)
      .option('--repo <dir|url>', 'the profile repository', '.')
      .option('--path <folder>', "the fleet's folder, if it is not the top of --repo")
      .option('--ref <ref>', `a branch, tag or commit (default: ${ref})`)
      .option('--cluster <name>', 'only this cluster; repeat it for more', repeated)
      .option('-l, --selector <selector>', 'only the clusters with these labels, as for kubectl')
      .addOption(outputOption(formats));
  const passing = (usage: string, summary: string): Command =>
    onFleet(usage, summary, 'HEAD')
      .option('--allow-uninstalls', 'let uninstalls pass every guard')
      .option('--skip-stages', 'take the commit to every selected cluster at once')
      .addOption(new Option('--wait-stages', 'stay through soaks').conflicts(['skipStages', 'dryRun']))
      .option('--hub <url>', 'the hub that knows what pull clusters of earlier stages have passed')
      .addOption(concurrencyOption());
  const TREE = 'the working tree';

  command('init [dir]', 'write a small working repository, or with --ci the workflow of one')
    .option('--context <name>', 'the kubeconfig context of its one cluster (default: dev)')
    .addOption(new Option('--ci <forge>', 'write a workflow that runs fermata ci').choices(FORGES))
    .option('--from <source>', 'where its jobs get Fermata: OWNER/NAME@REF, or for gitlab an image')
    .option('--branch <name>', "the branch that the clusters follow (default: the repository's)")
    .addOption(outputOption([]))
    .action((dir: string | undefined, o: InitOptions) =>
      run(o.output, async () => (await import('./commands/init.ts')).init(dir ?? '.', o, host)),
    );

  command('import', "write a profile repository from another tool's; needs no cluster or key")
    .addArgument(new Argument('<tool>', 'the tool that deploys it today').choices(TOOLS))
    .argument('<source>', 'its repository, or a folder or file in that')
    .requiredOption('--out <dir>', 'the new folder to write')
    .option(
      '--cluster <name=folder>',
      "for flux: a cluster's folder, in place of those it finds; repeat it for more",
      repeated,
    )
    .option('-e, --environment <name>', 'for helmfile: only this environment; repeat it for more', repeated)
    .addOption(outputOption([]))
    .action((tool: Tool, source: string, o: ImportOptions) =>
      run(o.output, async () => (await import('./commands/import.ts')).importFrom(tool, source, o, host)),
    );

  onFleet('validate', 'check the repository, offline', TREE).action((o: FleetOptions) =>
    run(o.output, async () => (await import('./commands/validate.ts')).validate(o, host)),
  );

  command('lock', 'pin each version range, git ref and address in fermata.lock')
    .option('--repo <dir>', 'the profile repository', '.')
    .option('--path <folder>', "the fleet's folder, if it is not the top of --repo")
    .option('--update [name...]', 'move these pins, or all, to what is newest')
    .addOption(outputOption([]))
    .action((o: LockOptions) =>
      run(o.output, async () => (await import('./commands/lock.ts')).lock(o, host)),
    );

  onFleet('doctor', 'try the programs, clusters, logins and keys that it needs; writes nothing', TREE).action(
    (o: FleetOptions) => run(o.output, async () => (await import('./commands/doctor.ts')).doctor(o, host)),
  );

  onFleet('render', "show a cluster's desired set, and which profile each part came from", TREE).action(
    (o: FleetOptions) => run(o.output, async () => (await import('./commands/render.ts')).render(o, host)),
  );

  onFleet('plan', 'show what would change; writes nothing', TREE, 'markdown')
    .option('--base <ref>', 'what to compare with (default: HEAD)')
    .addOption(new Option('--live', 'compare with the clusters, and run the checks').conflicts('base'))
    .option('--no-render', 'list what changes, without running helm or kustomize')
    .option('--exit-code', 'exit with 3 if anything would change')
    .action((o: PlanOptions) =>
      run(o.output, async () => (await import('./commands/plan.ts')).plan(o, host)),
    );

  passing('apply', 'run one pass on each cluster; waits for a held lock').action((o: ApplyOptions) =>
    run(o.output, async () => (await import('./commands/apply.ts')).apply(o, host)),
  );

  passing('sweep', 'apply, and also find and repair drift')
    .option('--dry-run', 'report, and write nothing')
    .option('--exit-code', 'exit with 3 if drift is left')
    .action((o: ApplyOptions) =>
      run(o.output, async () => (await import('./commands/apply.ts')).apply({ ...o, sweep: true }, host)),
    );

  passing('takeover', 'have Flux, Argo CD or Sveltos let go of what git lists, and then apply')
    .option('--dry-run', 'show each step, and write nothing')
    .option(
      '--from-context <name>',
      'the kubeconfig context in which the other tool runs (default: each cluster itself)',
    )
    .action((o: ApplyOptions) =>
      run(o.output, async () => (await import('./commands/apply.ts')).apply({ ...o, takeover: true }, host)),
    );

  onFleet('status', "show each cluster's releases, trouble first", TREE, 'html')
    .option('--hub <url>', 'ask a hub instead of the clusters; this includes pull clusters')
    .option('--exit-code', 'exit with 3 if the last sweep left drift')
    .addOption(new Option('--html', 'the same as --output html').implies({ output: 'html' }))
    .action((o: StatusOptions) =>
      run(o.output, async () => (await import('./commands/status.ts')).status(o, host)),
    );

  onFleet('history [namespace/name]', 'show what changed where, when, and by which commit', TREE)
    .option(
      '--since <time>',
      'only from then on: 12h, 7d, or a date or time such as 2026-03-02T18:00Z',
      moment,
    )
    .option(
      '--limit <n>',
      'only this many, newest first (default: 50 as text, all as JSON)',
      wholeNumber(1, 1_000_000),
    )
    .option('--hub <url>', 'ask a hub instead of the clusters; this includes pull clusters')
    .action((id: string | undefined, o: HistoryOptions) =>
      run(o.output, async () => (await import('./commands/history.ts')).history(id, o, host)),
    );

  command('promote <stage>', 'let a manual stage go to a commit, by writing that into fermata.yaml')
    .option('--repo <dir>', 'the profile repository', '.')
    .option('--path <folder>', "the fleet's folder, if it is not the top of --repo")
    .option('--ref <ref>', 'a branch, tag or commit (default: HEAD)')
    .option('--hub <url>', 'ask a hub, instead of the clusters, what has passed')
    .addOption(outputOption([]))
    .action((stage: string, o: PromoteOptions) =>
      run(o.output, async () => (await import('./commands/promote.ts')).promote(stage, o, host)),
    );

  const summaries = {
    suspend: 'leave a release alone until it is resumed',
    resume: 'lift a suspension, an override or a stall',
  };
  for (const verb of ['suspend', 'resume'] as const) {
    onFleet(`${verb} <namespace/name>`, summaries[verb], TREE)
      .option('--reason <text>', 'why; status shows it beside a suspension')
      .action((id: string, o: SuspendOptions) =>
        run(o.output, async () => (await import('./commands/suspend.ts')).setSuspension(verb, id, o, host)),
      );
  }

  command('ci', 'in a CI job, do what a hub would do for the event that started it')
    .option('--repo <dir|url>', 'the profile repository', '.')
    .option('--path <folder>', "the fleet's folder, if it is not the top of --repo")
    .option('--summary <file>', "add the job's summary to this file (default: the runner's own)")
    .option('--wait-stages', 'stay through soaks, and do not leave them to the next sweep')
    .option('--hub <url>', 'the hub that knows what pull clusters of earlier stages have passed')
    .addOption(concurrencyOption())
    .addOption(outputOption([]))
    .action((o: CiOptions) => run(o.output, async () => (await import('./commands/ci.ts')).ci(o, host)));

  command('serve', 'run the hub in one process')
    .option('--port <n>', 'the port to listen on; 0 picks a free one', wholeNumber(0, 65_535), 8080)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--data-dir <dir>', 'where to keep results and caches (default: in the cache folder)')
    .option('--concurrency <n>', 'clusters to work on at once', wholeNumber(1, 1024), 16)
    .action((o: ServeOptions) =>
      run(undefined, async () => (await import('./commands/serve.ts')).serve(o, host)),
    );

  command('agent', 'keep one cluster converged by dialling out to a hub')
    .requiredOption('--hub <url>', "the hub's address")
    .requiredOption('--cluster <name>', "this cluster's name in the fleet")
    .option('--once', 'run one sweep and exit, as for a CronJob')
    .option('--no-sweep', 'never look for drift')
    .addOption(
      new Option('--interval <duration>', 'how often to poll').argParser(duration).default(30_000, '30s'),
    )
    .option(
      '--context <name>',
      "a kubeconfig context (default: the cluster's name, or the pod's service account)",
    )
    .addOption(outputOption([]))
    .action((o: AgentOptions) =>
      run(o.output, async () => (await import('./commands/agent.ts')).agent(o, host)),
    );

  command('token', 'make a token for an agent, and print its hash')
    .addOption(outputOption([]))
    .action((o: { output: Output }) =>
      run(o.output, async () => (await import('./commands/token.ts')).token(o, host)),
    );

  return program;
}

function outputOption(more: readonly Output[]): Option {
  return new Option('-o, --output <format>', 'the form of the result')
    .choices(['text', 'json', ...more])
    .default('text');
}

function concurrencyOption(): Option {
  return new Option(
    '--concurrency <n>',
    'releases to work on at once in each cluster (default: 8)',
  ).argParser(wholeNumber(1, 256));
}

function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };
}

function duration(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined) throw new InvalidArgumentError('Write it like 30s or 5m.');
  return milliseconds;
}

/** A time with no zone is in UTC, like those that are printed. */
function moment(text: string): number {
  const ago = /^\d+d$/.test(text) ? Number.parseInt(text) * 86_400_000 : parseDuration(text);
  const [, date, time = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(?: UTC|(Z|[-+]\d\d:\d\d))?)?$/.exec(text) ?? [];
  const at = ago === undefined ? Date.parse(`${date ?? ''}T${time}${zone}`) : Date.now() - ago;
  // Date takes 30 February for 2 March.
  if (Number.isNaN(at) || (date && !new Date(date).toISOString().startsWith(date)))
    throw new InvalidArgumentError('Write it like 12h, 7d, 2026-03-02 or 2026-03-02T18:00Z.');
  return at;
}
