// A process that runs the built command again and again. Loading it is most of what a small pass costs.
// It is bundled beside the command, and `command.ts` talks to it.

export interface Order {
  entry: string;
  args: string[];
  env: Record<string, string | undefined>;
  cwd: string;
  /** Printed on both streams, with the exit code after it, once the command is over. */
  endMark: string;
}

const variables = process.env;
let runs = 0;

process.on('message', async ({ entry, args, env, cwd, endMark }: Order) => {
  for (const name of Object.keys(variables)) Reflect.deleteProperty(variables, name);
  for (const [name, value] of Object.entries(env)) if (value !== undefined) variables[name] = value;
  // The command remembers some things by this object's identity.
  process.env = new Proxy(variables, {});
  process.chdir(cwd);
  process.argv = [process.execPath, entry, ...args];

  // The command is over when a process of its own would have ended, so a timer that it leaves behind still shows.
  process.channel?.unref();
  process.once('beforeExit', () => {
    process.channel?.ref();
    for (const signal of ['SIGINT', 'SIGTERM']) process.removeAllListeners(signal);
    for (const stream of [process.stdout, process.stderr])
      stream.removeAllListeners('error').write(`${endMark}${process.exitCode ?? 'unfinished'}\n`);
    process.exitCode = undefined;
  });
  // Only the entry is run anew. What it imports stays loaded, as in a warm function.
  await import(`${entry}?run=${runs++}`);
});
