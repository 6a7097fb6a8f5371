import { existsSync } from 'node:fs';
import { chmod, copyFile, mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';

import { extract } from 'tar';

import { variable, type Environment } from '../src/environment.ts';
import { FermataError, messageOf } from '../src/errors.ts';
import { Http } from '../src/http/http.ts';
import { sha256 } from '../src/json.ts';
import { fetchVerified, type Release } from './fetch-verified.ts';

// helm, sops and kustomize for Linux, as the worker's layer, the image and the action have them.

const PROGRAMS = ['helm', 'sops', 'kustomize'] as const;
type Program = (typeof PROGRAMS)[number];
export type Architecture = 'amd64' | 'arm64';

export interface ProgramSources {
  readonly env: Environment;
  readonly architecture: Architecture;
  /** Keeps what was downloaded and verified. */
  readonly cacheDir: string;
  readonly releases?: Record<Program, Release>;
}

const [HELM, SOPS, KUSTOMIZE] = ['v4.2.0', 'v3.13.1', 'v5.8.1'];
const ELF_MACHINES: Record<Architecture, number> = { amd64: 0x3e, arm64: 0xb7 };

export function makersReleases(architecture: Architecture): Record<Program, Release> {
  const helm = `https://get.helm.sh/helm-${HELM}-linux-${architecture}.tar.gz`;
  const sops = `https://github.com/getsops/sops/releases/download/${SOPS}/sops-${SOPS}`;
  const kustomize = `https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2F${KUSTOMIZE}`;
  return {
    helm: { url: helm, checksums: `${helm}.sha256sum`, member: `linux-${architecture}/helm` },
    sops: { url: `${sops}.linux.${architecture}`, checksums: `${sops}.checksums.txt` },
    kustomize: {
      url: `${kustomize}/kustomize_${KUSTOMIZE}_linux_${architecture}.tar.gz`,
      checksums: `${kustomize}/checksums.txt`,
      member: 'kustomize',
    },
  };
}

/**
 * Puts them in `folder`: the files that `FERMATA_HELM`, `FERMATA_SOPS` and `FERMATA_KUSTOMIZE` name, or else the makers'
 * own. Whoever names the first two may have no network, so then kustomize is left out unless it is named too.
 */
export async function installPrograms(
  folder: string,
  sources: ProgramSources,
): Promise<{ leftOut: Program[] }> {
  const { env, architecture, cacheDir, releases = makersReleases(architecture) } = sources;
  await mkdir(folder, { recursive: true });
  const isNamed = (name: Program): boolean => variable(env, settingOf(name)) !== undefined;
  const leftOut = isNamed('helm') && isNamed('sops') ? PROGRAMS.filter((name) => !isNamed(name)) : [];
  for (const name of PROGRAMS.filter((one) => !leftOut.includes(one))) {
    const setting = settingOf(name);
    try {
      const path = variable(env, setting) ?? (await download(releases[name], cacheDir, new Http(env)));
      await assertRunsOn(architecture, path);
      await copyFile(path, join(folder, name));
      await chmod(join(folder, name), 0o755);
    } catch (cause) {
      throw new FermataError('missing-tool', `cannot package ${name}: ${messageOf(cause)}`, {
        hint: `Set ${setting} to the path of its linux/${architecture} build, or unset it to download that.`,
        cause,
      });
    }
  }
  return { leftOut };
}

function settingOf(name: Program): string {
  return `FERMATA_${name.toUpperCase()}`;
}

async function download(release: Release, cacheDir: string, http: Http): Promise<string> {
  const { url, member } = release;
  const [file, folder] = [basename(url), join(cacheDir, sha256(url).slice(0, 16))];
  const program = join(folder, member ?? file);
  if (existsSync(program)) return program;

  const bytes = await fetchVerified(release, http);
  // Only a whole, verified program ever has its final name.
  const draft = `${folder}.draft`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft, { recursive: true });
  await writeFile(join(draft, file), bytes);
  if (member !== undefined)
    await extract({ file: join(draft, file), cwd: draft, preserveOwner: false }, [member]);
  await rm(folder, { recursive: true, force: true });
  await rename(draft, folder);
  return program;
}

/** The helm on a laptop is often for another system, and would fail only at the first pass. */
async function assertRunsOn(architecture: Architecture, path: string): Promise<void> {
  const file = await open(path);
  const { buffer: header } = await file.read(Buffer.alloc(20)).finally(() => file.close());
  if (header.toString('latin1', 0, 4) !== '\x7fELF' || header.readUInt16LE(18) !== ELF_MACHINES[architecture])
    throw new Error(`${path} is not a program for linux/${architecture}`);
}
