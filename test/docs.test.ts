import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';

import { buildProgram } from '../src/cli/program.ts';
import { loadFleet } from '../src/fleet/load-fleet.ts';
import { readLockFile, UNREAD_PINS } from '../src/fleet/lock-file.ts';
import { resolveCluster } from '../src/fleet/resolve/resolve-cluster.ts';
import { chartYaml, cluster, configMap, fleet, memoryTree, profile, type Files } from './fleet/harness.ts';

const read = (path: string) => readFileSync(path, 'utf8');
const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync('docs').flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const MANUAL = PAGES.map(read).join('\n');
const matches = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].map(([all, part = all]) => part);
const anchorsOf = (page: string) =>
  matches(read(page), /^#+ (.+)$/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** A repository in which an example stands where its first line says that it belongs. */
function repositoryWith(example: string): Files {
  const lines = example.replaceAll('9f2c…', '9f2c'.repeat(16)).split('\n');
  const base = {
    'fermata.yaml': fleet(),
    'clusters/one.yaml': cluster('one'),
    'charts/app/Chart.yaml': chartYaml('app'),
    'config/ingress/map.yaml': configMap('map'),
  };
  if (lines[0] === '# fermata.yaml') return { ...base, 'fermata.yaml': example };
  if (lines[0].includes("Fleet's spec")) return { ...base, 'fermata.yaml': fleet(...lines) };
  if (lines[0].includes("Cluster's spec"))
    return { ...base, 'clusters/one.yaml': cluster('one', '', ...lines) };
  const release = { name: 'app', namespace: 'apps', chart: { path: 'charts/app' }, ...parse(example) };
  const spec = /^(releases|config):/.test(example) ? lines : [`releases: [${JSON.stringify(release)}]`];
  return { ...base, 'profiles/p.yaml': profile('p', ...spec) };
}

describe.each(PAGES)('%s', (page) => {
  const text = read(page);

  it('has no broken link', () => {
    const broken = matches(text, /]\((?!https:)([^)]+)\)/g).filter((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
    });
    expect(broken).toEqual([]);
  });

  const commands = matches(text, /(?:^|`|&& )fermata ((?!COMMAND)[a-z][^`#&>\n]*)/gm);
  it.each(commands)('fermata %s is a command, with flags that it takes', async (command) => {
    const silent: any = { write: () => true };
    const host = { env: {}, stdout: silent, stderr: silent, signal: new AbortController().signal };
    const args = matches(command, /"[^"]*"|\S+/g);
    const ran = buildProgram(host, () => Promise.resolve()).parseAsync(args, { from: 'user' });
    // A sentence may name a command without its arguments.
    await expect(ran.catch(({ code }) => code)).resolves.toSatisfy(
      (end) => typeof end === 'object' || /missing/.test(end),
    );
  });

  it.each(matches(text, /^ *```yaml\n([^]*?)```/gm))('YAML example %# is valid', async (indented) => {
    const example = indented.replaceAll(new RegExp(`^ {${indented.search(/\S/)}}`, 'gm'), '');
    if (example.startsWith('version:')) return expect(readLockFile(Buffer.from(example))).not.toEqual([]);
    const reading: any = await loadFleet(memoryTree(repositoryWith(example)), UNREAD_PINS);
    expect(reading.problems).toBeUndefined();
    for (const one of reading.fleet.clusters)
      expect(await resolveCluster(reading.fleet, one)).toMatchObject({ valid: true });
  });
});

it('names every field of a document, and every variable of the command', () => {
  const fields = matches(
    JSON.stringify(JSON.parse(read('schemas/fermata.json')), (key, value) =>
      key === 'properties'
        ? [Object.keys(value).map((name) => `FIELD ${name}`), Object.values(value)]
        : value,
    ),
    /FIELD (\w+)/g,
  );
  const sources = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter((path) =>
    /^(?!hosts\/aws|import).*\.ts$/.test(path),
  );
  const variables = sources.flatMap((path) => matches(read(join('src', path)), /\bFERMATA_[A-Z_]*[A-Z]\b/g));
  const missing = [...new Set([...fields, ...variables])].filter(
    (name) => !new RegExp(`\\b${name}\\b`).test(MANUAL),
  );
  expect(missing).toEqual([]);
});
