import * as z from 'zod';

/** Where a chart was found, in the server's own spelling. Flux is sent to exactly this place. */
export const chartLocation = z.discriminatedUnion('type', [
  z.object({ type: z.literal('repository'), repo: z.string(), name: z.string(), version: z.string() }),
  z.object({
    type: z.literal('registry'),
    /** `oci://HOST/PATH/NAME`. */
    url: z.string(),
    /** The digest is that of the chart's manifest, if that was checked, or the tag points to an index of several. */
    ref: z.union([z.object({ tag: z.string() }), z.object({ digest: z.string() })]),
    layerType: z.string(),
  }),
]);

export type ChartLocation = z.output<typeof chartLocation>;

export interface Found {
  readonly archive: Buffer;
  readonly location: ChartLocation;
}
