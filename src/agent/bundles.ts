import { gunzipSync, gzipSync } from 'node:zlib';

import * as z from 'zod';

import {
  remoteChart,
  type ChartContent,
  type ConfigContent,
  type ReleaseContent,
} from '../fleet/desired-set.ts';
import { patch } from '../fleet/entries.ts';
import { valueMap } from '../fleet/fields.ts';
import { LIMITS } from '../fleet/limits.ts';
import { gitPin, urlPin } from '../fleet/lock-file.ts';
import { isKubeObject, type KubeObject } from '../fleet/objects.ts';
import { remote, sealedFile, type Recipe } from '../fleet/recipe.ts';
import { toJson } from '../json.ts';
import { openRecord, type Format } from '../versioned.ts';

// A bundle is gzipped JSON, named by the SHA-256 of its bytes. Encrypted files are in it as git has them.

export type Bundle =
  | { readonly type: 'release'; readonly content: ReleaseContent }
  | { readonly type: 'config'; readonly content: ConfigContent }
  | { readonly type: 'recipe'; readonly content: Recipe }
  | { readonly type: 'chart'; readonly content: ChartContent };

const bytes = z.base64().transform((text): Uint8Array => Buffer.from(text, 'base64'));
const textFile = z.object({ path: z.string(), text: z.string() });

const files = z.array(z.tuple([z.string(), bytes])).transform((entries) => new Map(entries));

const chart: z.ZodType<ChartContent> = z.union([
  z.object({ archive: bytes }),
  z.object({
    files,
    local: z.array(z.lazy(() => chart)),
    remote: z.array(remoteChart),
  }),
]);
const release = z.object({
  files: z.array(z.union([z.object({ values: valueMap }), z.object({ encrypted: textFile })])),
  values: valueMap,
  patches: z.array(patch),
});
const config = z.object({
  objects: z.array(z.custom<KubeObject>(isKubeObject)),
  encrypted: z.array(
    textFile.extend({ namespace: z.string().optional(), keys: z.array(z.string()).optional() }),
  ),
});

const workspace = z.object({
  files,
  remotes: z.array(z.object({ remote, at: z.string(), isResource: z.boolean() })),
  sealed: z.array(sealedFile),
});
const recipe = z.object({
  input: z.discriminatedUnion('type', [
    z.object({ type: z.literal('manifests'), files: z.array(textFile) }),
    z.object({ type: z.literal('kustomization'), folder: z.string(), workspace }),
    z.object({ type: z.literal('remote'), remote }),
  ]),
  patches: z.array(patch),
  pins: z.array(z.union([gitPin, urlPin])),
});

const version = z.literal(1);
export const BUNDLE_FORMAT: Format<Bundle> = {
  name: 'a bundle',
  version: 1,
  schema: z.discriminatedUnion('type', [
    z.object({ version, type: z.literal('release'), content: release }),
    z.object({ version, type: z.literal('config'), content: config }),
    z.object({ version, type: z.literal('recipe'), content: recipe }),
    z.object({ version, type: z.literal('chart'), content: chart }),
  ]),
  recovery: "Empty the hub's store. The next sweep publishes it again.",
};

export function packBundle({ type, content }: Bundle): Buffer {
  const packed = type === 'chart' ? packChart(content) : type === 'recipe' ? packRecipe(content) : content;
  return gzipSync(toJson({ version: 1, type, content: packed }));
}

const base64 = (data: Uint8Array): string => Buffer.from(data).toString('base64');
const packFiles = (all: ReadonlyMap<string, Uint8Array>): string[][] =>
  [...all].map(([path, data]) => [path, base64(data)]);

function packChart(content: ChartContent): object {
  if ('archive' in content) return { archive: base64(content.archive) };
  return { ...content, files: packFiles(content.files), local: content.local.map(packChart) };
}

function packRecipe({ input, ...rest }: Recipe): object {
  if (input.type !== 'kustomization') return { ...rest, input };
  return {
    ...rest,
    input: { ...input, workspace: { ...input.workspace, files: packFiles(input.workspace.files) } },
  };
}

export function unpackBundle(packed: Uint8Array): Bundle {
  return openRecord(BUNDLE_FORMAT, () =>
    gunzipSync(packed, { maxOutputLength: 2 * LIMITS.unpackedBytes }).toString('utf8'),
  );
}
