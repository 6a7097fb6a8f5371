import { strict as assert } from 'node:assert';
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { versionOrRange } from '../../src/fleet/fields.ts';
import { readLockFile, writeLockFile } from '../../src/fleet/lock-file.ts';
import { InvalidRepository, type Problem } from '../../src/fleet/problem.ts';
import { isInRange, newestInRange } from '../../src/fleet/version-range.ts';
import { readEvent } from '../../src/forges/webhooks.ts';
import { envelope, JOB_FORMAT } from '../../src/hub/jobs.ts';
import { readSettings } from '../../src/hub/settings.ts';
import { withFolder, writeFolder } from '../charts/charts.ts';
import { fermata } from '../cli/run-in-process.ts';
import { example } from '../forges/github/examples.ts';
import { PROJECT } from '../forges/gitlab/fake-gitlab.ts';
import { mergeRequestHook, pushHook } from '../forges/gitlab/payloads.ts';
import { toolsEnv } from '../import/tools-env.ts';
import type { Dice } from '../soak/dice.ts';
import { mutateText, mutateValue, mutateYaml } from './mutate.ts';

export interface Target {
  /** How many of its inputs are read for one unit of `--runs`. */
  weight: number;
  make(dice: Dice): any;
  /** Says whether the input was taken. It throws unless that, or a clear refusal, is what came of it. */
  read(input: any): boolean | Promise<boolean>;
}

/** What gives away a message that was made from a value of the wrong type, or that is the runtime's own. */
const UNCLEAR =
  /\bundefined\b|\[object |\bNaN\b|is not a function|is not iterable|Cannot (read|convert) |call stack/;

function assertClear(problems: readonly Problem[]) {
  for (const { file, message, fix } of problems) {
    assert.ok(file && message && fix, `a problem lacks its file, its cause or its fix: ${message}`);
    assert.doesNotMatch(`${message} ${fix}`, UNCLEAR);
  }
}

const LOCK = readFileSync(join(import.meta.dirname, '../formats/fixtures/fermata.v1.lock'), 'utf8');
const lock: Target = {
  weight: 100,
  make: (dice) => (dice.chance(40) ? mutateText(LOCK, dice) : mutateYaml(LOCK, dice)),
  read(text) {
    try {
      const written = writeLockFile(readLockFile(Buffer.from(text)));
      assert.equal(writeLockFile(readLockFile(Buffer.from(written))), written);
      return true;
    } catch (error) {
      if (!(error instanceof InvalidRepository)) throw error;
      assertClear(error.problems);
      return false;
    }
  },
};

const RANGES = ['^4.11.0', '>=1.2.3-rc.1, <2 || ~3.x', '1.2 - 1.4.5', '!=v1.0.0+build', '*'];
const ranges: Target = {
  weight: 100,
  make: (dice) => ({
    range: mutateText(dice.pick(RANGES), dice),
    version: mutateText('v1.2.3-rc.1+b', dice),
  }),
  read({ range, version }) {
    const newest = newestInRange(range, [version, '1.3.0', '4.11.2']);
    const { success, error } = versionOrRange.safeParse(range);
    assert.ok(newest === undefined || (success && isInRange(newest, range)));
    if (error) assert.match(error.issues[0].message, /Write one such as/);
    return success;
  },
};

const [BEFORE, AFTER] = ['1', '2'].map((digit) => digit.repeat(40));
const pull = {
  action: 'synchronized',
  number: 1,
  pull_request: { base: { ref: 'main' } },
  changes: { ref: {} },
};
/** A published example is mostly fields that nobody reads. */
const trimmed = (value: any): any =>
  typeof value !== 'object' || value === null || Array.isArray(value)
    ? value
    : Object.fromEntries(
        Object.entries(value).flatMap(([key, inner]) =>
          /(?<!clone)_url$|_at$|_count$|^(has_|allow_|owner|user|sender|_links|repo$|permissions|events)/.test(
            key,
          )
            ? []
            : [[key, trimmed(inner)]],
        ),
      );
const DELIVERIES: [forge: string, event: string, payload: object][] = [
  ['github', 'push', { ...example('push'), ref: 'refs/heads/main', deleted: false, after: AFTER }],
  ['github', 'pull_request', example('pull_request', 'synchronize')],
  ['github', 'merge_group', example('merge_group', 'checks_requested')],
  ['github', 'check_run', example('check_run', 'rerequested')],
  ['github', 'check_suite', example('check_suite', 'rerequested')],
  [
    'gitea',
    'pull_request',
    { ...pull, repository: { full_name: 'acme/fleet', clone_url: 'https://git.example.com/acme/fleet.git' } },
  ],
  ['gitlab', 'Push Hook', pushHook('main', BEFORE, AFTER)],
  ['gitlab', 'Merge Request Hook', mergeRequestHook(1, { action: 'update', oldrev: BEFORE })],
];
const payloads: Target = {
  weight: 100,
  make(dice) {
    const [forge, event, payload] = dice.pick(DELIVERIES);
    // An address may not tell the repository's name, and then the hub compares more loosely.
    const path = dice.pick([forge === 'gitlab' ? PROJECT : 'acme/fleet', 'fleet']);
    return { forge, event, path, payload: mutateValue(mutateValue(trimmed(payload), dice), dice) };
  },
  read({ forge, event, path, payload }) {
    const settings = readSettings({
      FERMATA_FORGE: forge,
      FERMATA_REPO_URL: `https://git.example.com/${path}.git`,
    });
    const asked = readEvent(event, payload, settings);
    // What is queued must be a job that a worker can open.
    if (asked && asked.type !== 'ignored') JOB_FORMAT.schema.parse({ ...envelope('fuzz'), ...asked });
    return asked !== undefined;
  },
};

function importer(tool: string, weight: number): Target {
  const root = join(import.meta.dirname, 'fixtures', tool);
  const paths = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(root, join(entry.parentPath, entry.name)))
    .sort();
  const sound = Object.fromEntries(paths.map((path) => [path, readFileSync(join(root, path), 'utf8')]));
  // A longer file has more to damage.
  const lots = paths.flatMap((path) => sound[path].split('\n').map(() => path));
  return {
    weight,
    make(dice) {
      const path = dice.pick(lots);
      return { [path]: mutateYaml(sound[path], dice) };
    },
    read: (damaged) =>
      withFolder(async (folder) => {
        const env = await toolsEnv(folder);
        const source = await writeFolder(join(folder, 'old'), { ...sound, ...damaged });
        const ran = await fermata(
          ['import', tool, source, '--out', join(folder, 'fleet'), '--output', 'json'],
          env,
        );
        const { error, problems = [], notes = [] } = ran.json();
        assert.notEqual(error?.code, 'internal', ran.stderr);
        assert.equal(ran.code === 0, !error && problems.length === 0);
        if (error && problems.length === 0)
          assertClear([{ file: source, message: error.message, fix: error.hint }]);
        assertClear([...problems, ...notes]);
        return ran.code === 0;
      }),
  };
}

export const TARGETS: Record<string, Target> = {
  lock,
  ranges,
  payloads,
  flux: importer('flux', 1),
  argocd: importer('argocd', 1),
  sveltos: importer('sveltos', 1),
  helmfile: importer('helmfile', 0.5),
};
