const MIB = 1024 * 1024;

/** Bounds on input, well above what real repositories bring. `docs/limits.md` lists them. */
export const LIMITS = {
  yamlBytes: 16 * MIB,
  yamlDepth: 200,
  /** A line of YAML has about eight. */
  yamlTokens: 2_000_000,
  /** What aliases may add to one file, and variables to one document: see `Extent`. */
  expansionNodes: 1_000_000,
  /** Defaults inside defaults. */
  referenceDepth: 20,
  /** `file://` dependencies of one chart, at any depth. */
  localDependencies: 200,
  /** Files under one chart or config folder. */
  folderFiles: 20_000,
  symlinkHops: 40,
  archiveBytes: 32 * MIB,
  /** Helm's own bound on a chart. */
  unpackedBytes: 100 * MIB,
  /** What a git server sends for one commit of a source. */
  packBytes: 100 * MIB,
  /** Remote bases of one config entry, at any depth. */
  remoteBases: 100,
  indexBytes: 256 * MIB,
} as const;

export function inMiB(bytes: number): string {
  return `${Math.ceil(bytes / MIB)} MiB`;
}
