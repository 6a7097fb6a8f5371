import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';

import { Allowance, under, type ChartFiles } from './chart-files.ts';
import { crdsChartOf } from './crds-chart.ts';
import { readArchive } from './read-archive.ts';
import { chartLocation, type ChartLocation } from './remote/location.ts';

// A cache entry holds the chart, as an archive or a folder, its CRD-only copy if it needs one, and where it was found.
const ARCHIVE = 'chart.tgz';
const FOLDER = 'chart';
const CRDS = 'crds-only';
const LOCATION = 'location.json';

export interface PreparedChart {
  /** Absolute path of a folder or .tgz to give helm; complete, with all dependencies. */
  readonly path: string;
  /**
   * Set only if the chart or a subchart has a file under `crds/`: a copy with no templates, schema or
   * `kubeVersion`. `helm template --include-crds` on it prints exactly the CRDs that the values enable,
   * and cannot fail in a template.
   */
  readonly crdsPath: string | undefined;
  /** Of a remote chart. */
  readonly location: ChartLocation | undefined;
}

export async function entryOfArchive(archive: Uint8Array, subject: string): Promise<ChartFiles> {
  const allowance = new Allowance(subject);
  const files = await readArchive(archive, allowance);
  return new Map([[ARCHIVE, archive], ...(await crdsPart(files, allowance))]);
}

export function withLocation(entry: ChartFiles, location: ChartLocation): ChartFiles {
  return new Map([...entry, [LOCATION, Buffer.from(JSON.stringify(location))]]);
}

export async function entryOfFolder(files: ChartFiles, subject: string): Promise<ChartFiles> {
  const allowance = new Allowance(subject);
  for (const bytes of files.values()) {
    allowance.takeFile();
    allowance.takeBytes(bytes.length);
  }
  return new Map([...under(FOLDER, files), ...(await crdsPart(files, allowance))]);
}

export async function chartIn(entry: string): Promise<PreparedChart> {
  const parts = await readdir(entry);
  return {
    path: join(entry, parts.includes(ARCHIVE) ? ARCHIVE : FOLDER),
    crdsPath: parts.includes(CRDS) ? join(entry, CRDS) : undefined,
    location: parts.includes(LOCATION)
      ? chartLocation.parse(JSON.parse(await readFile(join(entry, LOCATION), 'utf8')))
      : undefined,
  };
}

async function crdsPart(files: ChartFiles, allowance: Allowance): Promise<[string, Uint8Array][]> {
  const copy = await crdsChartOf(files, allowance);
  return copy ? under(CRDS, copy) : [];
}
