import * as z from 'zod';

import type { RemoteChart } from '../../fleet/desired-set.ts';
import { LIMITS } from '../../fleet/limits.ts';
import type { Answer } from '../../http/http.ts';
import { sha256 } from '../../json.ts';
import { chartError } from '../chart-error.ts';
import type { Access } from './access.ts';
import { follow, type HttpClient } from './http-client.ts';
import type { Found } from './location.ts';
import { documentOf, MANIFEST_TYPES, OciSession, verified } from './oci-session.ts';
import { matchVersion, missingVersion } from './versions.ts';

/** The second is what Helm pushed before 3.7. */
const CHART_LAYER_TYPES = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];
const MOST_TAG_PAGES = 100;
const MOST_MANIFESTS = 100;

const descriptors = z
  .array(z.object({ mediaType: z.string(), digest: z.string().regex(/^sha(256|512):[0-9a-f]+$/) }))
  .nullish()
  .transform((items) => items ?? []);
/** An image has layers, and an index has manifests. */
const manifest = z.object({ layers: descriptors, manifests: descriptors });
const tagList = z.object({ tags: z.array(z.string()).nullish() });

export interface Pulled extends Found {
  /** What the tag points to. */
  readonly manifest: Buffer;
}

export function ociAddress({ repo, name }: RemoteChart): string {
  return `${repo.replace(/\/+$/, '')}/${name}`;
}

function sessionFor(chart: RemoteChart, access: Access, http: HttpClient, signal: AbortSignal): OciSession {
  return new OciSession(http, access, new URL(ociAddress(chart)).pathname.slice(1), signal);
}

export function listOci(...target: Parameters<typeof sessionFor>): Promise<string[]> {
  return listVersions(sessionFor(...target));
}

/** With `key`, the chart must be signed by it. */
export async function pullOci(
  chart: RemoteChart,
  access: Access,
  http: HttpClient,
  signal: AbortSignal,
  key: string | undefined,
): Promise<Pulled> {
  const session = sessionFor(chart, access, http, signal);
  const { tag, answer } = await findTag(chart, session);
  const found = await findChartLayer(answer, session);
  if (!found) {
    throw chartError(
      `${ociAddress(chart)}:${chart.version} is not a Helm chart`,
      'It may be a container image of the same name. Use the address that helm push printed.',
    );
  }
  const { layer, within } = found;
  const digest = `sha256:${sha256(answer.body)}`;
  if (key !== undefined)
    await (
      await import('./signature.ts')
    ).requireSignature(session, digest, key, `${ociAddress(chart)}:${tag}`);
  // Flux must get what was checked here, wherever the tag points by then.
  const ref = (within ?? key ?? chart.digest) === undefined ? { tag } : { digest: within ?? digest };
  return {
    archive: await session.blob(layer.digest, LIMITS.archiveBytes),
    location: { type: 'registry', url: ociAddress(chart), ref, layerType: layer.mediaType },
    manifest: answer.body,
  };
}

/** A tag cannot hold `+`, so Helm writes `_`. */
async function findTag(chart: RemoteChart, session: OciSession): Promise<{ tag: string; answer: Answer }> {
  const get = async (version: string): ReturnType<typeof findTag> => {
    const tag = version.replaceAll('+', '_');
    return {
      tag,
      answer: await session.get(session.urlOf(`manifests/${encodeURIComponent(tag)}`), MANIFEST_TYPES),
    };
  };
  const exact = await get(chart.version);
  if (exact.answer.status !== 404) return exact;
  const versions = await listVersions(session);
  const match = matchVersion(chart.version, versions);
  if (match === undefined) throw missingVersion(chart, versions);
  return get(match);
}

/** An index may list a chart beside images or signatures. `within` is then the digest of the chart's manifest. */
async function findChartLayer(
  tagged: Answer,
  session: OciSession,
): Promise<{ layer: z.output<typeof descriptors>[number]; within: string | undefined } | undefined> {
  const { access } = session;
  const listed: string[] = [];
  let [answer, within]: [Answer, string?] = [tagged];
  for (let read = 0; read < MOST_MANIFESTS; read++) {
    const { layers, manifests } = documentOf(answer, access, manifest, 'a manifest');
    const layer = layers.find(({ mediaType }) => CHART_LAYER_TYPES.includes(mediaType));
    if (layer) return { layer, within };
    listed.push(...manifests.slice(0, MOST_MANIFESTS).map(({ digest }) => digest));
    if ((within = listed.shift()) === undefined) break;
    answer = await session.get(session.urlOf(`manifests/${within}`), MANIFEST_TYPES);
    verified(answer, within, access);
  }
  return undefined;
}

/** Some logins may pull but not list. They get no tags. */
async function listVersions(session: OciSession): Promise<string[]> {
  const pages: string[][] = [];
  let url: URL | undefined = session.urlOf('tags/list');
  while (url && pages.length < MOST_TAG_PAGES) {
    const answer = await session.get(url, 'application/json');
    if ([401, 403, 404, 405].includes(answer.status)) break;
    pages.push(documentOf(answer, session.access, tagList, 'a list of tags').tags ?? []);
    const next = /<([^>]+)>\s*;\s*rel="?next/.exec(String(answer.headers.link))?.[1];
    url = next === undefined ? undefined : follow(answer.url, next);
  }
  return pages.flat().map((tag) => tag.replaceAll('_', '+'));
}
