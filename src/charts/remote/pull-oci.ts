import { createHash } from 'node:crypto';

import * as z from 'zod';

import type { RemoteChart } from '../../fleet/desired-set.ts';
import { LIMITS } from '../../fleet/limits.ts';
import type { Answer } from '../../http/http.ts';
import { chartError } from '../chart-error.ts';
import type { Access } from './access.ts';
import { follow, type HttpClient } from './http-client.ts';
import { bodyOf, wrongDigest } from './http-errors.ts';
import { documentOf, OciSession } from './oci-session.ts';
import { matchVersion, missingVersion } from './versions.ts';

const MANIFEST_TYPES =
  'application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json';
/** The second is what Helm pushed before 3.7. */
const CHART_LAYER_TYPES = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const MOST_TAG_PAGES = 100;

const layer = z.object({ mediaType: z.string(), digest: z.string().regex(/^sha(256|512):[0-9a-f]+$/) });
const manifest = z.object({ layers: z.array(layer).default([]) });
const tagList = z.object({ tags: z.array(z.string()).nullish() });

export interface Pulled {
  readonly archive: Buffer;
  readonly manifest: Buffer;
}

export function ociAddress({ repo, name }: RemoteChart): string {
  return `${repo.replace(/\/+$/, '')}/${name}`;
}

export async function pullOci(
  chart: RemoteChart,
  access: Access,
  http: HttpClient,
  signal: AbortSignal,
): Promise<Pulled> {
  const session = new OciSession(http, access, new URL(ociAddress(chart)).pathname.slice(1), signal);
  const found = await findManifest(chart, session);
  const { layers } = documentOf(found, access, manifest, 'a manifest');
  const digest = layers.find(({ mediaType }) => CHART_LAYER_TYPES.includes(mediaType))?.digest;
  if (digest === undefined) {
    throw chartError(
      `${ociAddress(chart)}:${chart.version} is not a Helm chart`,
      'It may be a container image of the same name. Use the address that helm push printed.',
    );
  }

  const url = session.urlOf(`blobs/${digest}`);
  const archive = bodyOf(await session.get(url, '*/*', LIMITS.archiveBytes), access, 'Push the chart again.');
  const algorithm = digest.slice(0, digest.indexOf(':'));
  const actual = `${algorithm}:${createHash(algorithm).update(archive).digest('hex')}`;
  if (actual !== digest) throw wrongDigest(url, digest, actual);
  return { archive, manifest: found.body };
}

/** A tag cannot hold `+`, so Helm writes `_`. */
async function findManifest(chart: RemoteChart, session: OciSession): Promise<Answer> {
  const get = (version: string): Promise<Answer> =>
    session.get(
      session.urlOf(`manifests/${encodeURIComponent(version.replaceAll('+', '_'))}`),
      MANIFEST_TYPES,
    );
  const exact = await get(chart.version);
  if (exact.status !== 404) return exact;
  const versions = (await listTags(session)).map((tag) => tag.replaceAll('_', '+'));
  const match = matchVersion(chart.version, versions);
  if (match === undefined) throw missingVersion(chart, versions);
  return get(match);
}

/** Some logins may pull but not list. They get no tags. */
async function listTags(session: OciSession): Promise<string[]> {
  const pages: string[][] = [];
  let url: URL | undefined = session.urlOf('tags/list');
  while (url && pages.length < MOST_TAG_PAGES) {
    const answer = await session.get(url, 'application/json');
    if ([401, 403, 404, 405].includes(answer.status)) break;
    pages.push(documentOf(answer, session.access, tagList, 'a list of tags').tags ?? []);
    const next = /<([^>]+)>\s*;\s*rel="?next/.exec(String(answer.headers.link))?.[1];
    url = next === undefined ? undefined : follow(answer.url, next);
  }
  return pages.flat();
}
