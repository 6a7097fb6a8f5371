import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { loadFleet } from '../../src/fleet/load-fleet.ts';
import { UNREAD_PINS } from '../../src/fleet/lock-file.ts';
import { resolveCluster } from '../../src/fleet/resolve/resolve-cluster.ts';
import { mergeValues } from '../../src/fleet/values.ts';
import { workingTree } from '../../src/git/working-tree.ts';
import { writeFolder, type Files } from '../charts/charts.ts';
import { fermata } from '../cli/run-in-process.ts';
import { documents } from '../e2e/harness/documents.ts';
import { createSopsKey } from '../testbed/sops.ts';
import { toolsEnv } from './tools-env.ts';

export { documents };
export const CHART = { 'charts/app/Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n' };

export async function scratchFolder() {
  const folder = await mkdtemp(join(tmpdir(), 'fermata-import-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

/** Imports a folder named `old` that has these files. */
export async function importing(tool: string, files: Files, ...flags: string[]) {
  const folder = await scratchFolder();
  const [source, out, env] = [
    await writeFolder(join(folder, 'old'), files),
    join(folder, 'fleet'),
    await toolsEnv(folder),
  ];
  const ran = await fermata(['import', tool, source, '--out', out, '--output', 'json', ...flags], env);
  const result = ran.json();
  const said = (all: any[] = []) => all.map(({ file, line, message }) => `${file}:${line}: ${message}`);
  const entries = existsSync(out) ? await readdir(out, { recursive: true, withFileTypes: true }) : [];

  return {
    code: ran.code,
    result,
    folder,
    out,
    problems: said(result.problems),
    notes: said(result.notes),
    /** `CLUSTER ID STATUS` for each release. */
    statuses: result.releases?.map(({ cluster = '*', id, status }: any) => `${cluster} ${id} ${status}`),
    paths: entries
      .filter((entry) => entry.isFile())
      .map((entry) => relative(out, join(entry.parentPath, entry.name)))
      .filter((path) => !path.startsWith('schemas/'))
      .sort(),
    text: (path: string) => readFile(join(out, path), 'utf8'),
    run: (...args: string[]) => fermata([...args, '--repo', out, '--output', 'json'], env),
    /** What Fermata makes of the new repository for one cluster. Ranges need no pin here. */
    async on(name: string) {
      const reading: any = await loadFleet(
        workingTree(out, { ignored: new Set(), hash: 'sha1' }),
        UNREAD_PINS,
      );
      expect(reading.problems).toBeUndefined();
      const resolution: any = await resolveCluster(
        reading.fleet,
        reading.fleet.clusters.find((one: any) => one.name === name),
      );
      expect(resolution.problems).toBeUndefined();
      const { set, content } = resolution.desired;
      const releases: Record<string, any> = {};
      for (const release of set.releases) {
        const { files: layers, values, patches } = await content.release(release);
        const encrypted = layers.flatMap((layer: any) => layer.encrypted?.text ?? []);
        releases[release.id] = {
          ...release,
          patches,
          encrypted,
          values: mergeValues([...layers.map((layer: any) => layer.values ?? {}), values]),
          overrides: values,
        };
      }
      const plain = await Promise.all(
        set.configs.filter(({ built }: any) => !built).map((config: any) => content.config(config)),
      );
      const objects = Object.fromEntries(
        plain.flatMap((one: any) => one.objects).map((one: any) => [`${one.kind}/${one.metadata.name}`, one]),
      );
      return { releases, objects, configs: set.configs };
    },
  };
}

/** Encrypts for a key that is then thrown away, so nothing can decrypt it. */
export async function encrypted(text: string, ...flags: string[]) {
  return (await createSopsKey()).encrypt(text, ...flags);
}
