#!/usr/bin/env node
import { setMaxListeners } from 'node:events';
import { isatty } from 'node:tty';

import { FermataError } from '../errors.ts';
import { runCli } from './run-cli.ts';

// The first signal stops the work cleanly. The second ends the process, and helm's watchdog ends helm.
const stop = new AbortController();
for (const name of ['SIGINT', 'SIGTERM'] as const) {
  process.on(name, () => {
    if (stop.signal.aborted) process.exit(130);
    stop.abort(
      new FermataError('interrupted', `stopped by ${name}`, { hint: 'The next pass finishes the job.' }),
    );
  });
}
// Every step of every pass listens to the same few signals.
setMaxListeners(0);
// A reader such as `head` may stop early, which must not stop a pass.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

const { env, stdout, stderr } = process;
process.exitCode = await runCli(process.argv.slice(2), {
  env,
  stdout,
  stderr,
  isInteractive: isatty(0),
  signal: stop.signal,
});
